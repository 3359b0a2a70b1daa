"""YOLO text rows: a class index and coordinates as shares of the image's width and height."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from rstyolo.data.formats.base import Annotation, Format, LabelFile, numbers, outline
from rstyolo.data.formats.documents import read_lines
from rstyolo.data.formats.rows import first_row, is_number, label_lines, split_rows, table
from rstyolo.data.formats.writing import Split
from rstyolo.imagery.headers import read_header
from rstyolo.utils.limits import MAX_CLASSES

IGNORED_SUFFIX = ".ignored"
"""YOLO rows have no flag, so ``convert`` puts ignored labels in a file of their own beside the others."""

_OBB_ROW = "class x1 y1 x2 y2 x3 y3 x4 y4 (for polygons, give labels=yolo-polygon)"
_UNIT_SQUARE = np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]])


def class_indices(file: LabelFile, places: list[int], column: np.ndarray) -> np.ndarray:
    """Return the first column as integers."""
    classes = column.clip(0, MAX_CLASSES - 1).astype(np.int64)
    if (wrong := classes != column).any():
        row = wrong.argmax()
        raise file.error(places[row], f"the class must be a whole number below {MAX_CLASSES}, not {column[row]:g}")
    return classes


def _annotation(
    file: LabelFile, places: list[int], first: np.ndarray, corners: np.ndarray, **facts: bool
) -> Annotation:
    if facts["normalised"] and len(places) and abs(corners).max() > 2:
        far = (abs(corners.mean(1) - 0.5) > 1.5).any(1) | (abs(corners) > 10).any((1, 2))
        if far.any():
            raise file.error(
                places[far.argmax()],
                f"{abs(corners[far.argmax()]).max():g} looks like pixels, but YOLO coordinates are normalised, 0 to 1. "
                "Divide them by the image's width and height or, for corners in pixels, give labels=yolo-pixels",
            )
    ignored = np.full(len(places), file.path.suffix == IGNORED_SUFFIX)
    return Annotation(file.path, corners, class_indices(file, places, first), ignored, places, **facts)  # type: ignore[arg-type]


def _read_corners(file: LabelFile, normalised: bool) -> list[Annotation]:
    places, rows = split_rows(file, (9, 10, 11), _OBB_ROW)  # saved predictions end in a score and a track's id
    values = table(file, places, rows, len(rows[0]) if rows else 9)
    if values.shape[1] == 11:
        fifth_point = (values[:, 10] % 1 != 0) & (values[:, 9:] != values[:, 1:3]).any(1)
        if fifth_point.any():
            raise file.error(places[fifth_point.argmax()], f"found five points, expected {_OBB_ROW}")
    found = [_annotation(file, places, values[:, 0], values[:, 1:9].reshape(-1, 4, 2), normalised=normalised)]
    if file.path.suffix != IGNORED_SUFFIX and (beside := file.path.with_suffix(IGNORED_SUFFIX)).exists():
        found += _read_corners(LabelFile(beside, read_lines(beside)), normalised)
    return found


def _level_corners(boxes: np.ndarray) -> np.ndarray:
    return boxes[..., None, :2] + boxes[..., None, 2:] * _UNIT_SQUARE


def _read_upright(file: LabelFile) -> list[Annotation]:
    places, rows = split_rows(file, (5,), "class cx cy w h, as in the data set's other rows")
    values = table(file, places, rows, 5)
    return [_annotation(file, places, values[:, 0], _level_corners(values[:, 1:]), normalised=True, headed=False)]


def _read_polygons(file: LabelFile) -> list[Annotation]:
    header = read_header(file.images[0])
    size = np.array([header.width, header.height])  # the smallest rectangle depends on the image's shape
    places, lines = label_lines(file.content)
    first, corners = np.zeros(len(places)), np.zeros((len(places), 4, 2))
    for index, (place, line) in enumerate(zip(places, lines, strict=True)):
        first[index], *points = numbers(file, place, line.split())
        if len(points) == 4:
            corners[index] = _level_corners(np.array(points))
        else:
            corners[index] = outline(file, place, points * np.resize(size, len(points))) / size
    return [_annotation(file, places, first, corners, normalised=True, headed=False)]


def _starts_with_index(lines: list[str], upright: bool) -> bool:
    row = first_row(lines)
    if len(row) < 5 or not all(map(is_number, row)) or not float(row[0]).is_integer():
        return False
    return (len(row) == 5) == upright


OBB = Format("yolo", (".txt",), partial(_starts_with_index, upright=False), partial(_read_corners, normalised=True))
DETECT = Format("yolo-detect", (".txt",), partial(_starts_with_index, upright=True), _read_upright)
PIXELS = Format("yolo-pixels", (".txt",), lambda _: False, partial(_read_corners, normalised=False))
POLYGON = Format("yolo-polygon", (".txt",), lambda _: False, _read_polygons)


def yolo_rows(classes: np.ndarray, corners: np.ndarray, size: tuple[int, int], extra: Sequence[np.ndarray] = ()) -> str:
    """Return rows of a class, four normalised corners, and any further columns."""
    rows = np.column_stack((classes, (corners / size).reshape(-1, 8), *extra))
    return "".join(" ".join([f"{value:.8g}" for value in row]) + "\n" for row in rows.tolist())


def write_yolo(split: Split) -> str:
    """Write ``labels/<split>/<stem>.txt``; ignored labels go beside it, where Ultralytics does not look."""
    for page in split.pages:
        labels, size = page.sample.labels, (page.sample.width, page.sample.height)
        for suffix, chosen in ((".txt", ~labels.ignored), (IGNORED_SUFFIX, labels.ignored)):
            if suffix == ".txt" or chosen.any():
                rows = yolo_rows(labels.classes[chosen], labels.corners[chosen], size)
                split.write(f"labels/{split.name}/{page.stem}{suffix}", rows)
    return f"labels/{split.name}"
