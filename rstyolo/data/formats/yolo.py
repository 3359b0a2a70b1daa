"""YOLO text rows: a class index, then corners, a polygon or a centre and sides, as fractions of the image's size."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from rstyolo.data.formats.base import Annotation, LabelFile, is_number
from rstyolo.data.formats.conventions import clockwise_radians, list_conventions
from rstyolo.data.formats.documents import read_lines
from rstyolo.data.formats.rows import (
    Row,
    Table,
    first_corner_column,
    first_line,
    plain_table,
    split_rows,
    to_numbers,
    to_table,
)
from rstyolo.data.formats.shapes import polygon_corners, rectangle, skew
from rstyolo.data.formats.writing import Split
from rstyolo.geometry.boxes import to_corners
from rstyolo.imagery.headers import read_header
from rstyolo.utils.limits import MAX_CLASSES

IGNORED_SUFFIX = ".ignored"
"""YOLO rows have no flag, so ``convert`` puts ignored labels in a file of their own beside the others."""

_OBB_LAYOUT = "class x1 y1 x2 y2 x3 y3 x4 y4"
_UNIT_SQUARE = rectangle(0, 0, 1, 1)
_COS_SIN_ADVICE = (
    "the rows end in a cosine and a sine, and the file does not say how they are meant. Name the convention:"
    "\n  labels=yolo-cos-sin: class cx cy w h cos sin, turned clockwise"
    "\n  labels=yolo-cos-sin-anticlockwise: the same, turned anticlockwise"
)


def recognises(lines: list[str]) -> bool:
    """Tell rows of five or more numbers that start with a whole one."""
    fields = first_line(lines).split()
    return len(fields) >= 5 and all(map(is_number, fields)) and float(fields[0]).is_integer()


def choose_dialect(files: Sequence[list[str]]) -> str:
    """Return the name of the YOLO format that the row lengths of some of a dataset's files show."""
    lengths = [len(row.fields) for lines in files for row in split_rows(lines)]
    if _are_polygon_lengths(lengths):
        return "yolo-polygon"
    return "yolo-detect" if 2 * lengths.count(5) > len(lengths) else "yolo"


def _are_polygon_lengths(lengths: Iterable[int]) -> bool:
    """Only polygons vary in length. One short row among boxes is more likely damage, so some must be longer."""
    distinct = set(lengths)
    return len(distinct) > 1 and max(distinct) > 9 and all(length % 2 for length in distinct)


def class_indices(file: LabelFile, table: Table) -> np.ndarray:
    """Return the first column as integers."""
    column = table.values[:, 0]
    classes = column.clip(0, MAX_CLASSES - 1).astype(np.int64)
    wrong = classes != column
    if wrong.any():
        first = wrong.argmax()
        raise file.error(
            table.lines[first], f"the class must be a whole number below {MAX_CLASSES}, not {column[first]:g}"
        )
    return classes


def _annotation(file: LabelFile, table: Table, corners: np.ndarray, *, normalised: bool, headed: bool) -> Annotation:
    if normalised:
        _refuse_pixels(file, corners)
    ignored = np.full(len(corners), file.path.suffix == IGNORED_SUFFIX)
    classes = class_indices(file, table)
    return Annotation(file.path, corners, classes, ignored, table.lines, normalised=normalised, headed=headed)


def _refuse_pixels(file: LabelFile, corners: np.ndarray) -> None:
    if abs(corners).max(initial=0) <= 2:
        return
    centre_is_far = (abs(corners.mean(1) - 0.5) > 1.5).any(1)
    corner_is_far = (abs(corners) > 10).any((1, 2))
    far = centre_is_far | corner_is_far
    if not far.any():
        return
    rows = split_rows(file.content)
    first = far.argmax()
    cause = f"{abs(corners[first]).max():g} looks like pixels, but YOLO coordinates are normalised, 0 to 1. "
    if len(rows[first].fields) not in (9, 10, 11):
        advice = "Divide them by the image's width and height"
    elif first_corner_column(rows) == 1:
        advice = "For a class and then four corners in pixels, give labels=yolo-pixels"
    else:
        advice = "If the class is the first value, give labels=yolo-pixels; if it follows the corners, labels=dota"
    raise file.error(rows[first].line, cause + advice)


