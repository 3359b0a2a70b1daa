"""The YOLO OBB head, with an angle code in place of the angle."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from ultralytics.nn.modules import OBB, Conv

from rstyolo.geometry.boxes import canonical
from rstyolo.nn.assigner import Level
from rstyolo.nn.orientation import Orientation
from rstyolo.structures.network_output import NetworkOutput

_LARGEST_LOG_SIDE = 9.0  # 8,000 strides; only keeps a diverging network finite


class Predictions(NamedTuple):
    """What the head gives for the A anchors of B images, in float32."""

    boxes: Tensor  # (B, A, 5) in input pixels; w is the side along θ, and need not be the longer
    logits: Tensor  # (B, A, classes)
    code: Tensor  # (B, A, channels) of the angle branch
    strength: Tensor  # (B, A)
    levels: list[Level]


def _run(branch: Iterable[Any], features: list[Tensor]) -> list[Tensor]:
    """Run a branch on each level. The last layer stays in float32: bfloat16 would round an angle by 0.2°."""
    outputs = []
    for (*hidden, last), x in zip(branch, features, strict=True):
        for layer in hidden:
            x = layer(x)
        if torch.is_autocast_enabled(x.device.type):
            with torch.autocast(x.device.type, enabled=False):
                outputs.append(last(x.float()))
        else:
            outputs.append(last(x if x.dtype == last.weight.dtype else x.float()))
    return outputs


def _by_anchor(maps: list[Tensor]) -> Tensor:
    return torch.cat([x.flatten(2) for x in maps], 2).transpose(1, 2)


class RSTHead(OBB):
    """The box branch gives the centre's offset and the logarithms of the sides, in strides.

    The offset is in image axes. The stock head turns it by θ, which would mirror the centre wherever θ wraps.
    """

    cv4: nn.ModuleList
    legacy = False  # building a YOLOv8 model sets this on the base class

    def __init__(
        self, classes: int, orientation: Orientation, channels: Sequence[int], strides: Sequence[float], width: int
    ):
        """The angle branch gets ``width`` hidden channels, unless the stock rule gives it more."""
        super().__init__(classes, len(orientation.bias), reg_max=1, end2end=False, ch=tuple(channels))
        stock: Any = self.cv4[0]
        if width > stock[-1].in_channels:
            self.cv4 = nn.ModuleList(
                nn.Sequential(Conv(count, width, 3), Conv(width, width, 3), nn.Conv2d(width, self.ne, 1))
                for count in channels
            )
        self.orientation, self.level_strides = orientation, tuple(strides)
        self.stride = torch.tensor(strides)
        self.bias_init()

    # Ultralytics calls the three branches cv2, cv3 and cv4, and checkpoints store them under those names.

    @property
    def box_branch(self) -> Any:
        """For each level, the layers that give the box."""
        return self.cv2

    @property
    def class_branch(self) -> Any:
        """For each level, the layers that give the class logits."""
        return self.cv3

    @property
    def angle_branch(self) -> Any:
        """For each level, the layers that give the angle code."""
        return self.cv4

    def output_layers(self) -> list[nn.Conv2d]:
        """Return the last layer of every branch and level."""
        return [level[-1] for level in (*self.box_branch, *self.class_branch, *self.angle_branch)]

    def bias_init(self) -> None:
        """Start with centred boxes of four strides by two, with no direction, and few objects."""
        super().bias_init()
        for level in self.box_branch:
            level[-1].bias.data = torch.tensor((0, 0, math.log(4), math.log(2)))
        for level in self.angle_branch:
            level[-1].bias.data = torch.tensor(self.orientation.bias)

    def predictions(self, features: list[Tensor]) -> Predictions:
        """Decode every anchor."""
        centres, sides = [], []
        for x, stride in zip(_run(self.box_branch, features), self.level_strides, strict=True):
            rows, columns = (torch.arange(size, device=x.device).float() + 0.5 for size in x.shape[2:])
            centres.append(torch.stack((x[:, 0] + columns, x[:, 1] + rows[:, None]), 1) * stride)
            sides.append(x[:, 2:].clamp(-_LARGEST_LOG_SIDE, _LARGEST_LOG_SIDE).exp() * stride)
        code = _by_anchor(_run(self.angle_branch, features))
        theta, strength = self.orientation.decode(code)
        boxes = torch.cat((_by_anchor(centres), _by_anchor(sides), theta[..., None]), -1)
        levels = [Level(x.size(2), x.size(3), stride) for x, stride in zip(features, self.level_strides, strict=True)]
        return Predictions(boxes, _by_anchor(_run(self.class_branch, features)), code, strength, levels)

    def forward(self, features: list[Tensor]) -> Predictions | NetworkOutput:
        """Return what the loss needs in training, and otherwise what the pipeline needs."""
        predictions = self.predictions(features)
        if self.training:
            return predictions
        front = self.orientation.front(predictions.code) if self.orientation.heading else None
        return NetworkOutput(canonical(predictions.boxes), predictions.logits.sigmoid(), predictions.strength, front)
