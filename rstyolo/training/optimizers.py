"""Which optimiser moves which weights, and how fast."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from rstyolo.backends.devices import fast_dtype
from rstyolo.options.train import Schedule
from rstyolo.training.muon import Muon
from rstyolo.utils.offline import import_ultralytics


class _Defaults(NamedTuple):
    lr: float
    weight_decay: float  # large where it is decoupled, and small where it is added to the gradient


_DEFAULTS = {
    "muon": _Defaults(lr=0.01, weight_decay=0.05),
    "musgd": _Defaults(lr=0.01, weight_decay=0.0005),
    "sgd": _Defaults(lr=0.01, weight_decay=0.0005),
    "adamw": _Defaults(lr=0.002, weight_decay=0.05),
    "adam": _Defaults(lr=0.002, weight_decay=0.0005),
    "adamax": _Defaults(lr=0.002, weight_decay=0.0005),
    "nadam": _Defaults(lr=0.002, weight_decay=0.0005),
    "radam": _Defaults(lr=0.002, weight_decay=0.0005),
    "rmsprop": _Defaults(lr=0.0002, weight_decay=0.0005),  # its momentum is a sum, about ten times Adam's mean
}
_ADAM_SHARE = 0.4  # beside Muon, AdamW moves the other weights at this share of its rate
_SHORT_RUN = 4000  # steps; longer runs start slower, by the fourth root of their length
_BACKBONE_SHARE = 0.2  # of the learning rate, for a pretrained backbone


class Pretrained(NamedTuple):
    """Which parts of a run's first weights were already trained. Those learn more slowly."""

    detector: bool = False  # it already scores on the data
    backbone: bool = False  # a timm backbone


class CombinedOptimizer:
    """Optimisers of separate weights that act as one, so that an overflow anywhere stops the step of all."""

    def __init__(self, optimizers: list[torch.optim.Optimizer]) -> None:
        self.optimizers = optimizers
        for group in self.param_groups:
            group["initial_lr"] = group["lr"]

    @property
    def param_groups(self) -> list[dict[str, Any]]:
        """The groups of all the optimisers."""
        return [group for optimizer in self.optimizers for group in optimizer.param_groups]

    def set_lr_factor(self, factor: float) -> None:
        """Set every learning rate to this share of its peak."""
        for group in self.param_groups:
            group["lr"] = group["initial_lr"] * factor

    def step(self) -> bool:
        """Update the weights and return True. ``GradScaler.step`` passes that on, or returns None if it skips."""
        for optimizer in self.optimizers:
            optimizer.step()
        return True

    def zero_grad(self) -> None:
        """Drop the gradients."""
        for optimizer in self.optimizers:
            optimizer.zero_grad()

    def state_dict(self) -> list[dict[int, Any]]:
        """Return the momenta. Learning rates are left out, since a resumed run may change them."""
        return [optimizer.state_dict()["state"] for optimizer in self.optimizers]

    def load_state_dict(self, states: list[dict[int, Any]]) -> None:
        """Go on from ``state_dict``."""
        for optimizer, state in zip(self.optimizers, states, strict=True):
            optimizer.load_state_dict(optimizer.state_dict() | {"state": state})


def _hidden_kernels(model: nn.Module) -> set[Tensor]:
    """Only hidden, dense convolutions suit Muon. They are those followed by a normalisation, and so without a bias."""
    convolutions = [module for module in model.modules() if isinstance(module, nn.Conv2d)]
    return {module.weight for module in convolutions if module.groups == 1 and module.bias is None}


def _automatic_lr(name: str, steps: int, fine_tuning: bool) -> float:
    lr = _DEFAULTS[name].lr * min(1, _SHORT_RUN / steps) ** 0.25
    if fine_tuning:  # the full rate undoes what the start knows, and a short run has no time to learn it again
        lr *= min(max((steps / _SHORT_RUN) ** 0.5, 0.2), 0.5)
    return lr