def _image_size(file: LabelFile) -> np.ndarray:
    header = read_header(file.images[0])
    return np.array([header.width, header.height])


def _ends_in_cos_sin(file: LabelFile, rows: Sequence[Row]) -> bool:
    if not rows or any(len(row.fields) != 7 for row in rows):
        return False
    cos, sin = to_numbers(file, rows, 2, start=5).T
    return bool((abs(np.hypot(cos, sin) - 1) < 0.01).all())


def _is_tracked_box(values: np.ndarray) -> bool:
    """Tell a rectangle's corners, a score and a track id from five points."""
    if len(values) != 10:
        return False
    corners = values[:8].reshape(4, 2)
    score, track = values[8:]
    is_parallelogram = skew(corners) < 0.02 * np.ptp(corners, axis=0).max()
    return bool(track.is_integer() and 0 <= score <= 1 and (track > 1 or is_parallelogram))


def _refuse_other_layouts(file: LabelFile, rows: Sequence[Row]) -> None:
    """Refuse rows that all have a length with several meanings, and say which those are."""
    lengths = {len(row.fields) for row in rows}
    if len(lengths) != 1:
        return
    (length,) = lengths
    line = rows[0].line
    if length == 6:
        cause = "the rows look like class cx cy w h and an angle, and the file does not say how that is measured."
        raise file.error(line, f"{cause} Name the convention:{list_conventions('yolo')}")
    if _ends_in_cos_sin(file, rows):
        raise file.error(line, _COS_SIN_ADVICE)
    if length == 11:
        values = to_numbers(file, rows, 10, start=1)
        is_closed = (values[:, :2] == values[:, 8:]).all(1)
        if all(closed or _is_tracked_box(own) for closed, own in zip(is_closed, values, strict=True)):
            return
    if length % 2 and length not in (5, 9):
        advice = "If all the numbers after the class are a polygon's points, not keypoints or a box's sides"
        raise file.error(line, f"found {length} values, expected {_OBB_LAYOUT}. {advice}, give labels=yolo-polygon")


def _read_corners(file: LabelFile, normalised: bool) -> list[Annotation]:
    table = plain_table(file.content, (9, 10)) if normalised else None
    if table is None:
        rows = split_rows(file.content)
        if normalised and _are_polygon_lengths(len(row.fields) for row in rows):
            return read_polygons(file)
        _refuse_other_layouts(file, rows)
        if not normalised and first_corner_column(rows) == 0:
            raise file.error(rows[0].line, "the corners come before the class, as in DOTA: give labels=dota")
        table = to_table(file, rows, (9, 10, 11), _OBB_LAYOUT)  # saved predictions end in a score and a track id
    corners = table.values[:, 1:9].reshape(-1, 4, 2)
    return [_annotation(file, table, corners, normalised=normalised, headed=True)]


def _read_with_ignored(file: LabelFile, normalised: bool) -> list[Annotation]:
    annotations = _read_corners(file, normalised)
    ignored = file.path.with_suffix(IGNORED_SUFFIX)
    if ignored.exists():
        annotations += _read_corners(replace(file, path=ignored, content=read_lines(ignored)), normalised)
    return annotations


def read(file: LabelFile) -> list[Annotation]:
    """Read YOLO-OBB rows or, once the user has named their convention, rows of a centre, sides and an angle."""
    if file.convention:
        return _read_centres(file, file.convention)
    return _read_with_ignored(file, normalised=True)


def read_pixels(file: LabelFile) -> list[Annotation]:
    """Read YOLO-OBB rows whose corners are in pixels."""
    return _read_with_ignored(file, normalised=False)


