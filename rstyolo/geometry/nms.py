"""Greedy non-maximum suppression on true IoU, with no time limit and no cap, and voting on the kept boxes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rstyolo.geometry.arrays import Array
from rstyolo.geometry.boxes import align_to_angle, envelopes
from rstyolo.geometry.iou import box_iou
from rstyolo.geometry.neighbours import measure_pairs, overlapping_pairs

VOTING_IOU = 0.55
SAME_OBJECT_IOU = 0.65
"""Boxes of different classes that overlap by more are one object. Equal squares on one centre have 0.71 or more."""

_FIRST_BLOCK, _LARGEST_BLOCK = 64, 1024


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


def nms(
    boxes: np.ndarray,
    scores: np.ndarray,
    threshold: float,
    classes: np.ndarray | None = None,
    measure: Callable[[np.ndarray, np.ndarray], np.ndarray] = box_iou,
) -> Clusters:
    """Keep each (N, 5) box unless a kept box with a higher score overlaps it by more than ``threshold``.

    With ``classes``, a box of another class must also overlap it by more than SAME_OBJECT_IOU.
    The best remaining candidates are settled among themselves a block at a time, and only the survivors are compared
    with the rest, so the work follows the number of near neighbours. ``measure`` takes the better box first.
    """
    bounds = envelopes(boxes)
    owner, overlap = np.arange(len(boxes)), np.ones(len(boxes))
    waiting = np.argsort(-scores, kind="stable")

    def clashes(better: np.ndarray, worse: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        i, j = overlapping_pairs(bounds[better], bounds[worse])
        if better is worse:
            i, j = i[i < j], j[i < j]
        values = measure_pairs(measure, boxes, boxes, better[i], worse[j])
        same_class = True if classes is None else classes[better[i]] == classes[worse[j]]
        hits = np.flatnonzero(suppresses(values, same_class, threshold))
        hits = hits[np.argsort(i[hits], kind="stable")]
        return i[hits], j[hits], values[hits]

    def suppress(better: np.ndarray, worse: np.ndarray, i: np.ndarray, j: np.ndarray, values: np.ndarray) -> np.ndarray:
        lost, first = np.unique(j, return_index=True)
        owner[worse[lost]], overlap[worse[lost]] = better[i[first]], values[first]
        return np.delete(worse, lost)

    kept, size = [waiting[:0]], _FIRST_BLOCK
    while len(waiting):
        block, waiting = waiting[:size], waiting[size:]
        i, j, values = clashes(block, block)
        alive = [True] * len(block)
        for winner, loser in zip(i.tolist(), j.tolist(), strict=True):  # in order of the winner's score
            if alive[winner]:
                alive[loser] = False
        real = np.array(alive)[i]
        kept.append(suppress(block, block, i[real], j[real], values[real]))
        if len(waiting):
            waiting = suppress(kept[-1], waiting, *clashes(kept[-1], waiting))
        size = min(4 * size, _LARGEST_BLOCK)
    return Clusters(np.concatenate(kept), owner, overlap)


def vote(rows: np.ndarray, clusters: Clusters, weights: np.ndarray) -> np.ndarray:
    """Return the weighted mean of each survivor's cluster, for (N, 5 or more) rows that start with a box.

    Each voter is first turned by the multiple of 90° that brings it nearest its owner: a plain mean would ruin squares.
    """
    weighted = np.column_stack((align_to_angle(rows, rows[clusters.owner, 4]), rows[:, 5:])) * weights[:, None]
    cells = (clusters.owner[:, None] * rows.shape[1] + np.arange(rows.shape[1])).ravel()
    sums = np.bincount(cells, weighted.ravel(), weighted.size).reshape(weighted.shape)
    return sums[clusters.kept] / np.bincount(clusters.owner, weights)[clusters.kept, None]
