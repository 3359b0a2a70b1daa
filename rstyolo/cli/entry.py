"""Where the command starts, and how it ends."""

import sys

from rstyolo.cli.process import fast_imports, sigterm_as_interrupt
from rstyolo.utils import console
from rstyolo.utils.errors import UserError, user_errors

_MISTAKE = 1
_INTERRUPTED = 130


def main() -> None:
    """Run the command line. A user's mistake ends in one message, never a traceback."""
    try:
        with sigterm_as_interrupt(), user_errors():
            with fast_imports():
                from rstyolo.cli.app import app
            app(sys.argv[1:], prog_name="rstyolo")
    except UserError as error:
        console.warn(str(error), "Error")
        sys.exit(_MISTAKE)
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except SystemExit as end:
        if end.code:  # Typer exits even on success; a caller of main() should go on
            raise