def read_upright(file: LabelFile) -> list[Annotation]:
    """Read rows of a class, a centre and sides."""
    table = plain_table(file.content, (5,))
    if table is None:
        rows = split_rows(file.content)
        _refuse_other_layouts(file, rows)
        table = to_table(file, rows, (5,), "class cx cy w h, as in the dataset's other rows")
    centres = table.values[:, None, 1:3]
    sides = table.values[:, None, 3:5]
    return [_annotation(file, table, centres + sides * _UNIT_SQUARE, normalised=True, headed=False)]


def read_polygons(file: LabelFile) -> list[Annotation]:
    """Read segmentation rows. Roboflow mixes upright boxes in among them."""
    rows = split_rows(file.content)
    if _ends_in_cos_sin(file, rows):
        raise file.error(rows[0].line, _COS_SIN_ADVICE)
    size = _image_size(file)  # the smallest rectangle depends on the image's shape
    corners = np.zeros((len(rows), 4, 2))
    for index, row in enumerate(rows):
        values = file.numbers(row.line, row.fields[1:])
        if len(values) == 4:
            corners[index] = rectangle(*values)
        elif _is_tracked_box(values):
            corners[index] = values[:8].reshape(4, 2)
        else:
            pixels = values * np.resize(size, len(values))
            corners[index] = polygon_corners(file, row.line, pixels) / size
    classes = Table([row.line for row in rows], to_numbers(file, rows, 1))
    return [_annotation(file, classes, corners, normalised=True, headed=False)]


def _angles(file: LabelFile, table: Table, convention: str) -> np.ndarray:
    """Return the clockwise radians of rows that end in an angle, or in its cosine and sine."""
    if convention.startswith("cos-sin"):
        cos, sin = table.values[:, 5:].T
        return np.arctan2(-sin if convention.endswith("anticlockwise") else sin, cos)
    angles = zip(table.lines, table.values[:, 5].tolist(), strict=True)
    return np.array([clockwise_radians(file, line, angle, convention) for line, angle in angles])


def _read_centres(file: LabelFile, convention: str) -> list[Annotation]:
    layout = "class cx cy w h cos sin" if convention.startswith("cos-sin") else "class cx cy w h angle"
    table = to_table(file, split_rows(file.content), (len(layout.split()),), layout)
    angles = _angles(file, table, convention)
    boxes = table.values[:, 1:5]
    if abs(boxes).max(initial=0) <= 2:  # normalised: cx and w by the image's width, cy and h by its height
        boxes = boxes * np.tile(_image_size(file), 2)
    corners = to_corners(np.column_stack((boxes, angles)))
    return [_annotation(file, table, corners, normalised=False, headed=False)]


def recognises_labelimg(lines: list[str]) -> bool:
    """Tell labelImg-OBB's header line and its rows of six values."""
    header = next((text.strip() for text in lines if text.strip()), "")
    return header == "YOLO_OBB" and len(first_line(lines).split()) == 6


def read_labelimg(file: LabelFile) -> list[Annotation]:
    """Read labelImg-OBB's rows: a class, a centre and sides in pixels, and degrees anticlockwise."""
    return _read_centres(file, "degrees-anticlockwise")


def yolo_rows(classes: np.ndarray, corners: np.ndarray, size: tuple[int, int], extra: Sequence[np.ndarray] = ()) -> str:
    """Return rows of a class, four corners divided by the image's width and height, and any ``extra`` columns."""
    rows = np.column_stack((classes, (corners / size).reshape(-1, 8), *extra))
    return "".join(" ".join([f"{value:.8g}" for value in row]) + "\n" for row in rows.tolist())


def write(split: Split) -> str:
    """Write ``labels/<split>/<stem>.txt``; ignored labels go beside it, where Ultralytics does not look."""
    for image in split.images:
        labels = image.sample.labels
        path = f"labels/{split.name}/{image.stem}"
        counted = ~labels.ignored
        split.write(f"{path}.txt", yolo_rows(labels.classes[counted], labels.corners[counted], image.size))
        if labels.ignored.any():
            rows = yolo_rows(labels.classes[labels.ignored], labels.corners[labels.ignored], image.size)
            split.write(path + IGNORED_SUFFIX, rows)
    return f"labels/{split.name}"
