"""Text files with one label a line."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from rstyolo.data.formats.base import LabelFile, is_number
from rstyolo.data.formats.shapes import skew

_FOUR_NUMBERS = re.compile(r"""(?:(?<![\w.:])[-+]?\.?\d[\d.eE+-]*(?:[\s,;|"()\[\]]+|$)){4}""")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|NAME\?|[A-Z/0]+!)")
_ROWS_SAMPLED = 20


@dataclass(slots=True)
class Row:
    """A line that is meant as a label."""

    line: int  # from 1
    fields: list[str]


@dataclass(frozen=True)
class Table:
    """N rows that each hold the same count of finite numbers."""

    lines: list[int]  # (N,) from 1
    values: np.ndarray  # (N, count)


def _is_label(text: str) -> bool:
    """Tell a label from a title, a comment or a header such as DOTA's ``gsd:0.1``."""
    start = text.lstrip(" \t\"'")[:1]
    if start.isdigit():
        return True
    is_comment = start == "#" and not _SPREADSHEET_ERROR.match(text)
    return not is_comment and bool(_FOUR_NUMBERS.search(text[:200]))


def label_lines(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Yield the number, from 1, and the text of each line that is meant as a label."""
    return ((number, text) for number, text in enumerate(lines, 1) if text[:1].isdigit() or _is_label(text))


def split_rows(lines: Iterable[str]) -> list[Row]:
    """Return the labels' lines, split at spaces and tabs."""
    return [Row(number, text.split()) for number, text in label_lines(lines)]


def first_line(lines: Iterable[str]) -> str:
    """Return the first line that is meant as a label, or "" if there is none."""
    return next((text for _, text in label_lines(lines)), "")


def check_lengths(file: LabelFile, rows: Sequence[Row], allowed: Sequence[int], layout: str) -> None:
    """Refuse rows that do not all have the same one of the ``allowed`` numbers of fields."""
    lengths = [len(row.fields) for row in rows]
    expected = max(allowed, key=lengths.count)
    if lengths.count(expected) == len(rows):
        return
    for row in rows:
        if len(row.fields) != expected:
            cause = f"found {len(row.fields)} values, expected {expected} with spaces between them: {layout}"
            raise file.error(row.line, cause)


def to_numbers(file: LabelFile, rows: Sequence[Row], count: int, start: int = 0) -> np.ndarray:
    """Return ``count`` fields of each row, from field ``start``, as (N, count) finite floats."""
    fields = [row.fields[start : start + count] for row in rows]
    try:
        values = np.array(fields, float).reshape(len(rows), count)
        if np.isfinite(values).all():
            return values
    except ValueError:
        pass
    # Row by row is slow, but names the line at fault.
    return np.array([file.numbers(row.line, own) for row, own in zip(rows, fields, strict=True)])


def to_table(file: LabelFile, rows: Sequence[Row], allowed: Sequence[int], layout: str) -> Table:
    """Return rows that all have the same one of the ``allowed`` counts of numbers, or name the row at fault."""
    check_lengths(file, rows, allowed, layout)
    count = len(rows[0].fields) if rows else allowed[0]
    return Table([row.line for row in rows], to_numbers(file, rows, count))


def plain_table(lines: Iterable[str], allowed: Sequence[int]) -> Table | None:
    """Return what ``to_table`` would, or None if the rows need a closer look. Twice as fast as splitting them."""
    rows = dict(label_lines(lines))
    if not rows:
        return None
    try:
        values = np.loadtxt(rows.values(), comments=None, ndmin=2)
    except ValueError:
        return None
    is_plain = values.shape[1] in allowed and np.isfinite(values).all()
    return Table(list(rows), values) if is_plain else None


def first_corner_column(rows: Sequence[Row]) -> int | None:
    """Tell where the corners start in rows of nine or more numbers: at 0 as in DOTA, or at 1, after YOLO's class.

    Read from the wrong column, the corners are far from a parallelogram. Returns None if the rows do not settle it.
    """
    sample = [row.fields[:9] for row in rows[:_ROWS_SAMPLED]]
    sample = [fields for fields in sample if len(fields) == 9 and all(map(is_number, fields))]
    values = np.array(sample, float).reshape(-1, 9)
    values = values[(abs(values) < 1e9).all(1)]
    from_first = skew(values[:, :8].reshape(-1, 4, 2)).sum()
    from_second = skew(values[:, 1:].reshape(-1, 4, 2)).sum()
    if from_first < from_second / 2:
        return 0
    if from_second < from_first / 2:
        return 1
    return None
