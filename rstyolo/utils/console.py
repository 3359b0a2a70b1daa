"""Everything that rstyolo prints. Text is shown as it is, never read as markup; rich is loaded only when needed."""

import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from rich.console import Console

_verbose = ContextVar("verbose", default=True)


@cache
def _console() -> "Console":
    from rich.console import Console

    return Console(markup=False, emoji=False, highlight=False)


def _printable(text: str) -> str:
    """Escape what would steer the terminal, or what it cannot encode."""
    encoding = sys.stdout.encoding or "utf-8"
    text = re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text)
    return text.encode(encoding, "backslashreplace").decode(encoding)


def _write(text: str, stream: TextIO) -> None:
    """Print a line. When the reader has gone, as after ``| head``, the work goes on in silence."""
    try:
        print(text, file=stream, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@contextmanager
def verbosity(verbose: bool) -> Iterator[None]:
    """Silence notes, tables and progress bars inside the block, unless ``verbose``. Warnings always show."""
    token = _verbose.set(verbose and _verbose.get())
    try:
        yield
    finally:
        _verbose.reset(token)


def note(text: str) -> None:
    """Print a line of progress or results."""
    if _verbose.get():
        _write(_printable(text), sys.stdout)


def warn(text: str, label: str = "Warning") -> None:
    """Print a line that the user should act on, to standard error."""
    line = f"{label}: {_printable(text)}"
    _write(f"\x1b[33m{line}\x1b[0m" if sys.stderr.isatty() else line, sys.stderr)


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print a table whose first column holds names and whose others hold figures. No cell is ever cut short."""
    if not _verbose.get():
        return
    from rich import box
    from rich.cells import cell_len
    from rich.table import Table

    header = [_printable(cell) for cell in header]
    rows = [[_printable(cell) for cell in row] for row in rows]
    columns = zip(header, *rows, strict=True)
    width = sum(max(map(cell_len, column)) + 2 for column in columns)
    drawn = Table(box=box.SIMPLE_HEAD, width=width, padding=(0, 1, 0, 0), show_edge=False)
    for index, name in enumerate(header):
        drawn.add_column(name, justify="right" if index else "left", no_wrap=True)
    for row in rows:
        drawn.add_row(*row)
    with _console().capture() as captured:
        _console().print(drawn, crop=False)
    _write(captured.get().removesuffix("\n"), sys.stdout)


@contextmanager
def progress(label: str, total: int | None, shown: bool = True) -> Iterator[Callable[..., None]]:
    """Show a bar with the time left, on a terminal. Yields ``advance(steps=1)``."""
    if not (shown and _verbose.get() and sys.stdout.isatty()):
        yield lambda steps=1: None
        return
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(*columns, console=_console(), transient=True, refresh_per_second=4, speed_estimate_period=600) as bar:
        task = bar.add_task(label, total=total)
        yield lambda steps=1: bar.advance(task, steps)
