"""The angle codes that ``angle_coder=`` chooses from."""

import math
from abc import ABC, abstractmethod

import torch
from torch import Tensor

from rstyolo.geometry.boxes import wrap
from rstyolo.nn.phase import phase, radius
from rstyolo.nn.rst import decode_rst, encode_rst, rst_strength


class AngleCoder(ABC):
    """Turns the direction of a box's long side into a few channels that a network can regress, and back."""

    bias: tuple[float, ...]
    """The code to start from; one entry for each channel."""

    @abstractmethod
    def encode(self, boxes: Tensor) -> Tensor:
        """Return the (..., channels) code of canonical (..., 5) boxes."""

    @abstractmethod
    def decode(self, code: Tensor) -> tuple[Tensor, Tensor]:
        """Return θ and the code's strength, each (...)."""

    def loss(self, code: Tensor, boxes: Tensor) -> Tensor:
        """Return one value for each box. All coders' losses have about the same slope in θ."""
        return (code - self.encode(boxes)).abs().sum(-1)


class StructureTensor(AngleCoder):
    """The relaxed structure tensor, over its larger eigenvalue so that it is free of scale."""

    bias = (0.55, 0.55, 0.0)

    def __init__(self, anisotropy: float = 2) -> None:
        self.anisotropy = anisotropy

    def encode(self, boxes: Tensor) -> Tensor:
        larger_eigenvalue = boxes[..., 2:3] * self.anisotropy / 2
        return encode_rst(boxes[..., 2:4] / larger_eigenvalue, boxes[..., 4], self.anisotropy)

    def decode(self, code: Tensor) -> tuple[Tensor, Tensor]:
        return decode_rst(code), rst_strength(code)


class RawAngle(AngleCoder):
    """θ itself, which jumps by π where it wraps."""

    bias = (0.0,)

    def encode(self, boxes: Tensor) -> Tensor:
        return boxes[..., 4:]

    def decode(self, code: Tensor) -> tuple[Tensor, Tensor]:
        return wrap(code[..., 0]), torch.ones_like(code[..., 0])

    def loss(self, code: Tensor, boxes: Tensor) -> Tensor:
        return 2 * super().loss(code, boxes)


class CircularSmoothLabel(AngleCoder):
    """Classes of one degree each, with a Gaussian window round the true one (Yang and Yan, ECCV 2020)."""

    bias = (-3.0,) * 180
    window = math.radians(6)

    def encode(self, boxes: Tensor) -> Tensor:
        centres = torch.deg2rad(torch.arange(180, device=boxes.device) - 89.5)
        deviations = wrap(centres - boxes[..., 4:]) / self.window
        return (-(deviations**2) / 2).exp()

    def decode(self, code: Tensor) -> tuple[Tensor, Tensor]:
        peak, index = code.max(-1)
        theta_deg = index.to(code.dtype) - 89.5
        return theta_deg * (math.pi / 180), peak.sigmoid()

    def loss(self, code: Tensor, boxes: Tensor) -> Tensor:
        target = self.encode(boxes)
        entropy = torch.nn.functional.binary_cross_entropy_with_logits(code, target, reduction="none")
        focal_weight = (code.sigmoid() - target) ** 2  # in its form for soft labels
        return 0.2 * (entropy * focal_weight).sum(-1)


class PhaseShifting(AngleCoder):
    """Three shifted cosines of 2θ and, at dual frequency, three of 4θ (Yu and Da, CVPR 2023)."""

    shifts = (0.0, 2 * math.pi / 3, 4 * math.pi / 3)

    def __init__(self, dual: bool) -> None:
        self.frequencies = (2, 4) if dual else (2,)
        self.bias = (0.0,) * (len(self.shifts) * len(self.frequencies))

    def encode(self, boxes: Tensor) -> Tensor:
        phases = [frequency * boxes[..., 4] + shift for frequency in self.frequencies for shift in self.shifts]
        return torch.stack(phases, -1).cos()

    def decode(self, code: Tensor) -> tuple[Tensor, Tensor]:
        first, second, third = code[..., 0::3], code[..., 1::3], code[..., 2::3]
        x = (2 * first - second - third) / 3
        y = (third - second) / math.sqrt(3)
        phases = phase(x, y)
        theta = phases[..., 0] / 2
        if len(self.frequencies) == 2:
            theta = theta + wrap(phases[..., 1] / 4 - theta, math.pi / 2)
        return wrap(theta), radius(x, y)[..., 0]

    def loss(self, code: Tensor, boxes: Tensor) -> Tensor:
        return super().loss(code, boxes) / sum(self.frequencies)


def angle_coders(anisotropy: float) -> dict[str, AngleCoder]:
    """Return every coder by its name."""
    return {
        "rst": StructureTensor(anisotropy),
        "raw": RawAngle(),
        "csl": CircularSmoothLabel(),
        "psc": PhaseShifting(dual=False),
        "psc-dual": PhaseShifting(dual=True),
    }
