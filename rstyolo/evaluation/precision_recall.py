"""Precision, recall and average precision of one class."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class PrecisionRecall:
    """One class's detections, best first, without those that count neither way."""

    conf: np.ndarray
    hit: np.ndarray  # which are true positives
    instances: int  # labels to be found; at least one

    def envelope(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the recall at each hit, and the best precision at that recall or beyond."""
        ranks = np.flatnonzero(self.hit) + 1
        hits = np.arange(1, len(ranks) + 1)
        return hits / self.instances, np.maximum.accumulate((hits / ranks)[::-1])[::-1]

    def average_precision(self, method: str) -> float:
        """Return the area under the envelope or, for ``voc07``, its mean at recall 0, 0.1 … 1."""
        recall, precision = self.envelope()
        if method == "voc07":
            return float(np.append(precision, 0)[np.searchsorted(recall, np.arange(11) / 10)].mean())
        return float(precision.sum() / self.instances)

    def at(self, thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return precision, recall and F1 of the detections that score at least each threshold; 0 if there are none."""
        kept = np.searchsorted(-self.conf, -thresholds, side="right")
        hits = np.append(0, np.cumsum(self.hit))[kept]
        return hits / np.maximum(kept, 1), hits / self.instances, 2 * hits / (kept + self.instances)


def best_threshold(curves: list[PrecisionRecall]) -> float | None:
    """Return the score threshold at which the classes' mean F1 is highest; None if nothing was found."""
    thresholds = np.unique(np.concatenate([np.zeros(0), *(curve.conf[curve.hit] for curve in curves)]))
    if not len(thresholds):
        return None
    return float(thresholds[np.argmax(sum(curve.at(thresholds)[2] for curve in curves))])
