"""What every writer takes."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from rstyolo.data.formats.base import NO_TRACK
from rstyolo.data.formats.shapes import rectangle
from rstyolo.data.records import Sample
from rstyolo.geometry.boxes import clockwise

_LEAST_TOLERANCE = 0.1  # pixels; tools that fit rectangles in float32 and round them are up to 0.06 off


class Label(NamedTuple):
    """One object."""

    corners: np.ndarray  # (4, 2) pixels
    class_index: int
    name: str
    ignored: bool
    score: float | None
    track_id: int


class Rectangle(NamedTuple):
    """A box as labelling tools hold it, in pixels: ``w`` lies along the first edge, which is the tool's top."""

    cx: float
    cy: float
    w: float
    h: float
    theta: float  # radians clockwise, in [0, 2π)

    @property
    def corners(self) -> np.ndarray:
        """The (4, 2) corners, clockwise from the start of the first edge."""
        return rectangle(*self)


@dataclass(frozen=True)
class OutputImage:
    """One image's labels, and the name under which it is written."""

    sample: Sample
    file_name: str
    scores: np.ndarray | None = None  # (N,), for predictions
    video: Path | None = None  # if it is a frame of one
    frame: int | None = None  # from 0

    @property
    def stem(self) -> str:
        """The file name without its suffix."""
        return PurePosixPath(self.file_name).stem

    @property
    def size(self) -> tuple[int, int]:
        """The width and height in pixels."""
        return self.sample.width, self.sample.height


@dataclass(frozen=True)
class Split:
    """One split on its way into ``root``, whose images go to ``images/<name>``."""

    root: Path
    name: str
    images: list[OutputImage]
    names: tuple[str, ...]
    crs: str | None = None  # for images that have none

    def labels(self, image: OutputImage) -> Iterator[Label]:
        """Yield an image's objects."""
        labels = image.sample.labels
        for row, class_index in enumerate(labels.classes.tolist()):
            yield Label(
                corners=labels.corners[row],
                class_index=class_index,
                name=self.names[class_index],
                ignored=bool(labels.ignored[row]),
                score=None if image.scores is None else float(image.scores[row]),
                track_id=NO_TRACK if labels.track_ids is None else int(labels.track_ids[row]),
            )

    def write(self, relative: str, content: Any) -> str:
        """Write text, or other data as JSON, and return ``relative``."""
        text = content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)
        path = self.root / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8", "backslashreplace")
        return relative


def fit_rectangle(corners: np.ndarray) -> Rectangle:
    """Return the rectangle with the mean sides of (4, 2) corners, and the same first edge."""
    a, b, c, d = clockwise(corners)
    along = (b - a + c - d) / 2
    across = (d - a + c - b) / 2
    w = math.hypot(*along)
    h = math.hypot(*across)
    # The longer side gives the better direction.
    theta = math.atan2(along[1], along[0]) if w >= h else math.atan2(-across[0], across[1])
    cx, cy = corners.mean(0).tolist()
    return Rectangle(cx, cy, w, h, theta % math.tau)


def _rounding_step(corners: np.ndarray, image_size: tuple[int, int]) -> float:
    """Return the pixels to which corners were rounded: whole ones, or three or four decimals of the image's size."""
    for step in (np.ones(2), np.divide(image_size, 1e3), np.divide(image_size, 1e4)):
        multiples = corners / step
        if abs(multiples - multiples.round()).max() < 0.01:
            return float(step.max())
    return 0.0


def as_rectangle(corners: np.ndarray, image_size: tuple[int, int]) -> Rectangle | None:
    """Return the rectangle that (4, 2) corners are, apart from rounding; None for any other quadrilateral."""
    box = fit_rectangle(corners)
    error = abs(box.corners - clockwise(corners)).max()
    if error <= _LEAST_TOLERANCE or error <= _rounding_step(corners, image_size):
        return box
    return None
