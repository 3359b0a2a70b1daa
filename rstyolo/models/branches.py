"""The layers that our head and the stock one share: a box, a class and an angle branch on each pyramid level."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from ultralytics.nn.modules import Conv, DWConv


class FeatureLevel(NamedTuple):
    """A feature map that the head reads."""

    channels: int
    stride: float


@dataclass(frozen=True)
class BranchShape:
    """The hidden channels of each branch."""

    box_width: int
    class_width: int
    angle_width: int
    dense_classes: bool = False  # YOLOv8's class branch has plain convolutions; later ones are separable


def _dense(channels: int, width: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(Conv(channels, width, 3), Conv(width, width, 3), nn.Conv2d(width, outputs, 1))


def _separable(channels: int, width: int, outputs: int) -> nn.Sequential:
    first = nn.Sequential(DWConv(channels, channels, 3), Conv(channels, width, 1))
    second = nn.Sequential(DWConv(width, width, 3), Conv(width, width, 1))
    return nn.Sequential(first, second, nn.Conv2d(width, outputs, 1))


class Branches(nn.Module):
    """Ultralytics calls the three branches cv2, cv3 and cv4, and checkpoints store them under those names."""

    def __init__(
        self, levels: Sequence[FeatureLevel], shape: BranchShape, *, box_outputs: int, classes: int, angle_outputs: int
    ) -> None:
        super().__init__()
        classifier = _dense if shape.dense_classes else _separable
        self.cv2 = nn.ModuleList(_dense(level.channels, shape.box_width, box_outputs) for level in levels)
        self.cv3 = nn.ModuleList(classifier(level.channels, shape.class_width, classes) for level in levels)
        self.cv4 = nn.ModuleList(_dense(level.channels, shape.angle_width, angle_outputs) for level in levels)
        self.level_strides = tuple(level.stride for level in levels)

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
        """For each level, the layers that give the angle, or its code."""
        return self.cv4

    def output_layers(self) -> list[nn.Conv2d]:
        """Return the last layer of every branch and level."""
        return [level[-1] for level in (*self.box_branch, *self.class_branch, *self.angle_branch)]


def run_branch(branch: Iterable[Any], features: list[Tensor]) -> list[Tensor]:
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


def by_anchor(maps: list[Tensor]) -> Tensor:
    """Turn each level's (B, channels, H, W) map into one (B, anchors, channels) tensor."""
    return torch.cat([x.flatten(2) for x in maps], 2).transpose(1, 2)


def cell_centres(feature_map: Tensor) -> tuple[Tensor, Tensor]:
    """Return the (W,) x and the (H, 1) y of the anchors of a (B, channels, H, W) map, in strides."""
    rows, columns = (torch.arange(size, device=feature_map.device).float() + 0.5 for size in feature_map.shape[2:])
    return columns, rows[:, None]
