"""Finds the labels that cannot be trained on as they stand. Works on many images at once, for speed."""

from collections.abc import Callable

import numpy as np

from rstyolo.data.problems import ProblemKind

_LEAST_WIDTH = 0.01  # pixels
_MIXER = np.random.default_rng(0).integers(1, 2**62, 10) * 2 + 1


def _turns(corners: np.ndarray) -> np.ndarray:
    """Return the (N, 4) cross products of the edges that meet at corners 1, 2, 3 and 0."""
    edges = np.roll(corners, -1, 1) - corners
    following = np.roll(edges, -1, 1)
    return edges[..., 0] * following[..., 1] - edges[..., 1] * following[..., 0]


def _repeats(corners: np.ndarray, classes: np.ndarray, images: np.ndarray) -> np.ndarray:
    """Return the rows that repeat an earlier label of their image, from whichever corner they start."""
    points = np.rint(corners * 1000).astype(np.int64)
    x, y = points[..., 0], points[..., 1]
    mixed = (x * _MIXER[0] + y * _MIXER[1]) ^ (x * y * _MIXER[2] >> 17)
    keys = mixed[:, 0] + mixed[:, 1] + mixed[:, 2] + mixed[:, 3] + classes * _MIXER[3] + images * _MIXER[4]
    ordered = np.sort(keys)
    first: dict[tuple, int] = {}
    suspects = np.flatnonzero(np.isin(keys, ordered[1:][ordered[1:] == ordered[:-1]]))
    exact = ((row, (images[row], classes[row], *sorted(map(tuple, points[row])))) for row in suspects.tolist())
    return np.array([row for row, key in exact if first.setdefault(key, row) != row], int)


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
    twisted = np.flatnonzero(((turns > 0).sum(1) == 2) & ((turns < 0).sum(1) == 2))  # corners listed as in a Z
    first_edge_crosses = turns[twisted, 0] * turns[twisted, 3] < 0
    corners[twisted] = corners[twisted[:, None], np.where(first_edge_crosses[:, None], (0, 2, 1, 3), (0, 1, 3, 2))]

    a, b, c, d = corners.swapaxes(0, 1)
    low, high = np.minimum(np.minimum(a, b), np.minimum(c, d)), np.maximum(np.maximum(a, b), np.maximum(c, d))
    flat = abs(turns) @ np.ones(4) <= 4 * _LEAST_WIDTH * np.hypot(*(high - low).T)
    outside = ((high <= 0) | (low >= sizes)).any(1) & ~flat
    repeats = _repeats(corners, classes * 2 + ignored, images)
    for kind, rows in (
        (ProblemKind.DEGENERATE, flat.nonzero()[0]),
        (ProblemKind.OUTSIDE, outside.nonzero()[0]),
        (ProblemKind.DUPLICATE, repeats),
    ):
        for row in rows:
            report(kind, row)
    ignored |= flat | outside
    keep = np.ones(len(corners), bool)
    keep[repeats] = False
    return keep
