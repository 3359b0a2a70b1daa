"""The text beside each box, placed so that captions hide neither each other nor, in a crowd, the objects."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from statistics import median

import cv2
import numpy as np

from rstyolo.structures.detections import Detections
from rstyolo.utils import console
from rstyolo.visualize.strokes import SHIFT, colour_of, fixed_point
from rstyolo.visualize.text import Colour, can_draw, paste, tag

_CELL = 4  # side of the squares in which the space taken by captions is recorded
_CROWD = 30  # with more boxes than this, captions must not hide other boxes either
_LEGEND_ROWS = 20
_LEAST_HEIGHT = 14


@dataclass(frozen=True)
class CaptionStyle:
    """What captions say, and how they look."""

    height: int  # pixels
    show_labels: bool = True  # the track id and the class
    show_conf: bool = True
    ink: Colour | None = None


def caption_height(shape: Sequence[int], detections: Detections) -> int:
    """Return a height that can be read on an image of this height and width, and is less beside small objects."""
    mean_side = (shape[0] + shape[1]) / 2
    length = median(detections.xywhr[:, 2].tolist()) if len(detections) else mean_side
    return round(max(min(length / 3, mean_side / 50), mean_side / 150, _LEAST_HEIGHT))


@cache
def legible(name: str, stand_in: str) -> str:
    """Return a name, or ``stand_in`` if no font on this machine has its letters."""
    if can_draw(name):
        return name
    console.warn(f"no font here has the letters of {name}, so it is drawn as {stand_in}: install one, such as Noto")
    return stand_in


class _FreeSpace:
    """The parts of an image that captions may still cover."""

    def __init__(self, image: np.ndarray, outlines: np.ndarray) -> None:
        self._image = image
        self._taken = np.zeros((image.shape[0] // _CELL + 1, image.shape[1] // _CELL + 1), np.uint8)
        for outline in fixed_point(outlines / _CELL):
            cv2.fillConvexPoly(self._taken, outline, 1, cv2.LINE_4, SHIFT)

    def place(self, patches: list[np.ndarray], spots: Sequence[Sequence[int]]) -> bool:
        """Paste the patches side by side at the first free one of the (x, y) spots. Returns whether there was one."""
        height, length = patches[0].shape[0], sum(patch.shape[1] for patch in patches)
        rows, columns = self._image.shape[:2]
        for x, y in spots:
            x, y = max(min(x, columns - length), 0), max(min(y, rows - height), 0)
            room = self._taken[y // _CELL : (y + height - 1) // _CELL + 1, x // _CELL : (x + length - 1) // _CELL + 1]
            if not room.any():
                room[:] = 1
                paste(self._image, np.hstack(patches), x, y)
                return True
        return False


def _words(detections: Detections, row: int, names: Sequence[str], style: CaptionStyle) -> list[str]:
    words, class_index = [], int(detections.cls[row])
    if style.show_labels and detections.id is not None:
        words.append(f"#{detections.id[row]}")
    if style.show_labels:
        words.append(legible(names[class_index], f"class {class_index}"))
    if style.show_conf:
        words.append(f"{detections.conf[row]:.2f}")
    return words


def draw_captions(
    image: np.ndarray, detections: Detections, names: Sequence[str], colours: np.ndarray, style: CaptionStyle
) -> bool:
    """Put a caption above each box, or below it. A track without room gets its id alone, on the box itself.

    ``colours`` is (N,) indices for ``colour_of``. Returns whether every caption found room.
    """
    corners, rows = detections.corners, np.arange(len(detections))
    space = _FreeSpace(image, corners if len(detections) > _CROWD else corners[:0])
    tops = corners[rows, corners[..., 1].argmin(axis=1)]
    bottoms = corners[rows, corners[..., 1].argmax(axis=1)]
    above = (tops - (style.height // 2, style.height + _CELL)).astype(int).tolist()
    below = (bottoms - (style.height // 2, -_CELL)).astype(int).tolist()
    all_have_room = True
    for row, colour in enumerate(colours.tolist()):
        patches = [
            tag(word, style.height, colour_of(colour), style.ink) for word in _words(detections, row, names, style)
        ]
        if space.place(patches, (above[row], below[row])):
            continue
        all_have_room = False
        if style.show_labels and detections.id is not None:
            _draw_id_on_box(image, detections.xywhr[row], int(detections.id[row]), colour_of(colour), style)
    return all_have_room


def _draw_id_on_box(image: np.ndarray, box: np.ndarray, track_id: int, colour: Colour, style: CaptionStyle) -> None:
    height = min(max(round(0.7 * box[3]), _LEAST_HEIGHT), style.height)
    patch = tag(str(track_id), height, colour, style.ink)
    x, y = round(box[0] - patch.shape[1] / 2), round(box[1] - height / 2)
    paste(image, patch, max(x, 0), max(y, 0))


def draw_legend(image: np.ndarray, classes: np.ndarray, names: Sequence[str], height: int) -> None:
    """List the commonest of the (N,) classes, in their colours and with their counts, in the top-left corner."""
    present, counts = np.unique(classes, return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:_LEGEND_ROWS]
    for row, (index, count) in enumerate(zip(present[commonest].tolist(), counts[commonest], strict=True)):
        text = f"{legible(names[index], f'class {index}')}: {count}"
        paste(image, tag(text, height, colour_of(index)), 0, row * height)
