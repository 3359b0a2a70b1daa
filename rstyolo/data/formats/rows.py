"""Text files with one label a line."""

import re
from collections.abc import Sequence

import numpy as np

from rstyolo.data.formats.base import LabelFile, numbers

_DIGITS_OF_A_LABEL = re.compile(r"(?:(?<![\w.:])[-+]?\.?\d[\d.eE+-]*(?:[\s,;]+|$)){4}")


def is_number(text: str) -> bool:
    """Tell whether a field is a number."""
    try:
        float(text)
    except ValueError:
        return False
    return True


def is_heading(line: str) -> bool:
    """Tell whether a line is a title, a comment or a header such as DOTA's ``gsd:0.1``, and so cannot be a label."""
    start = line.lstrip(" \t\"'")[:1]
    return start == "#" or not (start.isdigit() or _DIGITS_OF_A_LABEL.search(line[:200]))


def label_lines(lines: Sequence[str]) -> tuple[list[int], list[str]]:
    """Return the numbers, from 1, and the text of the lines that are meant as labels."""
    places = [place for place, line in enumerate(lines, 1) if line[:1].isdigit() or not is_heading(line)]
    return places, [lines[place - 1] for place in places]


def first_row(lines: Sequence[str]) -> list[str]:
    """Return the fields of the first line that is meant as a label."""
    return next((line.split() for line in lines if not is_heading(line)), [])


def table(file: LabelFile, places: Sequence[int], rows: Sequence[Sequence[str]], columns: int) -> np.ndarray:
    """Turn rows that each have ``columns`` fields into (N, columns) finite floats."""
    try:
        values = np.array(rows, float).reshape(len(rows), columns)
        if np.isfinite(values).all():
            return values
    except ValueError:
        pass
    return np.array([numbers(file, place, row) for place, row in zip(places, rows, strict=True)])  # finds the line


def split_rows(file: LabelFile, counts: Sequence[int], layout: str) -> tuple[list[int], list[list[str]]]:
    """Return the line numbers and fields of a file's labels, which must all have the same one of ``counts``."""
    places, lines = label_lines(file.content)
    rows = [line.split() for line in lines]
    lengths = list(map(len, rows))
    if len(set(lengths)) > 1 or (rows and lengths[0] not in counts):
        usual = max(counts, key=lengths.count)
        place, length = next(pair for pair in zip(places, lengths, strict=True) if pair[1] != usual)
        raise file.error(place, f"found {length} values, expected {usual} with spaces between them: {layout}")
    return places, rows
