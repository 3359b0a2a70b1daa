"""Find the pairs of boxes that can overlap, without an all-pairs matrix."""

from collections.abc import Callable

import numpy as np

_DENSE = 1 << 16  # comparing this many pairs at once costs about as much as one more split
_CHUNK = 1 << 13  # pairs measured at a time: the temporaries stay in the processor's cache


def _meet(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (a[0] < b[2]) & (b[0] < a[2]) & (a[1] < b[3]) & (b[1] < a[3])


def overlapping_pairs(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return indices (i, j), in no order, of all pairs of upright (N, 4) and (M, 4) envelopes that overlap."""
    found = [(np.zeros(0, np.intp), np.zeros(0, np.intp))]
    work = [(np.arange(len(a)), np.ascontiguousarray(a.T), np.arange(len(b)), np.ascontiguousarray(b.T))]
    while work:
        i, left, j, right = work.pop()
        if len(i) * len(j) <= _DENSE or len(i) == 1:
            rows, columns = np.divmod(np.flatnonzero(_meet(left[:, :, None], right[:, None])), max(len(j), 1))
            found.append((i[rows], j[columns]))
            continue
        centres = left[:2] + left[2:]
        for half in np.array_split(np.argsort(centres[np.ptp(centres, axis=1).argmax()]), 2):
            part = left.take(half, 1)
            near = np.flatnonzero(_meet(np.concatenate((part[:2].min(1), part[2:].max(1))), right))
            work.append((i[half], part, j[near], right.take(near, 1)))
    return np.concatenate([i for i, _ in found]), np.concatenate([j for _, j in found])


def measure_pairs(
    measure: Callable[[np.ndarray, np.ndarray], np.ndarray], a: np.ndarray, b: np.ndarray, i: np.ndarray, j: np.ndarray
) -> np.ndarray:
    """Return ``measure(a[i], b[j])``, worked out in pieces so that memory stays small."""
    starts = range(0, max(len(i), 1), _CHUNK)
    return np.concatenate([measure(a.take(i[k : k + _CHUNK], 0), b.take(j[k : k + _CHUNK], 0)) for k in starts])
