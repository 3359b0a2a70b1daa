"""One step of training: forward, loss, backward and update."""

from typing import Any

import torch
from torch import Tensor, nn

from rstyolo.backends.devices import memory_format
from rstyolo.backends.torch import to_input
from rstyolo.models.ema import EMA
from rstyolo.models.head import Predictions
from rstyolo.models.model import RSTModel
from rstyolo.options.train import TrainOptions
from rstyolo.training.batches import Batch
from rstyolo.training.distributed import ProcessWorld
from rstyolo.training.loss import DetectionLoss
from rstyolo.training.optimizers import Pretrained, build_optimizer
from rstyolo.training.precision import autocast, training_dtype
from rstyolo.training.upright import UprightLoss
from rstyolo.utils import console

_LARGEST_GRADIENT = 10.0


def frozen_layers(freeze: int | tuple[int, ...]) -> range | tuple[int, ...]:
    """Return the indices of the layers that ``freeze=`` names."""
    return range(freeze) if isinstance(freeze, int) else freeze


def _on_cpu(predictions: Predictions) -> Predictions:
    return Predictions(*(field.cpu() for field in predictions))


def _can_compile(device: torch.device) -> bool:
    """Torch's Windows wheels and GPUs older than Volta have no Triton, and would fail only at the first step."""
    from torch.utils._triton import has_triton

    if device.type == "cuda" and not has_triton():
        console.warn("compile=True needs Triton, which cannot run here, so the model is not compiled")
        return False
    return True


class TrainStep:
    """Owns the model, its EMA, its loss and its optimiser. Calling it learns from one batch."""

    def __init__(
        self, model: RSTModel, options: TrainOptions, steps: int, world: ProcessWorld, pretrained: Pretrained
    ) -> None:
        """``steps`` is the expected length of the run."""
        self.device = world.device
        self.model = model.to(self.device, memory_format=memory_format(self.device)).train()
        for index in frozen_layers(options.freeze):
            model.model[index].requires_grad_(False).eval()
        self.weights = [weight for weight in model.parameters() if weight.requires_grad]
        self.network: Any = model
        if world.size > 1:
            self.network = nn.parallel.DistributedDataParallel(model)
        if options.compile and _can_compile(self.device):
            self.network = torch.compile(self.network)
        self.ema = EMA(model)
        loss_class = UprightLoss if options.supervision == "hbb" else DetectionLoss
        self.criterion = loss_class(options, model.head.orientation, gains=options)
        backbone = model.backbone_parameters() if pretrained.backbone else []
        self.optimizer = build_optimizer(
            model, options, steps, self.device, fine_tuning=pretrained.detector, pretrained_backbone=backbone
        )
        self.dtype = training_dtype(options.amp, self.device)
        self.scaler = torch.GradScaler(self.device.type, enabled=self.dtype == torch.float16)
        self._statistics = list(model.buffers())
        self._saved_statistics = [buffer.clone() for buffer in self._statistics]

    def __call__(self, batch: Batch, lr_factor: float) -> dict[str, Tensor]:
        """Update the weights, and return the loss's terms. Only float16 has to wait for the device.

        A batch that overflows float16 changes nothing, and is tried again with half the loss scale.
        """
        self.optimizer.set_lr_factor(lr_factor)
        if self.scaler.is_enabled():
            torch._foreach_copy_(self._saved_statistics, self._statistics)
        while (losses := self._try_update(batch)) is None:
            self._recover()
        self.ema.update(self.model)
        return losses

    def _try_update(self, batch: Batch) -> dict[str, Tensor] | None:
        with autocast(self.device, self.dtype):
            predictions = self.network(to_input(batch.images, self.device))
        if self.device.type == "mps":  # it keeps a compiled graph for every shape, and the loss's shapes never repeat
            predictions = _on_cpu(predictions)
        losses = self.criterion(predictions, batch.targets.to(predictions.boxes.device))
        total = torch.stack(list(losses.values())).sum().to(self.device)
        self.scaler.scale(total).backward()
        self.scaler.unscale_(self.optimizer)  # type: ignore[arg-type]
        nn.utils.clip_grad_norm_(self.weights, _LARGEST_GRADIENT, foreach=self.device.type in ("cpu", "cuda"))
        updated = self.scaler.step(self.optimizer)  # type: ignore[arg-type]
        self.scaler.update()
        self.optimizer.zero_grad()
        return {name: value.detach() for name, value in losses.items()} if updated else None

    def _recover(self) -> None:
        """Undo what the forward pass did to batch normalisation. All ranks share the gradients, so all come here."""
        torch._foreach_copy_(self._statistics, self._saved_statistics)
        if self.scaler.get_scale() < 1:  # no scale helps where the activations themselves are too large
            console.warn("this model's values do not fit in float16, so training goes on in float32")
            self.dtype = torch.float32
            self.scaler = torch.GradScaler(self.device.type, enabled=False)

    def is_finite(self) -> bool:
        """Tell whether every weight and statistic is still a number."""
        finite = [tensor.isfinite().all() for tensor in self.model.state_dict().values()]
        return bool(torch.stack(finite).all())

    def state_dict(self) -> dict[str, Any]:
        """Return tensors and plain data from which ``load_state_dict`` goes on exactly."""
        return {
            "model": self.model.state_dict(),
            "average": self.ema.ema.state_dict(),
            "updates": self.ema.updates,
            "optimizers": self.optimizer.state_dict(),
            "scaler": self.scaler.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Go on from ``state``, with this run's learning rates and precision."""
        self.model.load_state_dict(state["model"])
        self.ema.ema.load_state_dict(state["average"])
        self.ema.updates = state["updates"]
        self.optimizer.load_state_dict(state["optimizers"])
        if state.get("scaler"):  # only a float16 run has one
            self.scaler.load_state_dict(state["scaler"])
