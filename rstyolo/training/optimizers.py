"""Which optimiser moves which weights, and how fast."""

import torch
from torch import nn

from rstyolo.backends.devices import fast_dtype
from rstyolo.models.model import RSTModel
from rstyolo.options.train import Schedule
from rstyolo.training.muon import Muon

_DEFAULTS = {"muon": (0.01, 0.05), "adamw": (0.002, 0.05), "sgd": (0.01, 0.0005)}  # learning rate, weight decay
_ADAM_SHARE = 0.4  # beside Muon, AdamW moves the other weights at this share of its rate
_SHORT_RUN = 4000  # steps; longer runs start slower, by the fourth root of their length


def build_optimizers(model: RSTModel, keys: Schedule, steps: int, device: torch.device) -> list[torch.optim.Optimizer]:
    """Return optimisers that together cover the trainable weights. Each group's ``peak`` is its highest rate."""
    name = "muon" if keys.optimizer == "auto" else keys.optimizer
    rate, decay = _DEFAULTS[name]
    rate = rate * min(1, _SHORT_RUN / steps) ** 0.25 if keys.lr0 is None else keys.lr0
    decay = decay if keys.weight_decay is None else keys.weight_decay
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    # Only hidden, dense convolutions suit Muon. They are those followed by a normalisation, and so without a bias.
    dense = {id(m.weight) for m in model.modules() if isinstance(m, nn.Conv2d) and m.groups == 1 and m.bias is None}
    kernels = [weight for weight in trained if name == "muon" and id(weight) in dense]
    rest = [weight for weight in trained if name != "muon" or id(weight) not in dense]
    groups = [
        {"params": [weight for weight in rest if weight.ndim > 1], "weight_decay": decay},
        {"params": [weight for weight in rest if weight.ndim <= 1], "weight_decay": 0.0},
    ]
    optimizers: list[torch.optim.Optimizer] = []
    if kernels:
        dtype = torch.bfloat16 if fast_dtype(device) == torch.bfloat16 else torch.float32
        optimizers.append(Muon(kernels, rate, decay, dtype))
    if name == "sgd":
        optimizers.append(torch.optim.SGD(groups, rate, momentum=0.9, nesterov=True, fused=True))
    else:
        optimizers.append(torch.optim.AdamW(groups, rate * (_ADAM_SHARE if kernels else 1), (0.9, 0.99), fused=True))
    for optimizer in optimizers:
        for group in optimizer.param_groups:
            group["peak"] = group["lr"]
    return optimizers


def rate_share(keys: Schedule, progress: float, epochs_done: float) -> float:
    """Return the share of the peak learning rate: a linear rise, then a linear fall as ``progress`` goes to 1."""
    rise = max(epochs_done / keys.warmup_epochs, 10 * progress) if keys.warmup_epochs else 1
    return min(1, rise) * (1 - (1 - keys.lrf) * min(1, progress))
