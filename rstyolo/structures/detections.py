"""The one result type of every back end."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rstyolo.geometry.boxes import QUARTER_TURN, to_corners
from rstyolo.geometry.columns import Columns
from rstyolo.geometry.world import World


@dataclass(frozen=True)
class Detections(Columns):
    """N objects found in one image, best first. Index it like an array to pick some."""

    xywhr: np.ndarray  # (N, 5) canonical boxes, in pixels of the original image and radians
    conf: np.ndarray  # (N,) scores
    cls: np.ndarray  # (N,) integer class indices
    heading: np.ndarray | None = None  # (N,) direction of the front, in [0, 2π), if it is known; else NaN
    theta_error: np.ndarray | None = None  # (N,) expected error of θ in radians, if the model is calibrated
    strength: np.ndarray | None = None  # (N,) how sure the angle code is; about 1 when it is sure
    id: np.ndarray | None = None  # (N,) track ids
    theta_unwrapped: np.ndarray | None = None  # (N,) a track's θ, counted on past ±π/2 as the object turns
    heading_conf: np.ndarray | None = None  # (N,) chance that the heading is right, from 0 to 1; NaN without one
    speed: np.ndarray | None = None  # (N,) a track's speed, in pixels a second
    world: World | None = None  # the same N boxes on the plane of `calibration=`

    def __post_init__(self) -> None:
        if not isinstance(self.xywhr, np.ndarray) or self.xywhr.shape[1:] != (5,):
            raise ValueError(f"xywhr must be a NumPy array of shape (N, 5), not {_describe(self.xywhr)}")
        count = len(self.xywhr)
        for name, column in vars(self).items():
            if name == "xywhr" or (column is None and name not in ("conf", "cls")):
                continue
            values = column.x if isinstance(column, World) else column
            if not isinstance(values, np.ndarray) or values.shape != (count,):
                raise ValueError(
                    f"there are {count} boxes, so {name} must be an array of shape ({count},), not {_describe(values)}"
                )

    @classmethod
    def empty(cls) -> Self:
        """Return the detections of an image in which nothing was found."""
        return cls(np.zeros((0, 5)), np.zeros(0), np.zeros(0, np.int64))

    @property
    def corners(self) -> np.ndarray:
        """(N, 4, 2) corners, clockwise on screen; with a heading, the first edge is the front."""
        if self.heading is None:
            return to_corners(self.xywhr)
        fronts = np.where(np.isnan(self.heading), self.xywhr[:, 4] - QUARTER_TURN, self.heading)
        return to_corners(self.xywhr, fronts)

    def scaled(self, gain: float) -> Self:
        """Return the detections as they lie on a resized image."""
        return replace(self, xywhr=self.xywhr * (gain, gain, gain, gain, 1))


def _describe(value: object) -> str:
    return str(value.shape) if isinstance(value, np.ndarray) else type(value).__name__
