"""Greedy non-maximum suppression on true IoU, with no time limit and no cap, and voting on the kept boxes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rstyolo.geometry.arrays import Array
from rstyolo.geometry.boxes import align_to_angle, envelopes
from rstyolo.geometry.iou import box_iou
from rstyolo.geometry.neighbours import measure_pairs, overlapping_pairs

VOTING_IOU = 0.55
SAME_OBJECT_IOU = 0.65
"""Boxes of different classes that overlap by more are one object. Equal squares on one centre have 0.71 or more."""

_FIRST_BLOCK, _LARGEST_BLOCK = 64, 1024
_APART = 1e7  # pixels between the envelopes of different images; none is that wide


@dataclass(frozen=True)
class Clusters:
    """What became of N candidates."""

    kept: np.ndarray  # (K,) indices of the survivors, best first
    owner: np.ndarray  # (N,) index of the best survivor that suppresses each candidate; a survivor owns itself
    overlap: np.ndarray  # (N,) overlap with the owner

    def voters(self, scores: np.ndarray) -> np.ndarray:
        """Return each candidate's (N,) weight in its owner's vote."""
        return np.where(self.overlap > VOTING_IOU, scores.astype(np.float64) ** 2 + 1e-30, 0)


def suppresses(overlap: Array, same_class: Array, threshold: float) -> Array:
    """Tell, pair by pair, whether the better of two boxes removes the other."""
    return (overlap > threshold) & (same_class | (overlap > SAME_OBJECT_IOU))


class _Pairs(NamedTuple):
    """Pairs of candidates in which the better one would suppress the worse, in order of the better one's score."""

    better: np.ndarray  # positions in the list of better candidates
    worse: np.ndarray  # positions in the list of worse candidates
    overlap: np.ndarray

    def select(self, rows: np.ndarray) -> "_Pairs":
        return _Pairs(self.better[rows], self.worse[rows], self.overlap[rows])


def _greedy_keep(pairs: _Pairs, count: int) -> np.ndarray:
    """Tell which of ``count`` candidates are kept, given the pairs among them. A suppressed box suppresses nothing."""
    keep = [True] * count
    for better, worse in zip(pairs.better.tolist(), pairs.worse.tolist(), strict=True):
        if keep[better]:
            keep[worse] = False
    return np.array(keep)


def nms(
    boxes: np.ndarray,
    scores: np.ndarray,
    threshold: float,
    classes: np.ndarray | None = None,
    measure: Callable[[np.ndarray, np.ndarray], np.ndarray] = box_iou,
    images: np.ndarray | None = None,
) -> Clusters:
    """Keep each (N, 5) box unless a kept box with a higher score overlaps it by more than ``threshold``.

    With ``classes``, a box of another class must also overlap it by more than SAME_OBJECT_IOU. ``images`` numbers
    each box's image, so that one call serves a batch.
    NMS runs on one block of the best remaining candidates at a time, and only the boxes that it keeps are compared
    with the rest, so the work follows the number of near neighbours. ``measure`` takes the better box first.
    """
    bounds = envelopes(boxes)
    if images is not None:
        bounds[:, ::2] += _APART * images[:, None]
    owner = np.arange(len(boxes))
    overlap = np.ones(len(boxes))

    def suppressing_pairs(better: np.ndarray, worse: np.ndarray) -> _Pairs:
        i, j = overlapping_pairs(bounds[better], bounds[worse])
        if better is worse:
            in_score_order = i < j
            i, j = i[in_score_order], j[in_score_order]
        overlaps = measure_pairs(measure, boxes, boxes, better[i], worse[j])
        same_class = True if classes is None else classes[better[i]] == classes[worse[j]]
        rows = np.flatnonzero(suppresses(overlaps, same_class, threshold))
        rows = rows[np.argsort(i[rows], kind="stable")]
        return _Pairs(i, j, overlaps).select(rows)

    def suppress(better: np.ndarray, worse: np.ndarray, pairs: _Pairs) -> np.ndarray:
        """Record the best box that suppresses each of ``worse``, and return those that none suppresses."""
        suppressed, first_pair = np.unique(pairs.worse, return_index=True)
        owner[worse[suppressed]] = better[pairs.better[first_pair]]
        overlap[worse[suppressed]] = pairs.overlap[first_pair]
        return np.delete(worse, suppressed)

    remaining = np.argsort(-scores, kind="stable")
    kept = [np.zeros(0, np.intp)]
    block_size = _FIRST_BLOCK
    while len(remaining):
        block, remaining = remaining[:block_size], remaining[block_size:]
        pairs = suppressing_pairs(block, block)
        is_kept = _greedy_keep(pairs, len(block))
        survivors = suppress(block, block, pairs.select(is_kept[pairs.better]))
        kept.append(survivors)
        if len(remaining):
            remaining = suppress(survivors, remaining, suppressing_pairs(survivors, remaining))
        block_size = min(4 * block_size, _LARGEST_BLOCK)
    return Clusters(np.concatenate(kept), owner, overlap)


def vote(rows: np.ndarray, clusters: Clusters, weights: np.ndarray) -> np.ndarray:
    """Return the weighted mean of each survivor's cluster, for (N, 5 or more) rows that start with a box.

    Each voter is first turned by the multiple of 90° that brings it nearest its owner: a plain mean would ruin squares.
    """
    aligned = align_to_angle(rows, rows[clusters.owner, 4])
    weighted = np.column_stack((aligned, rows[:, 5:])) * weights[:, None]
    # One bincount over the flattened table adds each row to its owner's, column by column.
    columns = rows.shape[1]
    owner_cells = clusters.owner[:, None] * columns + np.arange(columns)
    sums = np.bincount(owner_cells.ravel(), weighted.ravel(), weighted.size).reshape(weighted.shape)
    total_weights = np.bincount(clusters.owner, weights)
    return sums[clusters.kept] / total_weights[clusters.kept, None]
