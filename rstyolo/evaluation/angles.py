"""How far the angles, centres and headings of matched boxes are off."""

import math
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from rstyolo.evaluation.matching import GroundTruth, RankedDetections
from rstyolo.geometry.boxes import QUARTER_TURN, first_edge_heading, from_corners, wrap

NEAR_SQUARE = 1.2
"""A label whose long side is less than this many times its short side looks much the same after a quarter turn."""

_SQUARE = 1.001  # equal but for rounding: such a label has no long side, so either may match the detection's


@dataclass(frozen=True)
class Matches:
    """Arrays over detections that match a label at IoU 0.5, best first. Index it like an array to pick some."""

    image: np.ndarray  # index of the sample
    label: np.ndarray  # row in that sample's labels
    detection: np.ndarray  # row in that image's detections
    classes: np.ndarray
    conf: np.ndarray
    strength: np.ndarray  # NaN where the detections have none
    true_theta: np.ndarray
    near_square: np.ndarray
    angle_error: np.ndarray  # in [0, π/2]
    centre_error: np.ndarray  # in pixels
    heading_error: np.ndarray  # in [0, π]; NaN where the label or the detection has no front

    def __len__(self) -> int:
        return len(self.image)

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))


def measure(
    truth: GroundTruth, found: RankedDetections, labels: np.ndarray, detections: np.ndarray, headed: np.ndarray
) -> Matches:
    """Compare labels with the detections that match them. ``headed`` says which classes' labels show their front."""
    corners, classes, boxes = truth.corners[labels], truth.classes[labels], found.boxes[detections]
    true = from_corners(corners)
    turn = boxes[:, 4] - true[:, 4]
    heading_error = abs(wrap(found.heading[detections] - first_edge_heading(corners, true), 2 * math.pi))
    return Matches(
        image=truth.image[labels],
        label=truth.row[labels],
        detection=found.row[detections],
        classes=classes,
        conf=found.conf[detections],
        strength=found.strength[detections],
        true_theta=true[:, 4],
        near_square=true[:, 2] < NEAR_SQUARE * true[:, 3],
        angle_error=np.abs(np.where(true[:, 2] < _SQUARE * true[:, 3], wrap(turn, QUARTER_TURN), wrap(turn))),
        centre_error=np.hypot(*(boxes[:, :2] - true[:, :2]).T),
        heading_error=np.where(headed[classes], heading_error, np.nan),
    )


def mean(values: Any) -> float | None:
    """Return the mean, or None of nothing."""
    return float(np.mean(values)) if len(values) else None


def summarise(matches: Matches, angled: Matches) -> dict[str, Any]:
    """Return the error figures of all matches, and of ``angled``, those among them whose angle has a meaning."""
    errors, squares = angled.angle_error, angled.angle_error[angled.near_square]
    headings = angled.heading_error[~np.isnan(angled.heading_error)]
    median, p95 = np.percentile(errors, (50, 95)).tolist() if len(errors) else (None, None)
    return {
        "mae_theta": mean(errors),
        "rmse_theta": math.sqrt(np.mean(errors**2)) if len(errors) else None,
        "median_theta": median,
        "p95_theta": p95,
        "mae_theta_square": mean(abs(wrap(squares, QUARTER_TURN))),
        "centre_error": mean(matches.centre_error),
        "mae_heading": mean(headings),
        "heading_accuracy": mean(headings < QUARTER_TURN / 2),  # nearer the true front than the other three sides
        "matched": len(matches),
        "matched_angles": len(errors),
        "matched_squares": len(squares),
    }
