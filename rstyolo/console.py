"""Everything that rstyolo prints. Text is shown as it is, never read as markup."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console

_verbose = ContextVar("verbose", default=True)


@cache
def _console(stderr: bool = False) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


@contextmanager
def verbosity(verbose: bool) -> Iterator[None]:
    """Silence notes, tables and progress bars inside the block, unless ``verbose``. Warnings always show."""
    token = _verbose.set(verbose and _verbose.get())
    try:
        yield
    finally:
        _verbose.reset(token)


def note(text: str) -> None:
    """Print a line of ordinary news."""
    if _verbose.get():
        _console().print(text, soft_wrap=True)


def warn(text: str, label: str = "Warning") -> None:
    """Print a line that the user should act on, to standard error."""
    _console(stderr=True).print(f"{label}: {text}", style="yellow", soft_wrap=True)


def table(header: Sequence[str], rows: Sequence[Sequence[str]], title: str | None = None) -> None:
    """Print a table whose first column holds names and whose others hold figures. No cell is ever cut short."""
    if not _verbose.get():
        return
    from rich import box
    from rich.cells import cell_len
    from rich.table import Table

    width = sum(max(map(cell_len, column)) + 2 for column in zip(header, *rows, strict=True))
    drawn = Table(title=title, box=box.SIMPLE_HEAD, width=width, padding=(0, 1, 0, 0), show_edge=False)
    for index, name in enumerate(header):
        drawn.add_column(name, justify="right" if index else "left", no_wrap=True)
    for row in rows:
        drawn.add_row(*row)
    _console().print(drawn, crop=False)


@contextmanager
def progress(label: str, total: int | None, done: int = 0) -> Iterator[Callable[..., None]]:
    """Show a bar with the time left, on a terminal. Yields ``advance(steps=1, label=None)``."""
    if not (_verbose.get() and _console().is_terminal):
        yield lambda steps=1, label=None: None
        return
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(*columns, console=_console(), transient=True, refresh_per_second=4, speed_estimate_period=600) as bar:
        task = bar.add_task(label, total=total, completed=done)
        yield lambda steps=1, label=None: bar.update(task, advance=steps, description=label)
