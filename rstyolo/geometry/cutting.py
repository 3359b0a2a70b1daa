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
    ends = np.stack((np.maximum(np.maximum(enter_u, enter_v), 0), np.minimum(np.minimum(leave_u, leave_v), 1)))
    return ends.clip(0, 1), ends[0] <= ends[1]


def visible_fit(boxes: np.ndarray, window: tuple[float, float, float, float]) -> tuple[np.ndarray, np.ndarray]:
    """Shrink (N, 5) boxes along their own axes to their part inside an x0, y0, x1, y1 window.

    Returns:
        The boxes, with θ unchanged even where w is no longer the long side, and the (N,) share of each area in view.
    """
    x0, y0, x1, y1 = window
    fitted, share = boxes.astype(np.float64), np.ones(len(boxes))
    bounds = envelopes(fitted)
    share[((bounds[:, 2:] <= (x0, y0)) | (bounds[:, :2] >= (x1, y1))).any(1)] = 0
    cut = np.flatnonzero(((bounds[:, :2] < (x0, y0)) | (bounds[:, 2:] > (x1, y1))).any(1) & (share > 0))
    if not len(cut):
        return fitted, share
    whole = fitted[cut]
    frame = np.broadcast_to(np.array([(x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0, 0]), whole.shape)
    share[cut] = intersection(whole, frame) / np.maximum(whole[:, 2] * whole[:, 3], 1e-12)
    # The visible part's vertices are the ends of the box's edges inside the window, and of the window's inside the box.
    low, high = np.full((2, len(cut)), np.inf), np.full((2, len(cut)), -np.inf)
    for outline, other in ((whole, frame), (frame, whole)):
        ends, present = _ends_inside(*outline_in_frame(outline, other), other)
        points = np.stack([axis + ends * edge_steps(axis) for axis in outline_in_frame(outline, whole)])
        low = np.minimum(low, np.where(present, points, np.inf).min((1, 2)))
        high = np.maximum(high, np.where(present, points, -np.inf).max((1, 2)))
    seen = np.isfinite(low[0]) & (share[cut] > 1e-9)
    share[cut[~seen]] = 0
    cut, low, high = cut[seen], low[:, seen], high[:, seen]
    (u, v), cos, sin = (low + high) / 2, np.cos(fitted[cut, 4]), np.sin(fitted[cut, 4])
    fitted[cut, :2] += np.column_stack((u * cos - v * sin, u * sin + v * cos))
    fitted[cut, 2:4] = (high - low).T
    return fitted, share


def clip_boxes(
    boxes: np.ndarray, window: tuple[float, float, float, float]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cut canonical (N, 5) labels to a window, for training.

    Returns:
        The indices of the boxes in view, their visible fits, and which of those to ignore: scraps, and stubs that are
        wider than long, whose long side would teach an angle that is 90° off. A box too big for the window counts
        while it fills enough of it.
    """
    fitted, share = visible_fit(boxes, window)
    seen = np.flatnonzero(share > 0)
    fitted = fitted[seen]
    spans_window = fitted[:, 2] > 0.5 * min(window[2] - window[0], window[3] - window[1])
    return seen, fitted, ((share[seen] < LEAST_VISIBLE) & ~spans_window) | (fitted[:, 2] < 0.95 * fitted[:, 3])
