"""Reading many images ahead of the pipeline."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from rstyolo.inference.frames import Frame
from rstyolo.utils.errors import UserError
from rstyolo.utils.threads import parallel_map

T = TypeVar("T")

_BYTES_AHEAD = 2**20  # of small files; larger ones are read one or two ahead


def _share(path: Path | None) -> float:
    try:
        return path.stat().st_size / _BYTES_AHEAD if path else 1
    except OSError:  # reading it reports the cause
        return 1


def read_ahead(
    items: Sequence[T],
    read: Callable[[T], Frame],
    file_of: Callable[[T], Path | None],
    skip: Callable[[T, UserError], None],
) -> Iterator[Frame]:
    """Yield the frame of each item, in order. An item that cannot be read goes to ``skip`` instead."""

    def attempt(item: T) -> Frame | UserError:
        try:
            return read(item)
        except UserError as error:
            return error

    outcomes = parallel_map(attempt, items, share=lambda item: _share(file_of(item)))
    for item, outcome in zip(items, outcomes, strict=True):
        if isinstance(outcome, UserError):
            skip(item, outcome)
        else:
            yield outcome
