"""The relaxed structure tensor, T = R(θ) diag(λ₁, λ₂) R(θ)ᵀ = [[a, c], [c, b]]."""

import torch
from torch import Tensor

from rstyolo.geometry.boxes import wrap
from rstyolo.nn.phase import phase, radius


def encode_rst(sizes: Tensor, angles: Tensor, anisotropy: float = 2) -> Tensor:
    """Encode boxes as tensors with eigenvalues (anisotropy·w/2, h/2).

    Args:
        sizes: (..., 2) long and short side, in any one unit. Divide both by the long side for a target free of scale.
        angles: (...) direction of the long side, in radians.
        anisotropy: the ratio of a square's eigenvalues. Above 1, a square keeps a direction.

    Returns:
        (..., 3) entries a, b, c in the unit of ``sizes``; unchanged by a half turn.
    """
    along, across = sizes[..., 0] * (anisotropy / 2), sizes[..., 1] / 2
    cos, sin = angles.cos(), angles.sin()
    gap = along - across
    return torch.stack((across + gap * cos * cos, across + gap * sin * sin, gap * cos * sin), -1)


def decode_rst(tensors: Tensor) -> Tensor:
    """Return the direction, in [−π/2, π/2), of the leading eigenvector of (..., 3) tensors; 0 where there is none."""
    a, b, c = tensors.to(torch.promote_types(tensors.dtype, torch.float32)).unbind(-1)
    return wrap(phase(a - b, 2 * c) / 2)


def rst_strength(tensors: Tensor) -> Tensor:
    """Return the gap between the eigenvalues of (..., 3) tensors. It shrinks when the network is unsure."""
    a, b, c = tensors.unbind(-1)
    return radius(a - b, 2 * c)
