"""The YOLO OBB head, with an angle code in place of the angle."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from rstyolo.geometry.boxes import canonical
from rstyolo.models.branches import Branches, BranchShape, FeatureLevel, by_anchor, cell_centres, run_branch
from rstyolo.nn.orientation import Orientation
from rstyolo.structures.network_output import NetworkOutput

_LARGEST_LOG_SIDE = 9.0  # 8,000 strides; only keeps a diverging network finite
_OBJECTS_PER_PIXEL = 5 / 640**2


class Predictions(NamedTuple):
    """What the head gives for the A anchors of B images, in float32."""

    boxes: Tensor  # (B, A, 5) in input pixels; w is the side along θ, and need not be the longer
    logits: Tensor  # (B, A, classes)
    code: Tensor  # (B, A, channels) of the angle branch
    strength: Tensor  # (B, A)


class RSTHead(Branches):
    """The box branch gives the centre's offset and the logarithms of the sides, in strides.

    The offset is in image axes. The stock head turns it by θ, which would mirror the centre wherever θ wraps.
    It starts with centred boxes of four strides by two, with no direction, and few objects.
    """

    def __init__(
        self, classes: int, orientation: Orientation, levels: Sequence[FeatureLevel], shape: BranchShape
    ) -> None:
        super().__init__(levels, shape, box_outputs=4, classes=classes, angle_outputs=len(orientation.bias))
        self.orientation = orientation
        for level in self.box_branch:
            level[-1].bias.data = torch.tensor((0, 0, math.log(4), math.log(2)))
        for level, stride in zip(self.class_branch, self.level_strides, strict=True):
            level[-1].bias.data.fill_(math.log(_OBJECTS_PER_PIXEL * stride**2 / classes))
        for level in self.angle_branch:
            level[-1].bias.data = torch.tensor(orientation.bias)

    def predictions(self, features: list[Tensor]) -> Predictions:
        """Decode every anchor."""
        centres, sides = [], []
        for x, stride in zip(run_branch(self.box_branch, features), self.level_strides, strict=True):
            columns, rows = cell_centres(x)
            centres.append(torch.stack((x[:, 0] + columns, x[:, 1] + rows), 1) * stride)
            sides.append(x[:, 2:].clamp(-_LARGEST_LOG_SIDE, _LARGEST_LOG_SIDE).exp() * stride)
        code = by_anchor(run_branch(self.angle_branch, features))
        theta, strength = self.orientation.decode(code)
        boxes = torch.cat((by_anchor(centres), by_anchor(sides), theta[..., None]), -1)
        return Predictions(boxes, by_anchor(run_branch(self.class_branch, features)), code, strength)

    def forward(self, features: list[Tensor]) -> Predictions | NetworkOutput:
        """Return what the loss needs in training, and otherwise what the pipeline needs."""
        predictions = self.predictions(features)
        if self.training:
            return predictions
        front = self.orientation.front(predictions.code) if self.orientation.heading else None
        return NetworkOutput(canonical(predictions.boxes), predictions.logits.sigmoid(), predictions.strength, front)
