"""Precision, recall and average precision, and the score thresholds that they suggest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

_ROUNDING = 1e-12


class OperatingPoints(NamedTuple):
    """The figures at each of some score thresholds."""

    precision: np.ndarray  # 0 where nothing is kept
    recall: np.ndarray
    f1: np.ndarray


@dataclass(frozen=True)
class PrecisionRecall:
    """One class's detections, best first, without the ignored ones."""

    conf: np.ndarray
    true_positive: np.ndarray
    instances: int  # labels to be found; at least one

    def envelope(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the recall at each true positive, and the best precision at that recall or beyond."""
        kept = np.flatnonzero(self.true_positive) + 1
        true_positives = np.arange(1, len(kept) + 1)
        precision = true_positives / kept
        return true_positives / self.instances, np.maximum.accumulate(precision[::-1])[::-1]

    def average_precision(self, method: str) -> float:
        """Return the area under the envelope or, for ``voc07``, its mean at recall 0, 0.1 … 1."""
        recall, precision = self.envelope()
        if method == "voc07":
            steps = np.searchsorted(recall, np.arange(11) / 10)
            return float(np.append(precision, 0)[steps].mean())
        return float(precision.sum() / self.instances)

    def at(self, thresholds: np.ndarray | float) -> OperatingPoints:
        """Return the figures of the detections that score at least each threshold."""
        kept = np.searchsorted(-self.conf, np.negative(thresholds), side="right")
        true_positives = np.append(0, np.cumsum(self.true_positive))[kept]
        return OperatingPoints(
            precision=true_positives / np.maximum(kept, 1),
            recall=true_positives / self.instances,
            f1=2 * true_positives / (kept + self.instances),
        )


def mean_at(curves: Sequence[PrecisionRecall], thresholds: np.ndarray | float) -> OperatingPoints:
    """Return the mean over one or more classes of their figures at each threshold."""
    return OperatingPoints(*np.mean([curve.at(thresholds) for curve in curves], axis=0))


def _candidate_thresholds(curves: Sequence[PrecisionRecall]) -> np.ndarray:
    """Return the scores of the true positives, lowest first. Any other threshold only adds false positives."""
    return np.unique(np.concatenate([np.zeros(0), *(curve.conf[curve.true_positive] for curve in curves)]))


def best_threshold(curves: Sequence[PrecisionRecall]) -> float | None:
    """Return the score threshold at which the classes' mean F1 is highest; None if nothing was found."""
    thresholds = _candidate_thresholds(curves)
    if not len(thresholds):
        return None
    return float(thresholds[mean_at(curves, thresholds).f1.argmax()])


def threshold_for_precision(curves: Sequence[PrecisionRecall], wanted: float) -> float | None:
    """Return the score threshold with the highest recall at which the classes' mean precision reaches ``wanted``.

    It is a short decimal that keeps the same detections, so that it can be typed. None if no threshold reaches it.
    """
    thresholds = _candidate_thresholds(curves)
    if not len(thresholds):
        return None
    reaching = thresholds[mean_at(curves, thresholds).precision >= wanted - _ROUNDING]
    if not len(reaching):
        return None
    lowest_kept = float(reaching[0])
    highest_dropped = max(curve.conf[curve.conf < lowest_kept].max(initial=0) for curve in curves)
    for digits in range(2, 10):
        rounded = math.floor(round(lowest_kept * 10**digits, 6)) / 10**digits
        if highest_dropped < rounded <= lowest_kept:
            return rounded
    return lowest_kept
