"""The records that every label format is read into."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from rstyolo.geometry.boxes import first_edge_heading, from_corners


@dataclass(frozen=True)
class Labels:
    """The N objects of one image, in its pixels."""

    corners: np.ndarray  # (N, 4, 2) float64 quadrilaterals as labelled; the first edge is the front, if there is one
    classes: np.ndarray  # (N,) int64 indices into the dataset's names
    ignored: np.ndarray  # (N,) bool: difficult, crowd or unreadable; neither object nor background
    track_ids: np.ndarray | None = None  # (N,) int64, the same for one object in all frames of a video; -1 for none

    def __len__(self) -> int:
        return len(self.classes)

    def __getitem__(self, rows: np.ndarray | slice) -> "Labels":
        track_ids = None if self.track_ids is None else self.track_ids[rows]
        return Labels(self.corners[rows], self.classes[rows], self.ignored[rows], track_ids)

    @classmethod
    def empty(cls) -> "Labels":
        """Return the labels of an image without objects."""
        return cls(np.zeros((0, 4, 2)), np.zeros(0, np.int64), np.zeros(0, bool), np.zeros(0, np.int64))

    @classmethod
    def concatenate(cls, parts: Iterable["Labels"]) -> "Labels":
        """Lay labels end to end. The result has track ids only if every part has."""
        parts = [cls.empty(), *parts]
        track_ids = [part.track_ids for part in parts if part.track_ids is not None]
        return cls(
            corners=np.concatenate([part.corners for part in parts]),
            classes=np.concatenate([part.classes for part in parts]),
            ignored=np.concatenate([part.ignored for part in parts]),
            track_ids=np.concatenate(track_ids) if len(track_ids) == len(parts) else None,
        )

    @cached_property
    def boxes(self) -> np.ndarray:
        """The canonical (N, 5) rectangles round the corners."""
        return from_corners(self.corners)

    @cached_property
    def headings(self) -> np.ndarray:
        """The (N,) directions of the first edges, in [0, 2π)."""
        return first_edge_heading(self.corners, self.boxes)


@dataclass(frozen=True)
class Sample:
    """One image and its labels."""

    image: Path
    width: int
    height: int
    labels: Labels
    area: Any = None  # the part that is labelled, as a shapely geometry in pixels; None for all of the image

    def in_area(self, points: np.ndarray) -> np.ndarray:
        """Tell which of (N, 2) points lie in the labelled part."""
        if self.area is None:
            return np.ones(len(points), bool)
        import shapely

        return shapely.intersects_xy(self.area, points[:, 0], points[:, 1])


def has_objects(sample: Sample) -> bool:
    """Tell whether an image has a label that counts."""
    return not sample.labels.ignored.all()


@dataclass(frozen=True)
class Dataset:
    """The splits of a dataset that were asked for, and what its YAML says about training and scoring."""

    names: tuple[str, ...]
    splits: dict[str, list[Sample]]
    round: tuple[str, ...] = ()  # classes with no meaningful angle
    ap: str = "area"  # or "voc07"
    tile: int | None = None  # train on tiles of this size, and validate on whole scenes with the tiles merged
    overlap: int | None = None
    headed: bool = True  # False where the label format cannot say which end is the front
    train_defaults: dict[str, object] = field(default_factory=dict)  # `train` options that the YAML sets
    headings: tuple[str, ...] = ()  # classes that have a front; the loader lists all unless the YAML names some
    skipped: tuple[Path, ...] = ()  # images that could not be read, which the exit status should reflect
    symmetry: dict[str, int] = field(default_factory=dict)  # by class name: it looks the same every 360° / this
    protocol: str = "voc"  # or "icdar", which excuses a detection that lies mostly inside an ignored label
    made_split: dict[str, object] | None = None  # if we split it: the YAML keys, but for the splits, that read it back
