"""Pair detections with labels, for all images at once.

The rule is that of DOTA's and Pascal VOC's scorers. Each detection claims the label of its class that it overlaps most.
If that overlap is not above the threshold, or a detection with a higher score has taken the label, it is a false
positive; if the label is difficult, it counts neither way.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from rstyolo.data.records import Sample
from rstyolo.geometry.boxes import canonical, envelopes
from rstyolo.geometry.iou import polygon_iou
from rstyolo.geometry.neighbours import measure_pairs, overlapping_pairs
from rstyolo.structures.detections import Detections

THRESHOLDS = np.linspace(0.5, 0.95, 10)
_ROUNDING = 1e-9  # an IoU that equals a threshold is not above it, whichever way it rounds


def _places(counts: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """Return, for the rows of several images laid end to end, each one's image and its row in that image."""
    image = np.repeat(np.arange(len(counts)), np.array(counts, np.intp))
    return image, np.arange(len(image)) - np.searchsorted(image, image)


@dataclass(frozen=True)
class GroundTruth:
    """The labels of all images."""

    image: np.ndarray
    row: np.ndarray
    corners: np.ndarray
    classes: np.ndarray
    ignored: np.ndarray

    @classmethod
    def gather(cls, samples: Sequence[Sample]) -> Self:
        labels = [sample.labels for sample in samples]
        return cls(
            *_places([len(each) for each in labels]),
            np.concatenate([np.zeros((0, 4, 2)), *(each.corners for each in labels)]),
            np.concatenate([np.zeros(0, np.int64), *(each.classes for each in labels)]),
            np.concatenate([np.zeros(0, bool), *(each.ignored for each in labels)]),
        )


@dataclass(frozen=True)
class RankedDetections:
    """The detections of all images, best first. A value that a detection lacks is NaN."""

    image: np.ndarray
    row: np.ndarray
    boxes: np.ndarray
    classes: np.ndarray
    conf: np.ndarray
    heading: np.ndarray
    strength: np.ndarray

    @classmethod
    def gather(cls, detections: Sequence[Detections]) -> Self:
        def column(name: str) -> np.ndarray:
            parts = [(getattr(each, name), len(each)) for each in detections]
            return np.concatenate([np.zeros(0), *(np.full(n, np.nan) if part is None else part for part, n in parts)])

        boxes = canonical(np.concatenate([np.zeros((0, 5)), *(each.xywhr for each in detections)]))
        conf = column("conf")
        order = np.argsort(-conf, kind="stable")
        places = _places([len(each) for each in detections])
        columns = *places, boxes, column("cls").astype(np.int64), conf, column("heading"), column("strength")
        return cls(*(values.take(order, 0) for values in columns))


def _candidate_pairs(truth: GroundTruth, found: RankedDetections, by_class: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the (label, detection) pairs of one image, and one class if asked, whose envelopes meet."""
    x, y = truth.corners.transpose(2, 1, 0)
    labels = np.column_stack((x.min(0), y.min(0), x.max(0), y.max(0)))
    low, high = labels.min(), labels.max()
    detections = envelopes(found.boxes).clip(low, high)
    # Each image and class gets a strip of the plane to itself, so that one search serves them all.
    strips = 1 + max(truth.classes.max(), found.classes.max())
    for bounds, rows in ((labels, truth), (detections, found)):
        bounds[:, ::2] += ((rows.image * strips + by_class * rows.classes) * (high - low + 1))[:, None]
    return overlapping_pairs(labels, detections)


def claims(truth: GroundTruth, found: RankedDetections, by_class: bool = True) -> tuple[np.ndarray, np.ndarray]:
    """Return the label that each detection overlaps most, or −1, and their IoU."""
    label, iou = np.full(len(found.conf), -1), np.zeros(len(found.conf))
    if len(truth.classes) and len(found.conf):
        i, j = _candidate_pairs(truth, found, by_class)
        overlaps = measure_pairs(polygon_iou, truth.corners, found.boxes, i, j)
        np.fmax.at(iou, j, overlaps)
        best = overlaps == iou[j]
        label[j[best]] = len(truth.classes)
        np.minimum.at(label, j[best], i[best])  # of equal overlaps, the first label's
    return label, iou


def outcomes(truth: GroundTruth, label: np.ndarray, iou: np.ndarray, threshold: float) -> tuple[np.ndarray, np.ndarray]:
    """Return which detections are true positives at an IoU threshold, and which count neither way."""
    near = np.flatnonzero(iou > threshold + _ROUNDING)
    hit, excused = np.zeros(len(iou), bool), np.zeros(len(iou), bool)
    excused[near] = truth.ignored[label[near]]
    first = np.full(len(truth.ignored), len(iou))
    np.minimum.at(first, label[near], near)
    hit[near] = first[label[near]] == near
    return hit & ~excused, excused


def confusion(samples: Sequence[Sample], detections: Sequence[Detections], classes: int) -> np.ndarray:
    """Count (predicted, true) classes of matches at IoU 0.5, whatever their class. The last index is background."""
    truth, found = GroundTruth.gather(samples), RankedDetections.gather(detections)
    label, iou = claims(truth, found, by_class=False)
    hit, excused = outcomes(truth, label, iou, THRESHOLDS[0])
    missed = ~truth.ignored
    missed[label[hit]] = False
    counts = np.zeros((classes + 1, classes + 1), np.int64)
    np.add.at(counts, (found.classes[hit], truth.classes[label[hit]]), 1)
    np.add.at(counts[:, classes], found.classes[~hit & ~excused], 1)
    np.add.at(counts[classes], truth.classes[missed], 1)
    return counts
