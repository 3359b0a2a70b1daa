"""The error that users can fix."""


class UserError(Exception):
    """A mistake in a command, an option or a file. The message names the cause and the fix."""
