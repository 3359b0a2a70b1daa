"""The Typer application, and how it ends."""

import os
import sys
from importlib import import_module
from typing import Annotated

import typer

from rstyolo import __version__, console
from rstyolo.cli.help import completions, defaults_yaml, mode_help, switches
from rstyolo.cli.words import read_words
from rstyolo.errors import UserError, explained
from rstyolo.options.advice import nearest
from rstyolo.options.parse import MODES, build, keys, options_class

SKIPPED, INTERRUPTED = 3, 130  # exit statuses; 1 is a mistake that stopped the command

app = typer.Typer(
    help="Detect rotated objects, with precise angles.\n\nrstyolo MODE key=value ...; MODE --help lists the keys.",
    no_args_is_help=True,
    rich_markup_mode=None,  # loading rich would double the time that help takes
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _run(mode: str, words: list[str]) -> None:
    if {"--help", "-h", "help"} & set(words):
        typer.echo(mode_help(mode))
        return
    cls = options_class(mode)
    options = build(cls, read_words(words, {*keys(cls), "cfg"}, switches(mode)))
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy's work here is small, and its idle threads spin
    result = import_module(f"rstyolo.modes.{mode}").run(options)
    if skipped := getattr(result, "skipped", ()):
        console.warn(f"{len(skipped)} of the files could not be processed; they are named above")
        raise typer.Exit(SKIPPED)


def _add_mode(mode: str) -> None:
    def complete(incomplete: str) -> list[str]:
        return completions(mode, incomplete)

    @app.command(mode, help=MODES[mode], add_help_option=False, context_settings={"ignore_unknown_options": True})
    def command(words: list[str] = typer.Argument(None, autocompletion=complete)) -> None:  # noqa: B008
        _run(mode, words or [])


for _mode in MODES:
    _add_mode(_mode)


@app.command()
def cfg(mode: Annotated[str, typer.Argument()] = "train") -> None:
    """Print a mode's keys as a YAML for cfg=."""
    if mode not in MODES:
        raise UserError(f"'{mode}' is not a mode.{nearest(mode, MODES)}")
    typer.echo(defaults_yaml(mode))


@app.command()
def version() -> None:
    """Print the version."""
    typer.echo(__version__)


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
        with explained():
            app(_mode_first(sys.argv[1:]), prog_name="rstyolo")
    except UserError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
