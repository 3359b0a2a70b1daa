"""The training loss on rotated labels."""

from typing import NamedTuple

import torch
from torch import Tensor

from rstyolo.geometry.boxes import align_to_angle, canonical
from rstyolo.geometry.iou import box_iou
from rstyolo.models.head import Predictions
from rstyolo.nn.assigner import anchors_inside, assign
from rstyolo.nn.box_losses import box_errors, box_losses
from rstyolo.nn.gaussian import probiou
from rstyolo.nn.orientation import Orientation
from rstyolo.options.method import Method
from rstyolo.training.batches import Batch

TERMS = ("box_loss", "cls_loss", "l1_loss", "angle_loss")
CLASS_GAIN, ANGLE_GAIN, SIDE_GAIN = 0.5, 1.0, 0.25
_NEAR_SQUARE = 1.5  # below this ratio of its sides, a label's longer side may be chance
_LEAST_SIDE = 0.5  # pixels; the logarithm of a thinner label's side would swamp the loss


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


class DetectionLoss:
    """Maps the head's predictions for a batch to the four TERMS, gains included."""

    def __init__(self, method: Method, orientation: Orientation) -> None:
        self.orientation = orientation
        self.box_loss, self.box_gain = box_losses(method.piou_k)[method.box_loss]
        self.iou = box_iou if method.assigner == "iou" else probiou

    def __call__(self, found: Predictions, batch: Batch) -> Tensor:
        def sent(x: Tensor) -> Tensor:
            return x.to(found.boxes.device, non_blocking=found.boxes.is_cuda)

        boxes, logits, code = found.boxes.flatten(0, 1), found.logits.flatten(0, 1), found.code.flatten(0, 1)
        objects, anchors = anchors_inside(batch.boxes, batch.owners, found.levels)
        ignored = batch.ignored[objects]
        targets, classes = sent(self.targets(batch.boxes)), sent(batch.classes)
        matches = assign(boxes, logits, targets, classes, (objects[~ignored], anchors[~ignored]), self.overlap)

        wanted = torch.zeros_like(logits).index_put_(
            (matches.anchors, classes[matches.objects]), matches.quality, accumulate=True
        )
        counted = torch.ones(len(logits)).index_fill_(0, anchors[ignored], 0)
        counted = sent(counted).index_fill_(0, matches.anchors, 1)[:, None]
        total = matches.quality.sum().clamp(min=1)
        entropy = torch.nn.functional.binary_cross_entropy_with_logits(logits, wanted, counted, reduction="sum")

        chosen = boxes[matches.anchors], code[matches.anchors], targets[matches.objects], matches.objects
        positives = Positives(*chosen, matches.quality / total)
        fitted = self.comparable(positives.boxes, positives.targets)
        errors = box_errors(fitted, _sides_like(positives.targets, fitted)).abs()
        overlap = self.box_gain * self.box_loss(fitted, positives.targets) @ positives.weights
        distance = (errors[:, :2].sum(1) + SIDE_GAIN * errors[:, 2:].sum(1)) @ positives.weights
        return torch.stack((overlap, CLASS_GAIN * entropy / total, distance, self.angle_loss(positives, batch)))

    def targets(self, boxes: Tensor) -> Tensor:
        """Return the labels in the form that the network learns."""
        return canonical(self._thickened(boxes))

    def _thickened(self, boxes: Tensor) -> Tensor:
        return torch.cat((boxes[:, :2], boxes[:, 2:4].clamp(min=_LEAST_SIDE), boxes[:, 4:]), 1)

    def comparable(self, boxes: Tensor, targets: Tensor) -> Tensor:
        """Return what to compare with the labels: here the predictions themselves."""
        return boxes

    def overlap(self, boxes: Tensor, targets: Tensor) -> Tensor:
        """Return how well predictions fit labels, for the assignment."""
        return self.iou(self.comparable(boxes, targets), targets)

    def angle_loss(self, positives: Positives, batch: Batch) -> Tensor:
        """Return the loss on the angle branch."""
        headings = batch.headings.to(positives.code.device, non_blocking=positives.code.is_cuda)[positives.objects]
        return ANGLE_GAIN * self.orientation.loss(positives.code, positives.targets, headings) @ positives.weights
