"""How far the angles, centres and headings of matched boxes are off."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from rstyolo.data.records import Dataset
from rstyolo.evaluation.matching import BestOverlaps, GroundTruth, MatchingRules, RankedDetections
from rstyolo.evaluation.symmetry import angle_period
from rstyolo.geometry.boxes import QUARTER_TURN, first_edge_heading, wrap
from rstyolo.geometry.columns import Columns

NEAR_SQUARE = 1.2
"""A label whose long side is less than this many times its short side looks much the same after a quarter turn."""

_SQUARE = 1.001  # equal but for rounding: such a label has no long side, so either may match the detection's


@dataclass(frozen=True)
class Matches(Columns):
    """The detections that match a label at IoU 0.5, best first. A value that a detection lacks is NaN."""

    image: np.ndarray  # index of the sample
    label: np.ndarray  # row in that sample's labels
    detection: np.ndarray  # row in that image's detections
    classes: np.ndarray
    conf: np.ndarray
    iou: np.ndarray
    strength: np.ndarray
    theta_error: np.ndarray  # the error that the model expected
    heading_conf: np.ndarray
    true_theta: np.ndarray
    near_square: np.ndarray
    angle_error: np.ndarray  # in [0, π/2], modulo the class's symmetry
    centre_error: np.ndarray  # in pixels
    heading_error: np.ndarray  # in [0, π], modulo the symmetry; NaN where the label or the detection has no front
    right_front: np.ndarray  # whether the heading is nearer a true front than the box's other sides are

    @property
    def swapped(self) -> np.ndarray:
        """Which are near-square labels whose long side the detection takes for the short one."""
        return self.near_square & (self.angle_error > QUARTER_TURN / 2)

    @property
    def folded_error(self) -> np.ndarray:
        """The angle errors, with those of near-square labels taken modulo π/2."""
        return np.where(self.swapped, QUARTER_TURN - self.angle_error, self.angle_error)


def measure_matches(
    dataset: Dataset, truth: GroundTruth, found: RankedDetections, best: BestOverlaps, rows: np.ndarray
) -> Matches:
    """Compare the detections at ``rows`` with the labels that they overlap most."""
    labels, found = truth[best.label[rows]], found[rows]
    length, width, true_theta = labels.boxes[:, 2:].T
    order = MatchingRules.of(dataset).symmetry[labels.classes]

    box_order = np.where(length < _SQUARE * width, 4, 2)
    angle_error = abs(wrap(found.boxes[:, 4] - true_theta, angle_period(order, box_order)))

    has_front = np.array([name in dataset.headings for name in dataset.names], bool)[labels.classes]
    true_heading = np.where(has_front, first_edge_heading(labels.corners, labels.boxes), np.nan)
    heading_error = abs(wrap(found.heading - true_heading, angle_period(order, 1)))

    offset = found.boxes[:, :2] - best.centre[rows]
    return Matches(
        image=labels.image,
        label=labels.row,
        detection=found.row,
        classes=labels.classes,
        conf=found.conf,
        iou=best.iou[rows],
        strength=found.strength,
        theta_error=found.theta_error,
        heading_conf=found.heading_conf,
        true_theta=true_theta,
        near_square=length < NEAR_SQUARE * width,
        angle_error=angle_error,
        centre_error=np.linalg.norm(offset, axis=1),
        heading_error=heading_error,
        right_front=heading_error < angle_period(order, 4) / 2,
    )


def mean(values: Any) -> float | None:
    """Return the mean, or None of nothing."""
    return float(np.mean(values)) if len(values) else None


def _percentile(values: np.ndarray, percent: float) -> float | None:
    return float(np.percentile(values, percent)) if len(values) else None


def error_figures(matches: Matches, oriented: Matches) -> dict[str, Any]:
    """Return the error figures of all matches, and of ``oriented``, those among them whose angle has a meaning."""
    errors = oriented.angle_error
    square_errors = oriented.folded_error[oriented.near_square]
    has_heading = ~np.isnan(oriented.heading_error)
    return {
        "mae_theta": mean(errors),
        "rmse_theta": math.sqrt(np.mean(errors**2)) if len(errors) else None,
        "median_theta": _percentile(errors, 50),
        "p95_theta": _percentile(errors, 95),
        "mae_theta_folded": mean(oriented.folded_error),
        "mae_theta_square": mean(square_errors),
        "centre_error": mean(matches.centre_error),
        "p95_centre_error": _percentile(matches.centre_error, 95),
        "mae_heading": mean(oriented.heading_error[has_heading]),
        "heading_accuracy": mean(oriented.right_front[has_heading]),
        "matched": len(matches),
        "matched_angles": len(errors),
        "matched_squares": len(square_errors),
        "swapped_squares": int(oriented.swapped.sum()),
    }
