"""From the shapes that labelling tools draw to four corners, in the units of the file."""

from typing import Any

import cv2
import numpy as np

from rstyolo.data.formats.base import LabelFile, Location
from rstyolo.geometry.boxes import to_corners
from rstyolo.utils.limits import MAX_COORDINATE


def rectangle(cx: float, cy: float, w: float, h: float, theta: float = 0.0) -> np.ndarray:
    """Return the (4, 2) corners of a rectangle turned ``theta`` radians clockwise, from its unturned top-left one."""
    return to_corners(np.array([cx, cy, w, h, theta], float))


def rectangle_from_xyxy(xyxy: np.ndarray, theta: float = 0.0) -> np.ndarray:
    """Return the (4, 2) corners of the rectangle between two opposite corners, then turned about its centre."""
    x0, y0, x1, y1 = xyxy
    return rectangle((x0 + x1) / 2, (y0 + y1) / 2, abs(x1 - x0), abs(y1 - y0), theta)


def polygon_corners(file: LabelFile, location: Location, points: Any) -> np.ndarray:
    """Return a quadrilateral as it is, and for any other polygon the corners of the smallest rectangle round it."""
    values = file.numbers(location, points)
    if values.size % 2 or values.size < 6 or abs(values).max() > MAX_COORDINATE:
        raise file.error(location, "a polygon needs at least three points, each with an x and a y near the image")
    values = values.reshape(-1, 2)
    is_closed_quadrilateral = len(values) == 5 and (values[0] == values[4]).all()
    if len(values) == 4 or is_closed_quadrilateral:
        return values[:4]
    origin = values.mean(0)  # OpenCV works in float32
    smallest = cv2.minAreaRect((values - origin).astype(np.float32))
    return cv2.boxPoints(smallest) + origin


def mask_outline(runs: np.ndarray, line_length: int) -> np.ndarray:
    """Return (N, 2) points whose convex hull is that of a run-length mask, without making the mask.

    Args:
        runs: lengths in pixels; background and object take turns, from background.
        line_length: pixels in one line of the mask. The points are (position in the line, number of the line).
    """
    ends = np.cumsum(runs.astype(np.int64))
    filled = runs[1::2] > 0
    last_pixels = ends[1::2][filled] - 1
    first_pixels = ends[0:-1:2][filled]
    first_line, first_position = np.divmod(first_pixels, line_length)
    last_line, last_position = np.divmod(last_pixels, line_length)
    wraps = last_line > first_line  # such a run touches both ends of its lines
    line_end = np.full(wraps.sum(), line_length - 1)
    line_start = np.zeros(wraps.sum(), np.int64)
    positions = (first_position, last_position, line_end, line_end, line_start, line_start)
    lines = (first_line, last_line, first_line[wraps], last_line[wraps] - 1, first_line[wraps] + 1, last_line[wraps])
    pixels = np.column_stack((np.concatenate(positions), np.concatenate(lines)))
    pixel_corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
    return (pixels[:, None] + pixel_corners).reshape(-1, 2)


def skew(corners: np.ndarray) -> np.ndarray:
    """Return how far (..., 4, 2) quadrilaterals are from parallelograms, in their own unit."""
    mismatch = corners[..., 0, :] + corners[..., 2, :] - corners[..., 1, :] - corners[..., 3, :]
    return np.linalg.norm(mismatch, axis=-1)


def is_upright(corners: np.ndarray) -> bool:
    """Tell whether every edge of (4, 2) corners is level with one of the image's axes."""
    edges = np.roll(corners, -1, 0) - corners
    return bool((abs(edges).min(1) < 1e-3).all())
