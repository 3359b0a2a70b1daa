"""UCAS-AOD: eight coordinates, then an angle and an upright box that add nothing. The class is the folder's name."""

import numpy as np

from rstyolo.data.formats.base import Annotation, Format, LabelFile
from rstyolo.data.formats.rows import first_row, is_number, split_rows, table


def _recognises(lines: list[str]) -> bool:
    row = first_row(lines)
    named = len(row) == 14 and not is_number(row[0])  # a well-known repackaging puts the class first
    return len(row) == 13 + named and all(map(is_number, row[named:])) and max(map(float, row[1:])) > 2


def _read(file: LabelFile) -> list[Annotation]:
    places, rows = split_rows(file, (13, 14), "x1 y1 x2 y2 x3 y3 x4 y4 angle x y w h")
    names = [row[0] if len(row) == 14 else file.path.parent.name.lower() for row in rows]
    corners = table(file, places, [row[-13:] for row in rows], 13)[:, :8].reshape(-1, 4, 2)
    return [Annotation(file.path, corners, names, np.zeros(len(rows), bool), places)]


FORMAT = Format("ucas-aod", (".txt",), _recognises, _read)