def _groups(weights: Sequence[Tensor], backbone: set[Tensor], lr: float, decay: float) -> list[dict[str, Any]]:
    """Return the groups for one optimiser. Stored momenta follow the order of the weights in them."""
    new = [weight for weight in weights if weight not in backbone]
    pretrained = [weight for weight in weights if weight in backbone]
    groups = []
    for part, part_lr in ((new, lr), (pretrained, lr * _BACKBONE_SHARE)):
        groups.append({"params": [weight for weight in part if weight.ndim > 1], "lr": part_lr, "weight_decay": decay})
        groups.append({"params": [weight for weight in part if weight.ndim <= 1], "lr": part_lr, "weight_decay": 0.0})
    return [group for group in groups if group["params"]]


def _musgd(groups: list[dict[str, Any]], momentum: float) -> torch.optim.Optimizer:
    """Return Ultralytics' own optimiser, with the shares of Muon and SGD that its trainer uses."""
    import_ultralytics()
    from ultralytics.optim import MuSGD

    groups = [group | {"use_muon": group["params"][0].ndim > 1} for group in groups]
    return MuSGD(groups, momentum=momentum, nesterov=True, muon=0.2, sgd=1.0)


def _named_optimizer(
    name: str, groups: list[dict[str, Any]], momentum: float, device: torch.device
) -> torch.optim.Optimizer:
    fused = device.type in ("cpu", "cuda")  # on MPS the plain kernels are the better tried
    betas = (momentum, 0.99)
    builders: dict[str, Callable[[], torch.optim.Optimizer]] = {
        "musgd": lambda: _musgd(groups, momentum),
        "sgd": lambda: torch.optim.SGD(groups, momentum=momentum, nesterov=True, fused=fused),
        "adamw": lambda: torch.optim.AdamW(groups, betas=betas, fused=fused),
        "adam": lambda: torch.optim.Adam(groups, betas=betas, fused=fused),
        "adamax": lambda: torch.optim.Adamax(groups, betas=betas),
        "nadam": lambda: torch.optim.NAdam(groups, betas=betas),
        "radam": lambda: torch.optim.RAdam(groups, betas=betas),
        "rmsprop": lambda: torch.optim.RMSprop(groups, momentum=momentum),
    }
    return builders[name]()


def build_optimizer(
    model: nn.Module,
    schedule: Schedule,
    steps: int,
    device: torch.device,
    *,
    fine_tuning: bool = False,
    pretrained_backbone: Iterable[Tensor] = (),
) -> CombinedOptimizer:
    """Return an optimiser for the trainable weights of a run of about ``steps`` steps.

    ``fine_tuning`` lowers the automatic learning rate. The weights in ``pretrained_backbone`` get a share of the rate.
    """
    name = "muon" if schedule.optimizer == "auto" else schedule.optimizer
    lr = _automatic_lr(name, steps, fine_tuning) if schedule.lr0 is None else schedule.lr0
    decay = _DEFAULTS[name].weight_decay if schedule.weight_decay is None else schedule.weight_decay

    backbone = set(pretrained_backbone)
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    for_muon = _hidden_kernels(model) if name == "muon" else set()
    kernels = [weight for weight in trained if weight in for_muon]
    others = [weight for weight in trained if weight not in for_muon]
    optimizers: list[torch.optim.Optimizer] = []
    if kernels:
        dtype = torch.bfloat16 if fast_dtype(device) == torch.bfloat16 else torch.float32
        groups = _groups(kernels, backbone, lr, decay)
        optimizers.append(Muon(groups, lr=lr, momentum=schedule.momentum, weight_decay=decay, dtype=dtype))
        lr *= _ADAM_SHARE
    groups = _groups(others, backbone, lr, decay)
    optimizers.append(_named_optimizer("adamw" if name == "muon" else name, groups, schedule.momentum, device))
    return CombinedOptimizer(optimizers)


def lr_factor(schedule: Schedule, progress: float, epochs_done: float) -> float:
    """Return the share of the peak learning rate: a linear warm-up, then a fall as ``progress`` goes from 0 to 1."""
    warmup = 1.0
    if schedule.warmup_epochs:
        warmup = min(1, max(epochs_done / schedule.warmup_epochs, 10 * progress))  # over by a tenth of the run
    fall = min(1, progress)
    if schedule.cos_lr:
        fall = (1 - math.cos(math.pi * fall)) / 2
    return warmup * (1 - (1 - schedule.lrf) * fall)
