"""Find the pairs of boxes that can overlap, without an all-pairs matrix."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

_DENSE = 1 << 16  # comparing this many pairs at once costs about as much as one more split
_CHUNK = 1 << 13  # pairs measured at a time: the temporaries stay in the CPU's cache


class _Envelopes(NamedTuple):
    """Some of the envelopes, with their places in the whole list."""

    indices: np.ndarray  # (N,)
    bounds: np.ndarray  # (4, N) x0, y0, x1, y1

    def take(self, positions: np.ndarray) -> "_Envelopes":
        return _Envelopes(self.indices[positions], self.bounds.take(positions, 1))


def _indexed(bounds: np.ndarray) -> _Envelopes:
    return _Envelopes(np.arange(len(bounds)), np.ascontiguousarray(bounds.T))


def _intersect(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (a[0] < b[2]) & (b[0] < a[2]) & (a[1] < b[3]) & (b[1] < a[3])


def _halves(envelopes: _Envelopes) -> list[_Envelopes]:
    """Split at the median centre, along the axis on which the centres spread most."""
    doubled_centres = envelopes.bounds[:2] + envelopes.bounds[2:]
    axis = np.ptp(doubled_centres, axis=1).argmax()
    order = np.argsort(doubled_centres[axis])
    return [envelopes.take(half) for half in np.array_split(order, 2)]


def overlapping_pairs(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return indices (i, j), in no order, of all pairs of upright (N, 4) and (M, 4) envelopes that overlap.

    As in a k-d tree, ``a`` is halved until few enough of ``b`` lie near each part to compare all pairs.
    """
    i, j = [], []
    stack = [(_indexed(a), _indexed(b))]
    while stack:
        part, near = stack.pop()
        count, near_count = len(part.indices), len(near.indices)
        if count * near_count <= _DENSE or count == 1:
            overlaps = _intersect(part.bounds[:, :, None], near.bounds[:, None])
            rows, columns = np.divmod(np.flatnonzero(overlaps), max(near_count, 1))
            i.append(part.indices[rows])
            j.append(near.indices[columns])
            continue
        for half in _halves(part):
            extent = np.concatenate((half.bounds[:2].min(1), half.bounds[2:].max(1)))
            still_near = np.flatnonzero(_intersect(extent, near.bounds))
            stack.append((half, near.take(still_near)))
    return np.concatenate(i), np.concatenate(j)


def measure_pairs(
    measure: Callable[[np.ndarray, np.ndarray], np.ndarray], a: np.ndarray, b: np.ndarray, i: np.ndarray, j: np.ndarray
) -> np.ndarray:
    """Return ``measure(a[i], b[j])``, worked out in pieces so that memory stays small."""
    values = [np.zeros(0)]
    for start in range(0, len(i), _CHUNK):
        chunk = slice(start, start + _CHUNK)
        values.append(measure(a.take(i[chunk], 0), b.take(j[chunk], 0)))
    return np.concatenate(values)
