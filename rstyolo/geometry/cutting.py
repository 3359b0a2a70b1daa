"""What is left of boxes in a window of the image."""

import numpy as np

from rstyolo.geometry.boxes import envelopes
from rstyolo.geometry.iou import band_crossings, edge_steps, intersection, outline_in_frame

LEAST_VISIBLE = 0.3
"""A box with a smaller share in view is too little to learn from."""


def _ends_inside(u: np.ndarray, v: np.ndarray, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return where, as (2, 4, N) t, each edge of an outline enters and leaves the boxes, and whether it does."""
    enter_u, leave_u = band_crossings(u, edge_steps(u), boxes[:, 2] / 2)
    enter_v, leave_v = band_crossings(v, edge_steps(v), boxes[:, 3] / 2)
    enter = np.maximum(np.maximum(enter_u, enter_v), 0)
    leave = np.minimum(np.minimum(leave_u, leave_v), 1)
    return np.stack((enter, leave)).clip(0, 1), enter <= leave


def _shared_extent(boxes: np.ndarray, windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the least and the greatest (2, N) u, v of what (N, 5) boxes share with windows, in the boxes' frames.

    That part's vertices are the ends of the box's edges inside the window, and of the window's inside the box.
    Where there is none, the result is infinite.
    """
    low = np.full((2, len(boxes)), np.inf)
    high = np.full((2, len(boxes)), -np.inf)
    for outline, other in ((boxes, windows), (windows, boxes)):
        ends, is_inside = _ends_inside(*outline_in_frame(outline, other), other)
        vertices = np.stack([axis + ends * edge_steps(axis) for axis in outline_in_frame(outline, boxes)])
        low = np.minimum(low, np.where(is_inside, vertices, np.inf).min((1, 2)))
        high = np.maximum(high, np.where(is_inside, vertices, -np.inf).max((1, 2)))
    return low, high


def visible_fit(boxes: np.ndarray, window: tuple[float, float, float, float]) -> tuple[np.ndarray, np.ndarray]:
    """Shrink (N, 5) boxes along their own axes to their part inside an x0, y0, x1, y1 window.

    Returns:
        The boxes, with θ unchanged even where w is no longer the long side, and the (N,) share of each area in view.
    """
    x0, y0, x1, y1 = window
    fitted = boxes.astype(np.float64)
    bounds = envelopes(fitted)
    is_outside = ((bounds[:, 2:] <= (x0, y0)) | (bounds[:, :2] >= (x1, y1))).any(1)
    sticks_out = ((bounds[:, :2] < (x0, y0)) | (bounds[:, 2:] > (x1, y1))).any(1)
    share = np.where(is_outside, 0.0, 1.0)
    cut = np.flatnonzero(sticks_out & ~is_outside)
    if not len(cut):
        return fitted, share

    whole = fitted[cut]
    window_box = np.array([(x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0, 0])
    windows = np.broadcast_to(window_box, whole.shape)
    share[cut] = intersection(whole, windows) / np.maximum(whole[:, 2] * whole[:, 3], 1e-12)
    low, high = _shared_extent(whole, windows)
    is_visible = np.isfinite(low[0]) & (share[cut] > 1e-9)
    share[cut[~is_visible]] = 0

    cut = cut[is_visible]
    low, high = low[:, is_visible], high[:, is_visible]
    u, v = (low + high) / 2
    cos, sin = np.cos(fitted[cut, 4]), np.sin(fitted[cut, 4])
    fitted[cut, :2] += np.column_stack((u * cos - v * sin, u * sin + v * cos))
    fitted[cut, 2:4] = (high - low).T
    return fitted, share


def clip_boxes(
    boxes: np.ndarray, window: tuple[float, float, float, float]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cut canonical (N, 5) labels to a window, for training.

    Returns:
        The indices of the boxes in view, their visible fits, and which of those to ignore: small remnants, and those
        that are wider than long, whose long side would teach an angle that is 90° off. A box too big for the window
        counts while it fills enough of it.
    """
    x0, y0, x1, y1 = window
    fitted, share = visible_fit(boxes, window)
    visible = np.flatnonzero(share > 0)
    fitted = fitted[visible]
    length, width = fitted[:, 2], fitted[:, 3]
    spans_window = length > 0.5 * min(x1 - x0, y1 - y0)
    is_remnant = (share[visible] < LEAST_VISIBLE) & ~spans_window
    is_wider_than_long = length < 0.95 * width
    return visible, fitted, is_remnant | is_wider_than_long
