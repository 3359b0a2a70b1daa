"""MSRA-TD500: an upright box by its top-left corner, then turned about its centre, in radians."""

import numpy as np

from rstyolo.data.formats.base import Annotation, Format, LabelFile
from rstyolo.data.formats.rows import first_row, split_rows, table
from rstyolo.geometry.boxes import to_corners


def _read(file: LabelFile) -> list[Annotation]:
    places, rows = split_rows(file, (7,), "index difficult x y w h theta")
    values = table(file, places, rows, 7)
    corners = to_corners(np.column_stack((values[:, 2:4] + values[:, 4:6] / 2, values[:, 4:])))
    names, ignored = ["text"] * len(rows), values[:, 1] != 0
    return [Annotation(file.path, corners, names, ignored, places, headed=False, before_exif=True)]


FORMAT = Format("msra", (".gt",), lambda lines: bool(first_row(lines)), _read)
