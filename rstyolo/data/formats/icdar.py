"""ICDAR 2015 text: eight coordinates and the word, with commas between. ``###`` marks a word to ignore."""

import numpy as np

from rstyolo.data.formats.base import Annotation, Format, LabelFile
from rstyolo.data.formats.rows import first_row, is_number, label_lines, table


def _recognises(lines: list[str]) -> bool:
    fields = " ".join(first_row(lines)).split(",", 8)
    return len(fields) >= 8 and all(map(is_number, fields[:8])) and max(map(float, fields[1:8])) > 2


def _read(file: LabelFile) -> list[Annotation]:
    places, lines = label_lines(file.content)
    rows = [line.split(",", 8) for line in lines]  # the word may hold commas
    for place, row in zip(places, rows, strict=True):
        if len(row) < 8:
            raise file.error(place, f"found {len(row)} values, expected x1,y1,x2,y2,x3,y3,x4,y4,text")
    corners = table(file, places, [row[:8] for row in rows], 8).reshape(-1, 4, 2)
    ignored = np.array([row[-1].strip().endswith("###") for row in rows], bool)
    return [Annotation(file.path, corners, ["text"] * len(rows), ignored, places)]


FORMAT = Format("icdar", (".txt",), _recognises, _read)
