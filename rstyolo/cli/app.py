"""The Typer application: the list of commands, and shell completion."""

from typing import Annotated

import typer

from rstyolo import __version__
from rstyolo.cli.help import completions, defaults_yaml
from rstyolo.cli.modes import run_mode
from rstyolo.options.advice import nearest
from rstyolo.options.parse import MODES
from rstyolo.utils.errors import UserError

app = typer.Typer(
    help="Detect rotated objects, with precise angles.\n\nrstyolo MODE key=value ...; MODE --help lists the keys.",
    no_args_is_help=True,
    rich_markup_mode=None,  # loading rich would double the time that help takes
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _add_mode(mode: str) -> None:
    def complete(incomplete: str) -> list[str]:
        return completions(mode, incomplete)

    @app.command(mode, help=MODES[mode], add_help_option=False, context_settings={"ignore_unknown_options": True})
    def command(words: list[str] = typer.Argument(None, autocompletion=complete)) -> None:  # noqa: B008
        run_mode(mode, words or [])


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
