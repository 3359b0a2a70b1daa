"""Carry points and boxes through maps of the plane, on NumPy arrays and torch tensors alike.

Everything here is a fixed number of elementwise operations, so it exports to ONNX.
"""

import math
from collections.abc import Callable

import numpy as np

from rstyolo.geometry.arrays import Array, namespace
from rstyolo.geometry.boxes import snap_heading, wrap

PointMap = Callable[[Array, Array], tuple[Array, Array]]
"""Takes x and y of one shape, and returns where those points go."""

_PROBE = 1 / 8  # of a side: short, so that a map and its inverse undo each other, but long enough for float32


def project(matrix: np.ndarray, x: Array, y: Array) -> tuple[Array, Array]:
    """Apply a (3, 3) homography. Points beyond its horizon, where the third row is not positive, become NaN."""
    u, v, depth = (a * x + b * y + c for a, b, c in matrix.tolist())
    depth = namespace(depth).where(depth > 0, depth, math.nan)
    return u / depth, v / depth


def project_points(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Like ``project``, for (N, 2) points."""
    return np.column_stack(project(matrix, points[:, 0], points[:, 1]))


def _direction(x: Array, y: Array) -> Array:
    """Return the angle of vectors. The exported ``atan2`` is wrong for x = 0, so that case is kept from it."""
    xp = namespace(x)
    return xp.arctan2(y, xp.where(x == 0, 1e-30, x))


def map_boxes(mapping: PointMap, boxes: Array, headings: Array | None = None) -> tuple[Array, Array | None]:
    """Carry (..., 5) boxes, and their (...) headings, through a map that is nearly affine across each box.

    A rectangle becomes a parallelogram. The result is the canonical rectangle with the same centre, longer middle line
    and area. Angles run from the new x axis towards the new y axis, so a mirrored frame needs no special case.
    """
    xp = namespace(boxes)
    cx, cy, w, h, theta = (boxes[..., column] for column in range(5))
    cos, sin = _PROBE * xp.cos(theta), _PROBE * xp.sin(theta)
    # The centre, then a step from it towards each of the four sides.
    x, y = mapping(
        xp.stack((cx, cx + w * cos, cx - w * cos, cx - h * sin, cx + h * sin)),
        xp.stack((cy, cy + w * sin, cy - w * sin, cy + h * cos, cy - h * cos)),
    )
    w_x, w_y = (x[1] - x[2]) / (2 * _PROBE), (y[1] - y[2]) / (2 * _PROBE)
    h_x, h_y = (x[3] - x[4]) / (2 * _PROBE), (y[3] - y[4]) / (2 * _PROBE)
    w_is_longer = w_x**2 + w_y**2 >= h_x**2 + h_y**2
    long_x, long_y = xp.where(w_is_longer, w_x, h_x), xp.where(w_is_longer, w_y, h_y)
    length = xp.sqrt(long_x**2 + long_y**2)
    width = abs(w_x * h_y - w_y * h_x) / length.clip(1e-30, None)
    mapped = xp.stack((x[0], y[0], length, width, wrap(_direction(long_x, long_y))), -1)
    if headings is None:
        return mapped, None
    along_w, along_h = h * xp.cos(headings - theta), w * xp.sin(headings - theta)
    front = _direction(along_w * w_x + along_h * h_x, along_w * w_y + along_h * h_y)
    return mapped, snap_heading(mapped, front)
