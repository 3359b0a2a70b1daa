"""Box losses that compare boxes as Gaussians. All are blind to the angle of a square.

Each takes (..., 5) boxes and returns one value for each pair. Lengths are taken in units of the target's size.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from rstyolo.geometry.boxes import to_box_frame
from rstyolo.nn.smooth_l1 import smooth_l1


class _Pair(NamedTuple):
    """Two Gaussians with Σ = R diag(w², h²) Rᵀ / 4, in the target's frame, where the target's is diagonal."""

    u: Tensor  # the offset between the centres
    v: Tensor
    var_u: Tensor  # the prediction's Σ = [[var_u, cov], [cov, var_v]]
    var_v: Tensor
    cov: Tensor
    sqrt_det: Tensor  # of that Σ; the target's is 1/4
    target_var_u: Tensor
    target_var_v: Tensor


def _pair(predicted: Tensor, target: Tensor) -> _Pair:
    unit = (target[..., 2] * target[..., 3]).sqrt()
    u, v = to_box_frame(predicted[..., 0], predicted[..., 1], target)
    half_w, half_h = predicted[..., 2] / unit / 2, predicted[..., 3] / unit / 2
    turn = predicted[..., 4] - target[..., 4]
    cos, sin = turn.cos(), turn.sin()
    eigenvalue_gap = half_w**2 - half_h**2
    aspect = target[..., 2] / target[..., 3]
    return _Pair(
        u=u / unit,
        v=v / unit,
        var_u=half_h**2 + eigenvalue_gap * cos**2,
        var_v=half_h**2 + eigenvalue_gap * sin**2,
        cov=eigenvalue_gap * cos * sin,
        sqrt_det=half_w * half_h,
        target_var_u=aspect / 4,
        target_var_v=1 / aspect / 4,
    )


def _sum_determinant(p: _Pair) -> Tensor:
    """Return det(Σ + the target's Σ)."""
    return p.sqrt_det**2 + 1 / 16 + p.var_u * p.target_var_v + p.var_v * p.target_var_u


def gwd_loss(predicted: Tensor, target: Tensor) -> Tensor:
    """The Gaussian Wasserstein distance d, as ln(1 + d/s) with s the boxes' mean size (Yang et al., ICML 2021)."""
    p = _pair(predicted, target)
    cross_term = (p.var_u * p.target_var_u + p.var_v * p.target_var_v + p.sqrt_det / 2).sqrt()
    squared = p.u**2 + p.v**2 + p.var_u + p.var_v + p.target_var_u + p.target_var_v - 2 * cross_term
    distance = squared.clamp(min=1e-7).sqrt()
    mean_size = 2 * (p.sqrt_det / 4) ** 0.25
    return (distance / mean_size).log1p()


def kld_loss(predicted: Tensor, target: Tensor) -> Tensor:
    """Twice the Kullback-Leibler divergence D, as 1 − 1/(1 + ln(1 + D)) (Yang et al., NeurIPS 2021)."""
    p = _pair(predicted, target)
    along = (p.u**2 + p.var_u) / p.target_var_u
    across = (p.v**2 + p.var_v) / p.target_var_v
    log_det_ratio = 2 * (4 * p.sqrt_det).log()
    divergence = along + across - log_det_ratio - 2
    return 1 - 1 / (1 + divergence.clamp(min=0).log1p())


def kfiou_loss(predicted: Tensor, target: Tensor) -> Tensor:
    """1 − KFIoU, which is at least 2/3, plus smooth L1 on the centre, which it cannot see (Yang et al., ICLR 2023)."""
    p = _pair(predicted, target)
    intersection = p.sqrt_det / 4 / _sum_determinant(p).sqrt()
    union = p.sqrt_det + 1 / 4 - intersection
    centre_loss = smooth_l1(torch.stack((p.u, p.v), -1))
    return centre_loss + 1 - intersection / union


def probiou(predicted: Tensor, target: Tensor) -> Tensor:
    """One minus the Hellinger distance, with Σ = R diag(w², h²) Rᵀ / 12 (Llerena et al., 2021)."""
    p = _pair(predicted, target)
    determinant = _sum_determinant(p)
    offset = (p.var_v + p.target_var_v) * p.u**2 + (p.var_u + p.target_var_u) * p.v**2 - 2 * p.cov * p.u * p.v
    bhattacharyya = 0.75 * offset / determinant + (determinant / p.sqrt_det).log() / 2
    coefficient = (-bhattacharyya.clamp(1e-6, 100)).exp()
    hellinger = (1 - coefficient).sqrt()
    return 1 - hellinger
