"""Words in photographs: ICDAR 2015, MSRA-TD500 and PaddleOCR. Every word has the class "text"."""

import itertools
import re

import numpy as np

from rstyolo.data.formats.base import Annotation, LabelFile, Shape, from_shapes, is_number, is_set
from rstyolo.data.formats.conventions import check_radians
from rstyolo.data.formats.documents import parse_json
from rstyolo.data.formats.rows import (
    Row,
    check_lengths,
    first_corner_column,
    first_line,
    label_lines,
    split_rows,
    to_numbers,
)
from rstyolo.data.formats.shapes import polygon_corners, rectangle

_CLASS = "text"
_ILLEGIBLE = "###"
_PADDLEOCR_LINE = re.compile(r"(?P<image>.+?)\s+(?P<words>\[\s*(?:\{.*)?\])\s*")


def _comma_rows(lines: list[str]) -> list[Row]:
    return [Row(number, text.rstrip(", \t").split(",")) for number, text in label_lines(lines)]


def recognises_icdar(lines: list[str]) -> bool:
    """Tell rows that start with eight coordinates in pixels, with commas between them."""
    fields = first_line(lines).split(",")[:8]
    if len(fields) < 8 or not all(map(is_number, fields)):
        return False
    is_in_pixels = max(map(float, fields[1:])) > 2
    return is_in_pixels and first_corner_column(_comma_rows(lines)) != 1


def _has_more_points(row: Row, corners: np.ndarray) -> bool:
    """Tell further points from a word with commas in it, such as 1,000,000: a point lies near the others."""
    after = row.fields[8:]
    if len(after) < 3 or not (is_number(after[0]) and is_number(after[1])):
        return False
    point = np.array(after[:2], float)
    reach = 2 * np.ptp(corners, axis=0).max()
    is_large_number = re.fullmatch(r"\d{1,3}(,\d{3}){2}\s*", ",".join(after))
    return bool(abs(point - corners[3]).max() <= reach) and not is_large_number


def _polygon_corners(file: LabelFile, row: Row) -> np.ndarray:
    coordinates = list(itertools.takewhile(is_number, row.fields))
    count = len(coordinates) // 2 * 2  # an odd one is the word
    return polygon_corners(file, row.line, coordinates[:count])


def read_icdar(file: LabelFile) -> list[Annotation]:
    """Read rows of eight coordinates and the word."""
    rows = _comma_rows(file.content)
    for row in rows:
        if len(row.fields) < 8:
            raise file.error(row.line, f"found {len(row.fields)} values, expected x1,y1,x2,y2,x3,y3,x4,y4,text")
    corners = to_numbers(file, rows, 8).reshape(-1, 4, 2)
    are_polygons = file.convention == "polygon"
    for index, row in enumerate(rows):
        if are_polygons:
            corners[index] = _polygon_corners(file, row)
        elif _has_more_points(row, corners[index]):
            advice = "if all of its numbers are the x and y of a polygon's points, give labels=icdar-polygon"
            raise file.error(row.line, f"the row has more than ICDAR 2015's four points: {advice}")
    ignored = np.array([row.fields[-1].strip('" \t').endswith(_ILLEGIBLE) for row in rows], bool)
    lines = [row.line for row in rows]
    return [Annotation(file.path, corners, [_CLASS] * len(rows), ignored, lines, headed=not are_polygons)]


def recognises_msra(lines: list[str]) -> bool:
    """Tell a ``.gt`` file that holds labels."""
    return bool(first_line(lines))


def read_msra(file: LabelFile) -> list[Annotation]:
    """Read upright boxes, given by their top-left corners and then turned about their centres."""
    rows = split_rows(file.content)
    check_lengths(file, rows, (7,), "index difficult x y w h theta")
    shapes = []
    for row, (_, difficult, x, y, w, h, theta) in zip(rows, to_numbers(file, rows, 7), strict=True):
        corners = rectangle(x + w / 2, y + h / 2, w, h, check_radians(file, row.line, theta))
        shapes.append(Shape(corners, _CLASS, row.line, difficult != 0))
    return [from_shapes(file, shapes, headed=False, before_exif=True)]


def recognises_paddleocr(lines: list[str]) -> bool:
    """Tell lines of an image's path and a JSON list of words with ``points``."""
    with_points = next((text for text in lines if '"points"' in text), "")
    return bool(_PADDLEOCR_LINE.fullmatch(with_points))


def read_paddleocr(file: LabelFile) -> list[Annotation]:
    """Read PPOCRLabel's ``Label.txt``, which has a line for each image."""
    annotations = []
    for line, text in enumerate(file.content, 1):
        if not text.strip() or text.startswith("# "):
            continue
        match = _PADDLEOCR_LINE.fullmatch(text)
        if match is None:
            raise file.error(line, "expected an image's path, a tab and a JSON list of words")
        shapes = []
        for word in parse_json(match["words"], file.path, line):
            ignored = is_set(word.get("difficult")) or word.get("transcription") in (_ILLEGIBLE, "*")
            shapes.append(Shape(polygon_corners(file, line, word["points"]), _CLASS, line, ignored))
        annotations.append(from_shapes(file, shapes, image=match["image"].strip(), names=[_CLASS]))
    return annotations
