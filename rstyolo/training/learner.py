"""A model with all that it takes to improve it by one batch."""

import ctypes
import platform
from typing import Any

import torch
from torch import Tensor, nn

from rstyolo.backends.devices import fast_dtype
from rstyolo.backends.torch import to_input
from rstyolo.models.ema import EMA
from rstyolo.models.model import RSTModel
from rstyolo.options.train import TrainOptions
from rstyolo.training.batches import Batch
from rstyolo.training.distributed import World
from rstyolo.training.loss import DetectionLoss
from rstyolo.training.optimizers import build_optimizers
from rstyolo.training.upright import UprightLoss

_LARGEST_GRADIENT = 10.0


def _keep_freed_memory() -> None:
    """Stop glibc from handing large blocks back to the system, only to fault them in again at the next step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 2**31 - 1)
        mallopt(mmap_max, 0)


class Learner:
    """Owns the model, its running average, its loss and its optimisers."""

    def __init__(self, model: RSTModel, options: TrainOptions, steps: int, world: World) -> None:
        """``steps`` is the expected length of the run."""
        self.device = device = world.device
        if device.type == "cpu":
            _keep_freed_memory()
        self.model = model.to(device, memory_format=torch.channels_last).train()
        for layer in model.model[: options.freeze]:
            layer.requires_grad_(False).eval()
        self.weights = [weight for weight in model.parameters() if weight.requires_grad]
        self.network: Any = model
        if world.size > 1:
            self.network = nn.parallel.DistributedDataParallel(model)
        if options.compile:
            self.network = torch.compile(self.network)
        self.average = EMA(model)
        self.loss = (UprightLoss if options.supervision == "hbb" else DetectionLoss)(options, model.head.orientation)
        self.optimizers = build_optimizers(model, options, steps, device)
        self.dtype = fast_dtype(device) if options.amp else torch.float32
        self.scaler = torch.GradScaler(device.type, enabled=self.dtype == torch.float16)

    def step(self, batch: Batch, rate_share: float) -> Tensor:
        """Learn from one batch, and return the loss's terms without waiting for the device."""
        with torch.autocast(self.device.type, self.dtype, self.dtype != torch.float32):
            found = self.network(to_input(batch.images, self.device))
        terms = self.loss(found, batch)
        self.scaler.scale(terms.sum()).backward()
        for optimizer in self.optimizers:
            self.scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(self.weights, _LARGEST_GRADIENT, foreach=self.device.type != "mps")
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = group["peak"] * rate_share
            self.scaler.step(optimizer)
            optimizer.zero_grad()
        self.scaler.update()
        self.average.update(self.model)
        return terms.detach()

    def is_finite(self) -> bool:
        """Tell whether every weight and statistic is still a number."""
        return bool(torch.stack([x.isfinite().all() for x in self.model.state_dict().values()]).all())

    def state(self) -> dict[str, Any]:
        """Return tensors and plain data from which ``restore`` goes on exactly."""
        return {
            "model": self.model.state_dict(),
            "average": self.average.ema.state_dict(),
            "updates": self.average.updates,
            "optimizers": [optimizer.state_dict()["state"] for optimizer in self.optimizers],
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Go on from ``state``, with this run's learning rates."""
        self.model.load_state_dict(state["model"])
        self.average.ema.load_state_dict(state["average"])
        self.average.updates = state["updates"]
        for optimizer, saved in zip(self.optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(optimizer.state_dict() | {"state": saved})
