"""Pair detections with labels, for all images at once.

The rule is that of DOTA's and Pascal VOC's scorers. Each detection claims the label of its class that it overlaps most.
If that overlap is not above the threshold, or a detection with a higher score has taken the label, it is a false
positive; if the label is difficult, the detection is ignored.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rstyolo.data.records import Dataset, Labels, Sample
from rstyolo.evaluation.symmetry import equivalent_corners
from rstyolo.geometry.boxes import canonical, envelopes, from_corners
from rstyolo.geometry.columns import Columns
from rstyolo.geometry.iou import polygon_iou
from rstyolo.geometry.neighbours import measure_pairs, overlapping_pairs
from rstyolo.structures.detections import Detections

THRESHOLDS = np.linspace(0.5, 0.95, 10)
_ROUNDING = 1e-9  # an overlap that equals a threshold is not above it, whichever way it rounds
_IGNORED_SHARE = 0.5  # ICDAR ignores a detection with more than this share of its area in an ignored region


def _image_and_row(counts: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """Return, for the rows of several images laid end to end, each one's image and its row in that image."""
    image = np.repeat(np.arange(len(counts)), np.array(counts, np.intp))
    first_of_image = np.searchsorted(image, image)
    return image, np.arange(len(image)) - first_of_image


@dataclass(frozen=True)
class GroundTruth(Columns):
    """The labels of all images."""

    image: np.ndarray  # index of the sample
    row: np.ndarray  # in that sample's labels
    corners: np.ndarray
    boxes: np.ndarray  # the smallest rectangle round those corners
    classes: np.ndarray
    ignored: np.ndarray

    @classmethod
    def gather(cls, samples: Sequence[Sample]) -> Self:
        labels = Labels.concatenate(sample.labels for sample in samples)
        image, row = _image_and_row([len(sample.labels) for sample in samples])
        return cls(
            image=image,
            row=row,
            corners=labels.corners,
            boxes=labels.boxes,
            classes=labels.classes,
            ignored=labels.ignored,
        )


def _column(detections: Sequence[Detections], name: str) -> np.ndarray:
    """Lay one column of several images' detections end to end, with NaN for those that lack it."""
    missing = np.full(max((len(found.conf) for found in detections), default=0), np.nan)
    parts = [np.zeros(0)]
    for found in detections:
        values = getattr(found, name)
        parts.append(missing[: len(found.conf)] if values is None else values)
    return np.concatenate(parts)


@dataclass(frozen=True)
class RankedDetections(Columns):
    """The detections of all images, best first. A value that a detection lacks is NaN."""

    image: np.ndarray  # index of the sample
    row: np.ndarray  # in that image's detections
    boxes: np.ndarray
    classes: np.ndarray
    conf: np.ndarray
    heading: np.ndarray
    heading_conf: np.ndarray
    theta_error: np.ndarray
    strength: np.ndarray

    @classmethod
    def gather(cls, samples: Sequence[Sample], detections: Sequence[Detections]) -> Self:
        """Rank each sample's detections together, without those outside its area of interest."""
        image, row = _image_and_row([len(found) for found in detections])
        unranked = cls(
            image=image,
            row=row,
            boxes=canonical(np.concatenate([np.zeros((0, 5)), *(found.xywhr for found in detections)])),
            classes=_column(detections, "cls").astype(np.int64),
            conf=_column(detections, "conf"),
            heading=_column(detections, "heading"),
            heading_conf=_column(detections, "heading_conf"),
            theta_error=_column(detections, "theta_error"),
            strength=_column(detections, "strength"),
        )
        in_area = [sample.in_area(found.xywhr[:, :2]) for sample, found in zip(samples, detections, strict=True)]
        rows = np.flatnonzero(np.concatenate([np.zeros(0, bool), *in_area]))
        return unranked[rows[np.argsort(-unranked.conf[rows], kind="stable")]]


@dataclass(frozen=True)
class MatchingRules:
    """What a dataset says about matching."""

    symmetry: np.ndarray  # (classes,) each class's order of symmetry; 1 where it has none
    protocol: str  # "voc" or "icdar"

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        return cls(np.array([dataset.symmetry.get(name, 1) for name in dataset.names], int), dataset.protocol)


@dataclass(frozen=True)
class Outcomes:
    """What each detection is at one IoU threshold. It is exactly one of these, or else ignored."""

    true_positive: np.ndarray
    false_positive: np.ndarray


@dataclass(frozen=True)
class BestOverlaps:
    """For each ranked detection, the label that it overlaps most."""

    label: np.ndarray  # row in the ground truth, or −1
    iou: np.ndarray
    centre: np.ndarray  # of that label; for a symmetric class, of its equivalent outline that overlaps most
    difficult: np.ndarray  # whether that label is
    in_ignored_region: np.ndarray  # by ICDAR's protocol

    def outcomes(self, threshold: float) -> Outcomes:
        """Judge the detections at an IoU threshold."""
        overlapping = self.iou > threshold + _ROUNDING
        counted = ~(self.in_ignored_region | (overlapping & self.difficult))
        claimants = np.flatnonzero(overlapping & counted)
        labels = self.label[claimants]
        first_claimant = np.full(labels.max(initial=0) + 1, len(self.iou))
        np.minimum.at(first_claimant, labels, claimants)
        true_positive = np.zeros(len(self.iou), bool)
        true_positive[claimants] = first_claimant[labels] == claimants
        return Outcomes(true_positive, counted & ~true_positive)


