"""The Typer application: a command for each mode, with its help and its shell completion."""

from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from rstyolo import __version__
from rstyolo.cli.arguments import command_first, read_words
from rstyolo.cli.help import completions, defaults_yaml, key_lines, switches
from rstyolo.cli.process import fast_imports, tune_for
from rstyolo.options.advice import nearest
from rstyolo.options.parse import MODES, keys, options_class, parse_options
from rstyolo.utils import console
from rstyolo.utils.errors import UserError

_SKIPPED = 3
"""The exit status when some sources could not be read, or not in full."""

_FLAGS_OFF = {"help": False, "install_completion": False, "show_completion": False}
"""Typer's own flags default to None. To check anything but True or False it loads pydantic, which takes 70 ms."""


class AnyOrderGroup(TyperGroup):
    """Takes the task, the mode and the keys in any order, as Ultralytics does."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        try:
            args = command_first(args, self.commands)
        except UserError:
            if not ctx.resilient_parsing:  # while the shell completes a line, it need not make sense yet
                raise
        return super().parse_args(ctx, args)


class ModeCommand(TyperCommand):
    """A mode, whose help lists its keys. They are loaded only when that help is asked for."""

    def get_params(self, ctx: Any) -> list[Any]:
        """The argument serves completion only, so that Typer has no value to check."""
        params = super().get_params(ctx)
        return [param for param in params if param.name != "words" or ctx.resilient_parsing]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Keys"):
            for line in key_lines(str(self.name)):
                formatter.write(f"  {line}\n")


app = typer.Typer(
    cls=AnyOrderGroup,
    help="Detect rotated objects, with precise angles.\n\nrstyolo MODE key=value ...; MODE --help lists the keys.",
    no_args_is_help=True,
    rich_markup_mode=None,  # loading rich would double the time that help takes
    pretty_exceptions_enable=False,
    context_settings={"default_map": _FLAGS_OFF},
)


def _run_mode(mode: str, words: list[str]) -> None:
    """Check the keys, and only then import what does the work."""
    cls = options_class(mode)
    values = read_words(words, {*keys(cls), "cfg"}, switches(mode))
    options: object = parse_options(cls, values)
    tune_for(mode)
    with fast_imports():
        command = import_module(f"rstyolo.commands.{mode}")
    result = command.run(options)
    if skipped := getattr(result, "skipped", ()):
        console.warn(f"{len(skipped)} of the sources could not be read, or not in full; they are named above")
        raise typer.Exit(_SKIPPED)


def _add_mode(mode: str, summary: str) -> None:
    def complete(incomplete: str) -> list[str]:
        return completions(mode, incomplete)

    argument = typer.Argument(None, autocompletion=complete)
    settings = {"ignore_unknown_options": True, "allow_extra_args": True, "default_map": _FLAGS_OFF}

    @app.command(mode, cls=ModeCommand, help=summary, options_metavar="key=value ...", context_settings=settings)
    def command(context: typer.Context, words: list[str] = argument) -> None:
        _run_mode(mode, context.args)


for _mode, _summary in MODES.items():
    _add_mode(_mode, _summary)

Mode = Annotated[str, typer.Argument(help="the mode whose keys are wanted", autocompletion=lambda: list(MODES))]


def _defaults_of(mode: str) -> str:
    if mode not in MODES:
        raise UserError(f"'{mode}' is not a mode.{nearest(mode, MODES)}")
    return defaults_yaml(mode)


@app.command()
def cfg(mode: Mode = "train") -> None:
    """Print a mode's keys as a YAML for cfg=."""
    console.note(_defaults_of(mode))


@app.command()
def copy_cfg(mode: Mode = "train") -> None:
    """Write that YAML to default_copy.yaml."""
    text = _defaults_of(mode)
    path = Path("default_copy.yaml")
    with path.open("x", encoding="utf-8") as file:  # "x" keeps a copy that the user has edited
        file.write(f"{text}\n")
    console.note(f"Wrote {path}. Edit it, then run: rstyolo {mode} cfg={path}")


@app.command()
def checks() -> None:
    """Print versions, devices and back ends, and any remedies."""
    from rstyolo.commands.checks import run

    run()


@app.command(context_settings={"allow_extra_args": True})
def settings(context: typer.Context) -> None:
    """Print where runs and the cache go."""
    from rstyolo.utils.files import DEFAULT_PROJECT, cache_folder

    if context.args:
        raise UserError(
            "rstyolo stores no settings: project= chooses where runs go, loggers= where metrics go, "
            "and RSTYOLO_CACHE the cache"
        )
    console.note(f"runs_dir: {Path(DEFAULT_PROJECT).absolute()} (project= changes it)")
    console.note(f"cache_dir: {cache_folder('')} (RSTYOLO_CACHE changes it)")


@app.command()
def version() -> None:
    """Print the version."""
    console.note(__version__)
