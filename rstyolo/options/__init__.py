"""The keys of each command, as frozen dataclasses. They import only the standard library, so help is instant."""
