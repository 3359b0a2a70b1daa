"""Conversions between boxes, corners, envelopes and headings."""

import math

import numpy as np

from rstyolo.geometry.arrays import Array, constant, namespace

QUARTER_TURN = math.pi / 2


def wrap(angles: Array, period: Array = math.pi) -> Array:
    """Bring angles into [−period/2, period/2)."""
    xp = namespace(angles)
    wrapped = angles - period * xp.floor(angles / period + 0.5)
    return xp.where(abs(wrapped) >= period / 2, -period / 2, wrapped)  # rounding can land on or just past either end


def canonical(boxes: Array) -> Array:
    """Describe the same (..., 5) rectangles with w ≥ h and θ in [−π/2, π/2)."""
    xp = namespace(boxes)
    w, h, theta = boxes[..., 2], boxes[..., 3], boxes[..., 4]
    theta = wrap(xp.where(w < h, theta + QUARTER_TURN, theta))
    return xp.stack((boxes[..., 0], boxes[..., 1], xp.maximum(w, h), xp.minimum(w, h), theta), -1)


def align_to_angle(boxes: Array, angles: Array) -> Array:
    """Describe the same (..., 5) rectangles by the one of their four directions that is nearest to ``angles``."""
    xp = namespace(boxes)
    w, h, theta = boxes[..., 2], boxes[..., 3], boxes[..., 4]
    turns = xp.round((angles - theta) / QUARTER_TURN)
    odd = turns - 2 * xp.floor(turns / 2) > 0.5
    sides = xp.where(odd, h, w), xp.where(odd, w, h)
    return xp.stack((boxes[..., 0], boxes[..., 1], *sides, theta + turns * QUARTER_TURN), -1)


def symmetry_periods(classes: Array, symmetry: tuple[int, ...], like: Array) -> Array:
    """Return the (N,) turns after which the boxes of objects fit them again, given each class's order of symmetry."""
    periods = [math.tau / math.lcm(order or 1, 2) for order in symmetry]
    if not periods:
        return like[:, 0] * 0 + math.pi
    return constant(periods, like)[classes]


def fold_angles(boxes: Array, classes: Array, symmetry: tuple[int, ...]) -> Array:
    """Of the equal (N, 5) boxes of each symmetric object, return the one whose θ is nearest to 0."""
    if not any(symmetry):
        return boxes
    periods = symmetry_periods(classes, symmetry, boxes)
    theta = wrap(boxes[:, 4], periods)
    return namespace(boxes).concatenate((boxes[:, :4], theta[:, None]), 1)


def snap_heading(boxes: Array, directions: Array) -> Array:
    """Return the one of each box's four directions that is nearest to ``directions``, in [0, 2π)."""
    nearest = align_to_angle(boxes, directions)[..., 4]
    return wrap(nearest - math.pi, 2 * math.pi) + math.pi


def corner_offsets(w: Array, h: Array, theta: Array) -> tuple[Array, Array]:
    """Return x and y, each (4, ...), of the corners about the centre: clockwise on screen from (−w/2, −h/2)."""
    xp = namespace(theta)
    cos, sin = xp.cos(theta) / 2, xp.sin(theta) / 2
    x0, y0 = h * sin - w * cos, -w * sin - h * cos
    x1, y1 = h * sin + w * cos, w * sin - h * cos
    return xp.stack((x0, x1, -x0, -x1)), xp.stack((y0, y1, -y0, -y1))


def to_corners(boxes: np.ndarray, headings: np.ndarray | None = None) -> np.ndarray:
    """Return the (..., 4, 2) corners of (..., 5) boxes, clockwise on screen; with headings, the front edge is first."""
    if headings is not None:
        boxes = align_to_angle(boxes, headings + QUARTER_TURN)
    x, y = corner_offsets(boxes[..., 2], boxes[..., 3], boxes[..., 4])
    corners = np.stack((x + boxes[..., 0], y + boxes[..., 1]), -1)  # (4, ..., 2)
    return np.moveaxis(corners, 0, -2)


