"""The command line. Nothing heavy is imported before the keys have been checked."""

from rstyolo.cli.entry import main

__all__ = ["main"]
