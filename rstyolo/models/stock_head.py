"""The OBB heads of YOLOv8, YOLO11 and YOLO26, for prediction only."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from rstyolo.geometry.boxes import canonical
from rstyolo.models.branches import Branches, BranchShape, FeatureLevel, by_anchor, cell_centres, run_branch
from rstyolo.structures.network_output import NetworkOutput


class StockHead(Branches):
    """The box branch gives the distances from the anchor to the four sides, in strides, in the box's own axes.

    Before YOLO26, each distance is a distribution over ``bins`` whole strides, and the angle passes through a sigmoid.
    """

    def __init__(
        self, classes: int, levels: Sequence[FeatureLevel], shape: BranchShape, *, bins: int, sigmoid_angle: bool
    ) -> None:
        super().__init__(levels, shape, box_outputs=4 * bins, classes=classes, angle_outputs=1)
        self.bins, self.sigmoid_angle = bins, sigmoid_angle

    def _distances(self, x: Tensor) -> Tensor:
        if self.bins == 1:
            return x
        batch, _, height, width = x.shape
        chances = x.reshape(batch, 4, self.bins, height, width).softmax(2)
        return (chances * torch.arange(self.bins, device=x.device).float()[:, None, None]).sum(2)

    def box_maps(self, features: list[Tensor]) -> list[Tensor]:
        """Return each level's (B, 5, H, W) boxes in input pixels, as Ultralytics gives them: w need not be longer."""
        maps = []
        outputs = run_branch(self.box_branch, features), run_branch(self.angle_branch, features)
        for box, angle, stride in zip(*outputs, self.level_strides, strict=True):
            left, top, right, bottom = self._distances(box).unbind(1)
            theta = (angle[:, 0].sigmoid() - 0.25) * math.pi if self.sigmoid_angle else angle[:, 0]
            along, across = (right - left) / 2, (bottom - top) / 2
            columns, rows = cell_centres(box)
            cx = columns + along * theta.cos() - across * theta.sin()
            cy = rows + along * theta.sin() + across * theta.cos()
            w, h = (left + right).abs(), (top + bottom).abs()  # YOLO26's may be negative, which is the same rectangle
            maps.append(torch.stack((cx * stride, cy * stride, w * stride, h * stride, theta), 1))
        return maps

    def forward(self, features: list[Tensor]) -> NetworkOutput:
        """A plain angle does not say how sure it is, so its strength is 1."""
        boxes = canonical(by_anchor(self.box_maps(features)))
        scores = by_anchor(run_branch(self.class_branch, features)).sigmoid()
        return NetworkOutput(boxes, scores, torch.ones_like(boxes[..., 0]))
