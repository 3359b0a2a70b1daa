"""The box losses that ``box_loss=`` chooses from. Each maps pairs of (..., 5) boxes in pixels to one value a pair."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from rstyolo.geometry.boxes import wrap
from rstyolo.nn.gaussian import gwd_loss, kfiou_loss, kld_loss, probiou
from rstyolo.nn.piou import piou_loss
from rstyolo.nn.smooth_l1 import smooth_l1

BoxLoss = Callable[[Tensor, Tensor], Tensor]


def box_errors(predicted: Tensor, target: Tensor) -> Tensor:
    """Return (..., 4) errors free of scale: of the centre over the target's long side, and of the sides' logarithms."""
    long_side = target[..., 2:4].amax(-1, keepdim=True)
    centre = (predicted[..., :2] - target[..., :2]) / long_side
    sides = (predicted[..., 2:4] / target[..., 2:4]).log()
    return torch.cat((centre, sides), -1)


def smooth_l1_loss(predicted: Tensor, target: Tensor) -> Tensor:
    """Smooth L1 on the five numbers, the PIoU paper's baseline."""
    angle_error = wrap(predicted[..., 4:] - target[..., 4:])
    return smooth_l1(torch.cat((box_errors(predicted, target), angle_error), -1))


def box_losses(piou_k: float) -> dict[str, tuple[BoxLoss, float]]:
    """Return each loss with its gain. At IoU 0.5 to 0.9, the gains bring all within about twice PIoU's gradient."""
    return {
        "piou": (partial(piou_loss, k=piou_k), 2.5),
        "hpiou": (partial(piou_loss, k=piou_k, hard_union=True), 2.5),
        "kld": (kld_loss, 4.0),
        "gwd": (gwd_loss, 7.5),
        "kfiou": (kfiou_loss, 7.5),
        "probiou": (lambda predicted, target: 1 - probiou(predicted, target), 5.0),
        "smoothl1": (smooth_l1_loss, 5.0),
    }
