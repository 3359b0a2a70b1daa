"""The one result type of every back end."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from rstyolo.geometry.boxes import QUARTER_TURN, to_corners


@dataclass(frozen=True)
class Detections:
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

    def __len__(self) -> int:
        return len(self.conf)

    def __getitem__(self, index: Any) -> Self:
        rows = np.atleast_1d(np.arange(len(self))[index])
        columns = {field.name: getattr(self, field.name) for field in fields(self)}
        return type(self)(**{name: column[rows] for name, column in columns.items() if column is not None})

    @property
    def corners(self) -> np.ndarray:
        """(N, 4, 2) corners, clockwise on screen; with a heading, the first edge is the front."""
        if self.heading is None:
            return to_corners(self.xywhr)
        return to_corners(self.xywhr, np.where(np.isnan(self.heading), self.xywhr[:, 4] - QUARTER_TURN, self.heading))

    def scaled(self, gain: float) -> Self:
        """Return the detections as they lie on a resized image."""
        return replace(self, xywhr=self.xywhr * (gain, gain, gain, gain, 1))
