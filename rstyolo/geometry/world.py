"""Boxes on a calibrated plane."""

from dataclasses import dataclass

import numpy as np

from rstyolo.geometry.columns import Columns


@dataclass(frozen=True)
class World(Columns):
    """N boxes in a calibration's unit and frame. Angles run from that frame's x axis towards its y axis, in radians."""

    x: np.ndarray  # (N,) of the centre; NaN for a box beyond the horizon
    y: np.ndarray
    length: np.ndarray  # (N,) the long side
    width: np.ndarray
    theta: np.ndarray  # (N,) direction of the long side, in [−π/2, π/2)
    heading: np.ndarray | None = None  # (N,) direction of the front, in [0, 2π), if it is known; else NaN
    speed: np.ndarray | None = None  # (N,) of a track, in units a second
    unit: str = ""
