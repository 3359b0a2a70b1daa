"""DOTA text: eight coordinates in pixels, the class and the ``difficult`` flag."""

import re

import numpy as np

from rstyolo.data.formats.base import Annotation, Format, LabelFile
from rstyolo.data.formats.rows import first_row, is_number, label_lines, table
from rstyolo.data.formats.writing import Split


def _recognises(lines: list[str]) -> bool:
    row = first_row(lines)
    return len(row) > 8 and all(map(is_number, row[:8])) and not is_number(row[8])


def _read(file: LabelFile) -> list[Annotation]:
    places, lines = label_lines(file.content)
    rows, names, flags = [line.split() for line in lines], [], []
    for place, row in zip(places, rows, strict=True):
        flagged = len(row) > 9 and is_number(row[-1])
        name = row[8 : -1 if flagged else None]
        if not name or (len(name) > 1 and any(map(is_number, name))):
            raise file.error(place, f"found {len(row)} values, expected x1 y1 x2 y2 x3 y3 x4 y4 class difficult")
        names.append(" ".join(name))
        flags.append(flagged and float(row[-1]) != 0)
    corners = table(file, places, [row[:8] for row in rows], 8).reshape(-1, 4, 2)
    return [Annotation(file.path, corners, names, np.array(flags, bool), places)]


FORMAT = Format("dota", (".txt",), _recognises, _read)


def dota_name(name: str) -> str:
    """Return a class name as one word."""
    return re.sub(r"\s+", "-", name)


def write_dota(split: Split) -> str:
    """Write ``labelTxt/<split>/<stem>.txt``."""
    for page in split.pages:
        rows = (
            f"{' '.join(f'{x:.10g}' for x in label.corners.round(4).flat)} {dota_name(label.name)} {label.ignored:d}\n"
            for label in split.labels(page)
        )
        split.write(f"labelTxt/{split.name}/{page.stem}.txt", "".join(rows))
    return f"labelTxt/{split.name}"
