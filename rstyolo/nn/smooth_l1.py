"""The smooth L1 distance, as detectors use it for boxes."""

import torch
from torch import Tensor


def smooth_l1(errors: Tensor) -> Tensor:
    """Return the (...) sum over (..., K) errors. It is quadratic below 1/9, as in RetinaNet."""
    return torch.nn.functional.smooth_l1_loss(errors, torch.zeros_like(errors), reduction="none", beta=1 / 9).sum(-1)
