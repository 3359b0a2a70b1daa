"""What every writer takes, and the parts that they share."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from rstyolo.data.formats.base import rectangle
from rstyolo.data.records import Sample

_RECTANGULAR = 0.005  # pixels; a quadrilateral farther than this from a rectangle is written as a polygon


class Label(NamedTuple):
    """One object."""

    corners: np.ndarray
    index: int  # type: ignore[assignment]
    name: str
    ignored: bool
    score: float | None


@dataclass(frozen=True)
class Page:
    """One image's labels, and the name under which it is written."""

    sample: Sample
    file_name: str
    scores: np.ndarray | None = None  # for predictions

    @property
    def stem(self) -> str:
        return PurePosixPath(self.file_name).stem


@dataclass(frozen=True)
class Split:
    """One split on its way into ``root``, whose images go to ``images/<name>``."""

    root: Path
    name: str
    pages: list[Page]
    names: tuple[str, ...]

    def labels(self, page: Page) -> Iterator[Label]:
        """Yield a page's objects."""
        labels = page.sample.labels
        scores = [None] * len(labels) if page.scores is None else page.scores.tolist()
        for corners, index, ignored, score in zip(
            labels.corners, labels.classes.tolist(), labels.ignored.tolist(), scores, strict=True
        ):
            yield Label(corners, index, self.names[index], ignored, score)

    def write(self, relative: str, content: Any) -> str:
        """Write text, or other data as JSON, and return ``relative``."""
        text = content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)
        (self.root / relative).parent.mkdir(parents=True, exist_ok=True)
        (self.root / relative).write_text(text, "utf-8", "backslashreplace")
        return relative


def clockwise(corners: np.ndarray) -> np.ndarray:
    """Return (4, 2) corners clockwise on screen, with the same first edge."""
    (ax, ay), (bx, by) = corners[2] - corners[0], corners[3] - corners[1]
    return corners if ax * by >= ay * bx else corners[[1, 0, 3, 2]]


def as_rectangle(corners: np.ndarray) -> tuple[float, float, float, float, float] | None:
    """Return cx, cy, w, h and θ in [0, 2π), with w along the first edge; None if the corners form no rectangle."""
    a, b, c, d = corners = clockwise(corners)
    along, across, (cx, cy) = (b - a + c - d) / 2, (d - a + c - b) / 2, corners.mean(0).tolist()
    w, h = math.hypot(*along), math.hypot(*across)
    theta = math.atan2(along[1], along[0]) if w >= h else math.atan2(-across[0], across[1])
    box = cx, cy, w, h, theta % math.tau
    return box if abs(rectangle(*box) - corners).max() <= _RECTANGULAR else None
