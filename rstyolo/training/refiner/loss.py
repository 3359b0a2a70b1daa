"""The second stage's training batch, and its loss."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, one_hot

from rstyolo.geometry.iou import box_iou
from rstyolo.geometry.roi import decode_deltas, encode_deltas, flip_deltas
from rstyolo.nn.piou import piou_loss
from rstyolo.structures.refiner_output import RefinerOutput
from rstyolo.training.refiner.examples import Examples

_TURN_GAIN = 2.0
_FRONT_GAIN = 0.5
_ERROR_GAIN = 0.1
_LARGEST_DELTA = 8.0
_LEAST_ERROR = 0.005  # in the turn's unit; keeps the logarithm of an exact answer finite
_EVEN_ERROR = 0.01  # examples that are expected to err less than this all count alike


class Targets(NamedTuple):
    """The columns of ``Examples`` that the loss needs, on the device."""

    boxes: Tensor
    flips: Tensor
    targets: Tensor
    classes: Tensor
    fronts: Tensor
    genuine: Tensor

    @classmethod
    def of(cls, examples: Examples, device: torch.device) -> "Targets":
        """Move examples to the device, their real numbers as float32."""
        arrays = (getattr(examples, name) for name in cls._fields)
        return cls(*(torch.from_numpy(x.astype(np.float32) if x.dtype == float else x).to(device) for x in arrays))


def _weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1e-6)


def refiner_losses(output: RefinerOutput, wanted: Targets) -> dict[str, Tensor]:
    """Return the terms of the loss, gains included."""
    positive = wanted.classes >= 0
    deltas = flip_deltas(output.deltas, wanted.flips)
    errors = (deltas - encode_deltas(wanted.boxes, wanted.targets).clamp(-_LARGEST_DELTA, _LARGEST_DELTA)).abs()
    turn_error = errors[:, 4]
    refined = decode_deltas(wanted.boxes, deltas)

    # Examples that can be answered exactly count more, since the last pass sees only such.
    weights = positive / (output.log_error.detach().exp() + _EVEN_ERROR).sqrt()
    distance = errors[:, :4].sum(1) + _TURN_GAIN * turn_error

    classes = one_hot(wanted.classes.clamp(min=0), output.quality_logits.shape[1])
    quality = classes * (positive * box_iou(refined.detach(), wanted.targets))[:, None]
    quality_loss = binary_cross_entropy_with_logits(output.quality_logits, quality, reduction="none").sum(1)
    front_loss = cross_entropy(output.front_logits, wanted.fronts.clamp(min=0), reduction="none")
    laplace = output.log_error + (turn_error.detach() + _LEAST_ERROR) * (-output.log_error).exp()
    return {
        "l1_loss": _weighted_mean(distance, weights),
        "box_loss": _weighted_mean(piou_loss(refined, wanted.targets), weights),
        "quality_loss": _weighted_mean(quality_loss, wanted.genuine),
        "front_loss": _FRONT_GAIN * _weighted_mean(front_loss, wanted.genuine & (wanted.fronts >= 0)),
        "error_loss": _ERROR_GAIN * _weighted_mean(laplace, positive),
    }
