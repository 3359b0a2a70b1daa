"""Box losses that compare boxes as Gaussians. All are blind to the angle of a square.

Each takes (..., 5) boxes and returns one value for each pair. Lengths are taken in units of the target's size.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from rstyolo.geometry.boxes import to_box_frame


class _Pair(NamedTuple):
    """Two Gaussians with Σ = R diag(w², h²) Rᵀ / 4, in the target's frame, where the target's is diagonal."""

    u: Tensor  # the offset between the centres
    v: Tensor
    a: Tensor  # the prediction's Σ = [[a, c], [c, b]]
    b: Tensor
    c: Tensor
    root: Tensor  # its √det; the target's is 1/4
    target_a: Tensor
    target_b: Tensor


def _pair(predicted: Tensor, target: Tensor) -> _Pair:
    unit = (target[..., 2] * target[..., 3]).sqrt()
    u, v = to_box_frame(predicted[..., 0], predicted[..., 1], target)
    along, across, turn = predicted[..., 2] / unit / 2, predicted[..., 3] / unit / 2, predicted[..., 4] - target[..., 4]
    cos, sin, gap = turn.cos(), turn.sin(), along**2 - across**2
    a, b, c = across**2 + gap * cos**2, across**2 + gap * sin**2, gap * cos * sin
    aspect = target[..., 2] / target[..., 3]
    return _Pair(u / unit, v / unit, a, b, c, along * across, aspect / 4, 1 / aspect / 4)


def _sum_determinant(p: _Pair) -> Tensor:
    return p.root**2 + 1 / 16 + p.a * p.target_b + p.b * p.target_a


def gwd_loss(predicted: Tensor, target: Tensor) -> Tensor:
    """The Gaussian Wasserstein distance d, as ln(1 + d/s) with s the boxes' mean size (Yang et al., ICML 2021)."""
    p = _pair(predicted, target)
    cross = (p.a * p.target_a + p.b * p.target_b + p.root / 2).sqrt()
    squared = p.u**2 + p.v**2 + p.a + p.b + p.target_a + p.target_b - 2 * cross
    return (squared.clamp(min=1e-7).sqrt() / (2 * (p.root / 4) ** 0.25)).log1p()


def kld_loss(predicted: Tensor, target: Tensor) -> Tensor:
    """Twice the Kullback-Leibler divergence D, as 1 − 1/(1 + ln(1 + D)) (Yang et al., NeurIPS 2021)."""
    p = _pair(predicted, target)
    divergence = (p.u**2 + p.a) / p.target_a + (p.v**2 + p.b) / p.target_b - 2 * (4 * p.root).log() - 2
    return 1 - 1 / (1 + divergence.clamp(min=0).log1p())


def kfiou_loss(predicted: Tensor, target: Tensor) -> Tensor:
    """1 − KFIoU, which is at least 2/3, plus smooth L1 on the centre, which it cannot see (Yang et al., ICLR 2023)."""
    p = _pair(predicted, target)
    shared = p.root / 4 / _sum_determinant(p).sqrt()
    offset = torch.stack((p.u, p.v), -1)
    centre = torch.nn.functional.smooth_l1_loss(offset, torch.zeros_like(offset), reduction="none", beta=1 / 9).sum(-1)
    return centre + 1 - shared / (p.root + 1 / 4 - shared)


def probiou(predicted: Tensor, target: Tensor) -> Tensor:
    """One minus the Hellinger distance, with Σ = R diag(w², h²) Rᵀ / 12 (Llerena et al., 2021)."""
    p = _pair(predicted, target)
    determinant = _sum_determinant(p)
    offset = (p.b + p.target_b) * p.u**2 + (p.a + p.target_a) * p.v**2 - 2 * p.c * p.u * p.v
    bhattacharyya = 0.75 * offset / determinant + (determinant / p.root).log() / 2
    return 1 - (1 - (-bhattacharyya.clamp(1e-6, 100)).exp()).sqrt()
