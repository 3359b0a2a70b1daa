"""Tables of objects, kept as one named array for each property."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np


class Columns:
    """Base of dataclasses whose array fields each hold one row for every object. Index it to pick some objects.

    Fields that are not arrays or tables, such as None or a unit's name, are passed on as they are.
    """

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def __getitem__(self, index: Any) -> Self:
        rows = np.atleast_1d(np.arange(len(self))[index])
        return type(self)(**{name: _pick(value, rows) for name, value in vars(self).items()})

    @classmethod
    def concatenate(cls, tables: Sequence[Self]) -> Self:
        """Join tables that have the same fields."""
        return cls(**{name: _join([vars(table)[name] for table in tables]) for name in vars(tables[0])})


def _join(values: list[Any]) -> Any:
    if isinstance(values[0], np.ndarray):
        return np.concatenate(values)
    return values[0].concatenate(values) if isinstance(values[0], Columns) else values[0]


def _pick(value: Any, rows: np.ndarray) -> Any:
    if isinstance(value, np.ndarray):
        return value.take(rows, 0)  # several times as fast as indexing
    return value[rows] if isinstance(value, Columns) else value
