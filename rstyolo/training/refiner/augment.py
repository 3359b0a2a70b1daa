"""Varying the second stage's crops. Their geometry varies already, with the boxes that they are cut round."""

import numpy as np
import torch
from torch import Tensor

from rstyolo.geometry.boxes import to_box_frame
from rstyolo.geometry.roi import CROP_HEIGHT, CROP_WIDTH, roi_affines
from rstyolo.training.refiner.loss import Targets

_REPASTED_SHARE = 0.45
_GHOST_CONTRAST = 0.06
_LIGHT_SLOPE = 0.08
_NOISE = 2.5  # grey levels; most crops get less
_FEW_REPEATS, _MANY_REPEATS = 60, 560


def regularisation(examples: int, labels: int) -> float:
    """Return from 0 to 1 how hard to work against learning by heart, by how often each label will be seen."""
    return float(np.interp(examples / labels, (_FEW_REPEATS, _MANY_REPEATS), (0, 1)))


def _outside_targets(wanted: Targets, count: int) -> Tensor:
    """Return (count, H, W, 1) masks of the first crops: 0 on the target box, and 1 from a pixel beyond it."""
    affines = roi_affines(wanted.boxes[:count], wanted.flips[:count])
    axes = (torch.arange(side, device=affines.device) + 0.5 for side in (CROP_HEIGHT, CROP_WIDTH))
    rows, columns = torch.meshgrid(*axes, indexing="ij")
    points = affines @ torch.stack((columns, rows, torch.ones_like(rows))).flatten(1)
    targets = wanted.targets[:count, None]
    u, v = to_box_frame(points[:, 0], points[:, 1], targets)
    distance = torch.maximum(u.abs() - targets[..., 2] / 2, v.abs() - targets[..., 3] / 2)
    pixel = affines[:, :, :2].abs().sum(2).mean(1, keepdim=True)
    return (distance / pixel - 0.5).clamp(0, 1).view(count, CROP_HEIGHT, CROP_WIDTH, 1)


def augment_crops(crops: Tensor, wanted: Targets, strength: float, generator: torch.Generator) -> Tensor:
    """Return (N, H, W, 3) crops in other light and with noise; by ``strength``, also among other neighbours."""

    def normal(*shape: int) -> Tensor:
        return torch.randn(len(crops), *shape, generator=generator).to(crops.device)

    crops = crops.float()
    means = crops.mean((1, 2), keepdim=True)
    shifts = [int(torch.randint(side, (), generator=generator)) for side in (CROP_HEIGHT, CROP_WIDTH)]
    strangers = (crops - means).roll((1, *shifts), (0, 1, 2))
    if count := round(strength * _REPASTED_SHARE * len(crops)):
        crops[:count] = crops[:count].lerp(strangers[:count] + means[:count], _outside_targets(wanted, count))
    crops[count:] += (strength * _GHOST_CONTRAST * normal(1, 1, 1))[count:] * strangers[count:]

    along = torch.linspace(-1, 1, CROP_WIDTH, device=crops.device)[:, None]
    across = torch.linspace(-1, 1, CROP_HEIGHT, device=crops.device)[:, None, None]
    slope = 1 + strength * _LIGHT_SLOPE * (normal(1, 1, 1) * along + normal(1, 1, 1) * across)
    colour = (0.25 * normal(1, 1, 1)).exp() * (1 + 0.06 * normal(1, 1, 3))
    noise = normal(CROP_HEIGHT, CROP_WIDTH, 1) * (_NOISE / 2 * normal(1, 1, 1))
    return torch.addcmul(noise, crops * slope, colour)
