"""The training loss on rotated labels."""

from typing import NamedTuple

import torch
from torch import Tensor

from rstyolo.geometry.boxes import align_to_angle
from rstyolo.geometry.iou import box_iou
from rstyolo.models.head import Predictions
from rstyolo.nn.assigner import Assignment, assign
from rstyolo.nn.box_losses import box_errors, box_losses
from rstyolo.nn.gaussian import probiou
from rstyolo.nn.orientation import Orientation
from rstyolo.options.method import Method
from rstyolo.options.train import LossGains
from rstyolo.training.targets import Targets

SIDE_GAIN = 0.25
_NEAR_SQUARE = 1.5  # below this ratio of its sides, a label's longer side may be chance


class Positives(NamedTuple):
    """M anchors that should find an object, on the device."""

    boxes: Tensor  # predicted
    code: Tensor
    targets: Tensor
    objects: Tensor  # indices into the batch's objects
    weights: Tensor  # they sum to 1, or less where the network still finds almost nothing


def _sides_like(targets: Tensor, boxes: Tensor) -> Tensor:
    """Name the sides of near-square targets as the predictions do, so that each side is learnt as what it measures."""
    near_square = targets[:, 2:3] < _NEAR_SQUARE * targets[:, 3:4]
    return torch.where(near_square, align_to_angle(targets, boxes[:, 4].detach()), targets)


def _class_loss(logits: Tensor, assignment: Assignment, targets: Targets) -> Tensor:
    """Return the summed cross-entropy. Anchors in an ignored region count only if an object has them."""
    positive = (assignment.anchors, targets.classes[assignment.objects])
    wanted = torch.zeros_like(logits).index_put_(positive, assignment.quality, accumulate=True)
    counted = targets.counted.index_fill(0, assignment.anchors, 1)
    return torch.nn.functional.binary_cross_entropy_with_logits(logits, wanted, counted[:, None], reduction="sum")


class DetectionLoss:
    """Maps the head's predictions for a batch to the loss's terms by name, gains included. Their sum is the loss."""

    def __init__(self, method: Method, orientation: Orientation, gains: LossGains | None = None) -> None:
        self.orientation = orientation
        self.gains = gains or LossGains()
        self.box_loss, self.box_gain = box_losses(method.piou_k)[method.box_loss]
        self.iou = box_iou if method.assigner == "iou" else probiou

    def __call__(self, predictions: Predictions, targets: Targets) -> dict[str, Tensor]:
        boxes = predictions.boxes.flatten(0, 1)
        logits = predictions.logits.flatten(0, 1)
        code = predictions.code.flatten(0, 1)
        assignment = assign(boxes, logits, targets.boxes, targets.classes, targets.candidates, self.overlap)
        total_quality = assignment.quality.sum().clamp(min=1)
        positives = Positives(
            boxes=boxes[assignment.anchors],
            code=code[assignment.anchors],
            targets=targets.boxes[assignment.objects],
            objects=assignment.objects,
            weights=assignment.quality / total_quality,
        )

        compared = self.comparable(positives.boxes, positives.targets)
        errors = box_errors(compared, _sides_like(positives.targets, compared)).abs()
        distances = errors[:, :2].sum(1) + SIDE_GAIN * errors[:, 2:].sum(1)
        box_weights = positives.weights * (self.gains.box / LossGains.box)
        return {
            "box_loss": self.box_gain * self.box_loss(compared, positives.targets) @ box_weights,
            "cls_loss": self.gains.cls * _class_loss(logits, assignment, targets) / total_quality,
            "l1_loss": distances @ box_weights,
            "angle_loss": self.angle_loss(positives, targets),
        }

    def comparable(self, boxes: Tensor, targets: Tensor) -> Tensor:
        """Return what to compare with the labels: here the predictions themselves."""
        return boxes

    def overlap(self, boxes: Tensor, targets: Tensor) -> Tensor:
        """Return how well predictions fit labels, for the assignment."""
        return self.iou(self.comparable(boxes, targets), targets)

    def angle_loss(self, positives: Positives, targets: Targets) -> Tensor:
        """Return the loss on the angle branch."""
        headings = targets.headings[positives.objects]
        return self.orientation.loss(positives.code, positives.targets, headings) @ positives.weights
