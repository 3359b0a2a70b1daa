"""Where the command starts, and how it ends."""

import sys

from rstyolo.cli.modes import run_mode
from rstyolo.options.advice import nearest
from rstyolo.options.parse import MODES
from rstyolo.utils import console
from rstyolo.utils.errors import UserError, user_errors

_INTERRUPTED = 130


def _mode_first(words: list[str]) -> list[str]:
    """Ultralytics lets the task, the mode and the keys come in any order."""
    aliases = {"help": "--help", "--version": "version", **{f"mode={mode}": mode for mode in MODES}}
    words = [aliases.get(word, word) for word in words]
    free = [index for index, word in enumerate(words) if not (index and words[index - 1].endswith("="))]
    place = next((index for index in free if words[index] in (*MODES, "cfg", "version")), None)
    if place is None:
        if words and not words[0].startswith("-"):
            guess = next((word for word in words if word != "obb" and "=" not in word), "")
            raise UserError(f"name a mode: {', '.join(MODES)}.{nearest(guess, MODES)}")
        return words
    if other := {"detect", "segment", "pose", "classify"} & set(words[:place]):
        raise UserError(f"rstyolo detects rotated boxes only, so leave out '{other.pop()}'")
    return [words[place], *(word for word in words[:place] if word != "obb"), *words[place + 1 :]]


def main() -> None:
    """Run the command line. A user's mistake ends in one message, never a traceback."""
    try:
        with user_errors():
            words = _mode_first(sys.argv[1:])
            if words and words[0] in MODES:  # loading Typer would add a quarter to the time of a cold prediction
                run_mode(words[0], words[1:])
            else:
                from rstyolo.cli.app import app

                app(words, prog_name="rstyolo")
    except UserError as error:
        console.warn(str(error), "Error")
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