def from_corners(corners: np.ndarray) -> np.ndarray:
    """Fit the smallest rectangle round each (N, 4, 2) quadrilateral, in any corner order. Returns canonical (N, 5)."""
    points = np.asarray(corners, dtype=np.float64).reshape(-1, 4, 2)
    origin = points.mean(1)
    x, y = np.ascontiguousarray((points - origin[:, None]).transpose(2, 1, 0))
    best = np.zeros((5, len(points)))
    least_area = np.full(len(points), np.inf)
    for start, end in ((0, 1), (1, 2), (2, 3), (3, 0), (0, 2), (1, 3)):  # one side lies along an edge of the hull
        theta = np.arctan2(y[end] - y[start], x[end] - x[start])
        cos, sin = np.cos(theta), np.sin(theta)
        u, v = x * cos + y * sin, y * cos - x * sin
        u0, u1, v0, v1 = u.min(0), u.max(0), v.min(0), v.max(0)
        mid_u, mid_v = (u0 + u1) / 2, (v0 + v1) / 2
        cx, cy = mid_u * cos - mid_v * sin, mid_u * sin + mid_v * cos
        w, h = u1 - u0, v1 - v0
        # Two edges of a skewed quadrilateral often tie exactly. The thinner fit wins, whichever corner came first.
        tie_breaker = 1e-4 * np.minimum(w, h) / (w + h + 1e-300)
        area = w * h * (1 + tie_breaker)
        is_smaller = area < least_area * (1 - 1e-12)
        best = np.where(is_smaller, (cx, cy, w, h, theta), best)
        least_area = np.where(is_smaller, area, least_area)
    best[:2] += origin.T
    return canonical(best.T)


def clockwise(corners: np.ndarray) -> np.ndarray:
    """Return (..., 4, 2) corners clockwise on screen, with the same first edge."""
    first = corners[..., 2, :] - corners[..., 0, :]  # the diagonals
    second = corners[..., 3, :] - corners[..., 1, :]
    is_reversed = first[..., 0] * second[..., 1] < first[..., 1] * second[..., 0]
    return np.where(is_reversed[..., None, None], corners[..., [1, 0, 3, 2], :], corners)


def first_edge_heading(corners: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Return the heading of (N, 5) boxes whose front is the first edge of their (N, 4, 2) corners."""
    forward = corners[:, 0] + corners[:, 1] - corners[:, 2] - corners[:, 3]
    return snap_heading(boxes, np.arctan2(forward[:, 1], forward[:, 0]))


def envelopes(boxes: Array) -> Array:
    """Return the upright (..., 4) x0, y0, x1, y1 round each box."""
    xp = namespace(boxes)
    cx, cy, w, h, theta = (boxes[..., column] for column in range(5))
    cos, sin = abs(xp.cos(theta)) / 2, abs(xp.sin(theta)) / 2
    half_width = w * cos + h * sin
    half_height = w * sin + h * cos
    return xp.stack((cx - half_width, cy - half_height, cx + half_width, cy + half_height), -1)


def to_box_frame(x: Array, y: Array, boxes: Array) -> tuple[Array, Array]:
    """Express points in the frame of boxes: u along side w and v along side h, from the centre."""
    xp = namespace(boxes)
    cos, sin = xp.cos(boxes[..., 4]), xp.sin(boxes[..., 4])
    dx, dy = x - boxes[..., 0], y - boxes[..., 1]
    return dx * cos + dy * sin, dy * cos - dx * sin


def transform_angles(angles: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Return where directions point after the (2, 3) affine map, in [0, 2π)."""
    x, y = matrix[:, :2] @ np.stack((np.cos(angles), np.sin(angles)))
    return np.arctan2(y, x) % (2 * math.pi)


def transform_boxes(boxes: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Carry (N, 5) boxes through a (2, 3) map that shifts, turns, mirrors and scales both axes alike."""
    scale = math.sqrt(abs(matrix[0, 0] * matrix[1, 1] - matrix[0, 1] * matrix[1, 0]))
    centres = boxes[:, :2] @ matrix[:, :2].T + matrix[:, 2]
    theta = wrap(transform_angles(boxes[:, 4], matrix))
    return np.column_stack((centres, boxes[:, 2:4] * scale, theta))
