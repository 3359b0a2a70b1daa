"""Boxes, heading arrows and labels on an image."""

import colorsys
from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np

from rstyolo.geometry.boxes import align_to_angle
from rstyolo.structures.detections import Detections
from rstyolo.utils import console
from rstyolo.visualize.text import Colour, can_draw, paste, tag

_SHIFT = 4  # OpenCV takes positions in sixteenths of a pixel
_CELL = 4  # side of the squares in which the space taken by labels is recorded
_CROWD = 30  # with more boxes than this, labels must not hide other boxes either
_LEGEND_ROWS = 20


@cache
def colour_of(index: int) -> Colour:
    """Return a class's BGR colour. Hues step by the golden ratio, so that neighbours differ."""
    red, green, blue = colorsys.hsv_to_rgb((0.14 + 0.381966 * index) % 1, (0.95, 0.7)[index // 8 % 2], 1)
    return round(255 * blue), round(255 * green), round(255 * red)


def draw(
    image: np.ndarray,
    detections: Detections,
    names: Sequence[str],
    line_width: int | None = None,
    show_labels: bool = True,
    show_conf: bool = True,
) -> np.ndarray:
    """Return a copy of the image with the detections on it.

    Labels go to the best detections first and are left out where there is no room; a legend then gives the colours.
    """
    drawn = image.copy()
    if not len(detections):
        return drawn
    side = sum(image.shape[:2]) / 2
    width = line_width or max(round(min(side / 400, np.median(detections.xywhr[:, 3]) / 8)), 1)
    corners = detections.corners
    outlines = _fixed_point(corners)
    for index in set(detections.cls.tolist()):
        chosen = detections.cls == index
        cv2.polylines(drawn, outlines[chosen], True, colour_of(index), width, cv2.LINE_AA, _SHIFT)
        if detections.heading is not None and (chosen := chosen & ~np.isnan(detections.heading)).any():
            arrows = _fixed_point(_arrows(detections.xywhr[chosen], detections.heading[chosen]))
            cv2.polylines(drawn, list(arrows), False, colour_of(index), width, cv2.LINE_AA, _SHIFT)
    if show_labels:
        height = max(round(side / 50), 14)
        if not _label(drawn, detections, corners, names, height, show_conf):
            _legend(drawn, detections.cls, names, height)
    return drawn


def _fixed_point(points: np.ndarray) -> np.ndarray:
    """OpenCV puts the centre of the first pixel at 0, 0."""
    return np.rint((points - 0.5).clip(-1e6, 1e6) * (1 << _SHIFT)).astype(np.int32, order="C")


def _arrows(boxes: np.ndarray, headings: np.ndarray) -> np.ndarray:
    """Return (N, 5, 2) strokes from each centre to the middle of the front, with two barbs."""
    facing = align_to_angle(boxes, headings)
    forward = np.column_stack((np.cos(headings), np.sin(headings)))
    tip, barb = boxes[:, :2] + forward * facing[:, 2:3] / 2, 0.3 * facing[:, 2:4].min(1, keepdims=True)
    back, aside = tip - forward * barb, forward[:, ::-1] * (-0.7, 0.7) * barb
    return np.stack((boxes[:, :2], tip, back + aside, tip, back - aside), 1)


@cache
def _legible(name: str, index: int) -> str:
    if can_draw(name):
        return name
    console.warn(f"no font here has the letters of {name}, so it is drawn as class {index}: install one, such as Noto")
    return f"class {index}"


def _label(
    image: np.ndarray, detections: Detections, corners: np.ndarray, names: Sequence[str], height: int, show_conf: bool
) -> bool:
    """Put a label above each box's top corner, or below its bottom one. Returns whether all found room."""
    rows, columns = image.shape[:2]
    taken = np.zeros((rows // _CELL + 1, columns // _CELL + 1), np.uint8)
    if len(detections) > _CROWD:
        for outline in _fixed_point(corners / _CELL):
            cv2.fillConvexPoly(taken, outline, 1, cv2.LINE_4, _SHIFT)
    everyone = np.arange(len(corners))
    tops = (corners[everyone, corners[..., 1].argmin(1)] - (0, height + _CELL)).astype(int).tolist()
    bottoms = (corners[everyone, corners[..., 1].argmax(1)] + (0, _CELL)).astype(int).tolist()
    ids = [None] * len(corners) if detections.id is None else detections.id.tolist()
    complete = True
    for index, conf, track, *spots in zip(
        detections.cls.tolist(), detections.conf.tolist(), ids, tops, bottoms, strict=True
    ):
        words = [_legible(names[index], index), *([f"{conf:.2f}"] if show_conf else [])]
        patches = [tag(word, height, colour_of(index)) for word in ([] if track is None else [f"#{track}"]) + words]
        length = sum(patch.shape[1] for patch in patches)
        for x, y in spots:
            x, y = max(min(x - height // 2, columns - length), 0), max(min(y, rows - height), 0)
            room = taken[y // _CELL : (y + height - 1) // _CELL + 1, x // _CELL : (x + length - 1) // _CELL + 1]
            if not room.any():
                room[:] = 1
                paste(image, np.hstack(patches), x, y)
                break
        else:
            complete = False
    return complete


def _legend(image: np.ndarray, classes: np.ndarray, names: Sequence[str], height: int) -> None:
    counts = np.bincount(classes)
    for row, index in enumerate(np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _LEGEND_ROWS)]):
        text = f"{_legible(names[index], int(index))}: {counts[index]}"
        paste(image, tag(text, height, colour_of(int(index))), 0, row * height)