def _with_equivalents(truth: GroundTruth, symmetry: np.ndarray) -> tuple[GroundTruth, np.ndarray]:
    """Add the equivalent outlines of symmetric labels. Also returns the row of ``truth`` that each outline labels."""
    orders = symmetry[truth.classes]
    labels, corners = [np.arange(len(truth))], [truth.corners]
    for order in np.unique(orders[orders > 1]).tolist():
        rows = np.flatnonzero(orders == order)
        equivalents = equivalent_corners(truth.corners[rows], order)
        labels.append(np.repeat(rows, equivalents.shape[1]))
        corners.append(equivalents.reshape(-1, 4, 2))
    label = np.concatenate(labels)
    outlines = np.concatenate(corners)
    boxes = np.concatenate((truth.boxes, from_corners(outlines[len(truth) :])))
    return replace(truth[label], corners=outlines, boxes=boxes), label


def _overlaps(truth: GroundTruth, found: RankedDetections, by_class: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the label, detection and IoU of the pairs in one image, and one class if asked, whose envelopes meet."""
    if not len(truth) or not len(found):
        return np.zeros(0, np.intp), np.zeros(0, np.intp), np.zeros(0)
    x, y = truth.corners.transpose(2, 1, 0)
    label_bounds = np.column_stack((x.min(0), y.min(0), x.max(0), y.max(0)))
    low, high = label_bounds.min(), label_bounds.max()
    detection_bounds = envelopes(found.boxes).clip(low, high)
    # Each image and class gets a strip of the plane to itself, so that one search serves them all.
    class_count = 1 + max(truth.classes.max(), found.classes.max())
    for bounds, rows in ((label_bounds, truth), (detection_bounds, found)):
        strip = rows.image * class_count + rows.classes if by_class else rows.image
        bounds[:, ::2] += strip[:, None] * (high - low + 1)
    label, detection = overlapping_pairs(label_bounds, detection_bounds)
    return label, detection, measure_pairs(polygon_iou, truth.corners, found.boxes, label, detection)


def _share_inside(polygons: np.ndarray, boxes: np.ndarray, iou: np.ndarray) -> np.ndarray:
    """Return the share of each box's area that lies in its polygon, given their IoU."""
    first, second = polygons[:, 2] - polygons[:, 0], polygons[:, 3] - polygons[:, 1]  # the diagonals
    polygon_area = abs(first[:, 0] * second[:, 1] - first[:, 1] * second[:, 0]) / 2
    box_area = boxes[:, 2] * boxes[:, 3]
    shared_area = iou * (polygon_area + box_area) / (1 + iou)
    return shared_area / np.maximum(box_area, _ROUNDING)


def best_overlaps(
    truth: GroundTruth, found: RankedDetections, rules: MatchingRules, by_class: bool = True
) -> BestOverlaps:
    """Find the label that each detection overlaps most; of equal overlaps, the first."""
    outlines, label_of_outline = _with_equivalents(truth, rules.symmetry)
    outline, detection, iou = _overlaps(outlines, found, by_class)

    best_iou = np.zeros(len(found))
    np.fmax.at(best_iou, detection, iou)
    is_best = iou == best_iou[detection]
    best_outline = np.full(len(found), len(outlines))
    np.minimum.at(best_outline, detection[is_best], outline[is_best])
    claims = best_outline < len(outlines)
    claimed = best_outline[claims]

    best = BestOverlaps(
        label=np.full(len(found), -1),
        iou=best_iou,
        centre=np.zeros((len(found), 2)),
        difficult=np.zeros(len(found), bool),
        in_ignored_region=np.zeros(len(found), bool),
    )
    best.label[claims] = label_of_outline[claimed]
    best.centre[claims] = outlines.boxes[claimed, :2]
    best.difficult[claims] = outlines.ignored[claimed]
    if rules.protocol == "icdar":
        share = _share_inside(outlines.corners[outline], found.boxes[detection], iou)
        inside = outlines.ignored[outline] & (share > _IGNORED_SHARE + _ROUNDING)
        best.in_ignored_region[detection[inside]] = True
    return best


def confusion_matrix(truth: GroundTruth, found: RankedDetections, rules: MatchingRules) -> np.ndarray:
    """Count (predicted, true) classes of matches at IoU 0.5, whatever their class. The last index is background."""
    best = best_overlaps(truth, found, rules, by_class=False)
    outcomes = best.outcomes(THRESHOLDS[0])
    matched = best.label[outcomes.true_positive]
    missed = ~truth.ignored
    missed[matched] = False
    background = len(rules.symmetry)
    counts = np.zeros((background + 1, background + 1), np.int64)
    np.add.at(counts, (found.classes[outcomes.true_positive], truth.classes[matched]), 1)
    np.add.at(counts[:, background], found.classes[outcomes.false_positive], 1)
    np.add.at(counts[background], truth.classes[missed], 1)
    return counts
