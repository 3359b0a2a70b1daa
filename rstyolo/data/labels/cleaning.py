"""Finds the labels that cannot be trained on as they stand. Works on many images at once, for speed."""

from collections.abc import Callable

import numpy as np

from rstyolo.data.problems import ProblemKind

_LEAST_WIDTH = 0.01  # pixels
_HASH_FACTOR = 1_000_000_007


def _turns(corners: np.ndarray) -> np.ndarray:
    """Return the (N, 4) cross products of the edges that meet at corners 1, 2, 3 and 0."""
    edges = np.roll(corners, -1, 1) - corners
    following = np.roll(edges, -1, 1)
    return edges[..., 0] * following[..., 1] - edges[..., 1] * following[..., 0]


def _untwist(corners: np.ndarray, turns: np.ndarray) -> None:
    """Put corners that are listed as in a Z into order round their outline, in place."""
    twisted = ((turns > 0).sum(1) == 2) & ((turns < 0).sum(1) == 2)
    first_edge_crosses = turns[:, 0] * turns[:, 3] < 0
    for rows, order in ((twisted & first_edge_crosses, [0, 2, 1, 3]), (twisted & ~first_edge_crosses, [0, 1, 3, 2])):
        corners[rows] = corners[rows][:, order]


def _rows_that_share_a_centre(points: np.ndarray, images: np.ndarray) -> np.ndarray:
    """Return the rows of whole (N, 4, 2) points that may have a copy. Few do, so few are compared in full."""
    x, y = np.einsum("nij->jn", points)
    hashes = (x * _HASH_FACTOR + y) * _HASH_FACTOR + images
    _, group, counts = np.unique(hashes, return_inverse=True, return_counts=True)
    return np.flatnonzero(counts[group] > 1)


def _is_first_copy(corners: np.ndarray, classes: np.ndarray, ignored: np.ndarray, images: np.ndarray) -> np.ndarray:
    """Return which labels do not repeat an earlier one of their image, from whichever corner that starts."""
    points = np.rint(corners * 1000).astype(np.int64)
    rows = _rows_that_share_a_centre(points, images)
    sorted_points = np.sort(points[rows, :, 0] + 1j * points[rows, :, 1], axis=1)
    table = np.column_stack((images[rows], classes[rows], ignored[rows], sorted_points.real, sorted_points.imag))
    _, firsts = np.unique(table, axis=0, return_index=True)
    is_first = np.ones(len(corners), bool)
    is_first[rows] = False
    is_first[rows[firsts]] = True
    return is_first


def clean(
    corners: np.ndarray,
    classes: np.ndarray,
    ignored: np.ndarray,
    images: np.ndarray,
    sizes: np.ndarray,
    report: Callable[[ProblemKind, int], None],
) -> np.ndarray:
    """Untwist corners and flag useless boxes as ignored, in place, and return which labels to keep.

    Args:
        corners: (N, 4, 2), in pixels.
        classes: (N,) indices.
        ignored: (N,) flags.
        images: (N,) index of each label's image.
        sizes: (N, 2) width and height of that image.
        report: called with the kind of problem and the row, for each label that is flagged or dropped.
    """
    turns = _turns(corners)
    _untwist(corners, turns)
    by_corner = np.ascontiguousarray(corners.swapaxes(0, 1))  # NumPy reduces a short inner axis slowly
    low = by_corner.min(0)
    high = by_corner.max(0)
    diagonal = np.linalg.norm(high - low, axis=1)
    degenerate = abs(turns).mean(1) <= _LEAST_WIDTH * diagonal  # for a rectangle, each turn is its area
    outside = ((high <= 0) | (low >= sizes)).any(1) & ~degenerate
    keep = _is_first_copy(corners, classes, ignored, images)
    findings = {ProblemKind.DEGENERATE: degenerate, ProblemKind.OUTSIDE: outside, ProblemKind.DUPLICATE: ~keep}
    for kind, found in findings.items():
        for row in np.flatnonzero(found).tolist():
            report(kind, row)
    ignored |= degenerate | outside
    return keep
