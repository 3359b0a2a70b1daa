"""The second stage: a small network that reads one box's crop and corrects the box."""

import copy
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from rstyolo.geometry.roi import CROP_HEIGHT, CROP_WIDTH
from rstyolo.structures.refiner_output import RefinerOutput

LAYERS = ((16, 2), (32, 2), (32, 1), (64, 2), (64, 1))
"""The channels and stride of each 3 × 3 convolution."""

_HIDDEN = 128
_GEOMETRY_OUTPUTS = 5, 4, 1  # deltas, front, error
_LEAST_CONTRAST = 12.0  # grey levels; a flatter crop is not amplified further


class Refiner(nn.Module):
    """Takes (N, CROP_HEIGHT, CROP_WIDTH, 3) BGR crops from 0 to 255, and their (N, 2) ``roi_log_sides``."""

    def __init__(self, classes: int, layers: tuple[tuple[int, int], ...] = LAYERS) -> None:
        super().__init__()
        self.layers = layers
        self.body = nn.Sequential()
        channels, shrinking = 3, 1
        for width, stride in layers:
            convolution = nn.Conv2d(channels, width, 3, stride, 1, bias=False)
            self.body.append(nn.Sequential(convolution, nn.BatchNorm2d(width), nn.ReLU(inplace=True)))
            channels, shrinking = width, shrinking * stride
        # A convolution over the whole map, so that it keeps where each feature lies.
        self.pool = nn.Conv2d(channels, _HIDDEN, (CROP_HEIGHT // shrinking, CROP_WIDTH // shrinking), bias=False)
        self.context = nn.Linear(5, _HIDDEN)
        self.hidden = nn.Linear(_HIDDEN, _HIDDEN)
        self.geometry = nn.Linear(_HIDDEN, sum(_GEOMETRY_OUTPUTS))
        self.quality = nn.Linear(_HIDDEN, classes)
        for parameter in (*self.geometry.parameters(), *self.quality.parameters()):
            nn.init.zeros_(parameter)

    def forward(self, crops: Tensor, log_sides: Tensor) -> RefinerOutput:
        """The last layers stay in float32 under autocast: bfloat16 would round the deltas."""
        pixels = crops.permute(0, 3, 1, 2).float()
        colour = pixels.mean((2, 3), keepdim=True)
        pixels = pixels - colour
        contrast = (pixels * pixels).mean((1, 2, 3), keepdim=True).sqrt() + _LEAST_CONTRAST
        features = self.pool(self.body(pixels / contrast)).flatten(1)
        with torch.autocast(crops.device.type, enabled=False):
            context = torch.cat((log_sides, colour.flatten(1) / 128 - 1), 1)
            hidden = nn.functional.silu(features.float() + self.context(context))
            hidden = hidden + nn.functional.silu(self.hidden(hidden))
            deltas, front_logits, log_error = self.geometry(hidden).split(_GEOMETRY_OUTPUTS, 1)
            return RefinerOutput(deltas, self.quality(hidden), front_logits, log_error[:, 0])

    def for_inference(self) -> Self:
        """Return a copy in evaluation mode, with batch normalisation folded into the convolutions."""
        fused = copy.deepcopy(self).eval().requires_grad_(False)
        for index, (convolution, norm, activation) in enumerate(fused.body):  # type: ignore[misc]
            fused.body[index] = nn.Sequential(fuse_conv_bn_eval(convolution, norm), activation)  # type: ignore[has-type]
        return fused


def carried_refiner(
    tensors: dict[str, Tensor], old_names: tuple[str, ...], names: tuple[str, ...]
) -> dict[str, Tensor]:
    """Return the weights of a model's second stage, if it has one, for these classes. They carry over by name."""
    carried = {key.removeprefix("refiner."): value for key, value in tensors.items() if key.startswith("refiner.")}
    for key in carried.keys() & {"quality.weight", "quality.bias"}:
        rows = carried[key]
        unknown = torch.zeros_like(rows[0])
        carried[key] = torch.stack([rows[old_names.index(name)] if name in old_names else unknown for name in names])
    return carried
