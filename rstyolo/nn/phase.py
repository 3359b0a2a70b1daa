"""Angles as points on a circle."""

import torch
from torch import Tensor

_FULL_GRADIENT_RADIUS = 0.2


def to_circle(angles: Tensor) -> Tensor:
    """Return (..., 2) cosines and sines."""
    return torch.stack((angles.cos(), angles.sin()), -1)


def radius(x: Tensor, y: Tensor) -> Tensor:
    """Return the length of (x, y), with a finite gradient at the origin."""
    return (x * x + y * y + 1e-12).sqrt()


def phase(x: Tensor, y: Tensor) -> Tensor:
    """Return atan2(y, x), made safe near the origin.

    There an exported atan2 gives NaN, and the gradient grows as 1/radius; so it is 0, and the gradient levels off.
    """
    if x.requires_grad:
        length = (x * x + y * y).detach().sqrt()
        gradient_share = (length / _FULL_GRADIENT_RADIUS).clamp(max=1)
        x = torch.lerp(x.detach(), x, gradient_share)  # the same value, with a smaller gradient
        y = torch.lerp(y.detach(), y, gradient_share)
    return torch.atan2(y, torch.where(x.abs() < 1e-12, 1e-12, x))
