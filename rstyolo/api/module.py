"""The half of ``RSTYOLO`` that Ultralytics' scripts treat as a torch module: names, device, weights and callbacks."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from rstyolo.api.callbacks import Callback, Callbacks
from rstyolo.api.weights import ModelWeights
from rstyolo.backends.base import Backend
from rstyolo.loading import load_backend
from rstyolo.options.detect import DetectOptions
from rstyolo.options.parse import Options, keys, modes_with, parse_options
from rstyolo.utils import console
from rstyolo.utils.errors import UserError, user_errors

if TYPE_CHECKING:
    import torch

    from rstyolo.models.model import RSTModel


class ModuleInterface:
    """A model's state. Torch is imported only by the methods that need the module itself."""

    task = "obb"

    def __init__(self, model: str) -> None:
        self.overrides: dict[str, Any] = {"task": "obb"}  # keys for every later call whose mode has them
        self.callbacks = Callbacks()
        self._become(model)

    def _become(self, model: str) -> None:
        self._weights = ModelWeights(model)
        self._names: dict[int, str] | None = None
        self._backends: dict[tuple[object, ...], Backend] = {}
        self.model_name = self.overrides["model"] = model
        self.ckpt_path = None if self._weights.is_yaml else model

    def _options(self, cls: type[Options], given: dict[str, Any], **defaults: Any) -> Options:
        """Check a call's keys, on top of ``overrides`` without those that only other modes have."""
        known = keys(cls)
        settings = {name: value for name, value in self.overrides.items() if name not in ("task", "model")}
        fitting = {name: value for name, value in settings.items() if name in known or not modes_with(name)}
        return parse_options(cls, defaults | fitting | given)

    def _backend(self, model: str, options: DetectOptions, many: bool) -> Backend:
        choice = model, options.device, options.half, options.backend, many
        if choice not in self._backends:
            self._backends = {key: backend for key, backend in self._backends.items() if key[0] == model}
            self._backends[choice] = load_backend(model, options, many)
        return self._backends[choice]

    @property
    @user_errors()
    def names(self) -> dict[int, str]:
        """The classes, by index. A changed name shows in later results, drawings, exports and saved copies."""
        if self._weights.module is not None or self._weights.is_yaml:
            return self._module().names
        if self._names is None:
            loaded = next(iter(self._backends.values()), None)
            backend = loaded or self._backend(self._weights.file(), DetectOptions(), many=False)
            self._names = dict(enumerate(backend.meta.names))
        return self._names

    @names.setter
    def names(self, names: dict[int, str] | list[str]) -> None:
        self._names = names if isinstance(names, dict) else dict(enumerate(names))
        if self._weights.module is not None:
            self._weights.module.names = self._names

    def _class_names(self, count: int) -> tuple[str, ...]:
        """Return ``names`` in order, once it is sure that they still name ``count`` classes."""
        names = self.names if isinstance(self.names, dict) else dict(enumerate(self.names))
        if names.keys() != set(range(count)):
            raise UserError(f"names must have the keys 0 to {count - 1}; to leave classes out, predict with classes=")
        return tuple(str(names[index]) for index in range(count))

    def _file_with_names(self) -> str:
        """Return the name of a file that holds the present weights and names."""
        weights = self._weights
        if weights.is_export or (self._names is None and weights.module is None):
            return weights.file()
        names = self._class_names(self._module().nc)
        return weights.file() if names == weights.names else weights.copy(names)

    def _module(self) -> "RSTModel":
        first_use = self._weights.module is None
        module = self._weights.load_module()
        if first_use:
            module.names = self._names or module.names
            module.to(self.device)
        return module

    @property
    @user_errors()
    def model(self) -> "RSTModel | str":
        """The torch module; for an export, its path. Later calls use any weights that you change in it."""
        return self._weights.source if self._weights.is_export else self._module()

    def __getattr__(self, name: str) -> Any:
        """Offer the module's own attributes, such as ``stride``, ``parameters`` and ``state_dict``."""
        if name.startswith("_") or self._weights.is_export:
            raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")
        return getattr(self.model, name)

    @property
    @user_errors()
    def device(self) -> "torch.device":
        """Where ``to`` has put the model. Until then it rests on the CPU, and each call takes the best device."""
        from rstyolo.backends.devices import torch_device

        return torch_device(str(self.overrides.get("device", "cpu")))

    @user_errors()
    def to(self, device: Any) -> Self:
        """Run later calls on a device: ``"cpu"``, ``"cuda"``, ``0``, ``"mps"`` or a ``torch.device``."""
        from rstyolo.backends.devices import torch_device

        self.overrides["device"] = str(torch_device(str(device)))
        if self._weights.module is not None:
            self._weights.module.to(self.device)
        return self

    def cpu(self) -> Self:
        """Run later calls on the CPU."""
        return self.to("cpu")

    def cuda(self, device: int = 0) -> Self:
        """Run later calls on an NVIDIA GPU."""
        return self.to(device)

    def half(self) -> Self:
        """Give later calls ``half=True``."""
        self.overrides["half"] = True
        return self

    def float(self) -> Self:
        """Undo ``half``."""
        self.overrides.pop("half", None)
        return self

    def eval(self) -> Self:
        """Put the module in evaluation mode, in which predictions are always made."""
        if self._weights.module is not None:
            self._weights.module.eval()
        return self

    @user_errors()
    def fuse(self, verbose: bool = False) -> Self:
        """Fold the module's batch normalisation into its convolutions. Predictions always run fused."""
        module = self._module()
        self._weights.keep_unfused()
        module.fuse(verbose=False)
        if verbose:
            self.info()
        return self

    @user_errors()
    def info(self, detailed: bool = False, verbose: bool = True, imgsz: int = 640) -> "tuple[int, int, int, Any]":
        """Print and return the numbers of layers, parameters and gradients, and the GFLOPs at ``imgsz``."""
        from ultralytics.utils.torch_utils import get_flops, get_num_gradients, get_num_params

        module = self._module()
        layers = len([layer for layer in module.modules() if not list(layer.children())])
        parameters, gradients, gflops = get_num_params(module), get_num_gradients(module), get_flops(module, imgsz)
        with console.verbosity(verbose):
            if detailed:
                rows = [[name, str(list(x.shape)), f"{x.numel():,}"] for name, x in module.named_parameters()]
                console.table(["Tensor", "Shape", "Parameters"], rows)
            counts = f"{layers} layers, {parameters:,} parameters, {gradients:,} gradients, {gflops:.1f} GFLOPs"
            console.note(f"{Path(self.model_name).stem} summary: {counts}")
        return layers, parameters, gradients, gflops

    @user_errors()
    def load(self, weights: str | PathLike[str]) -> Self:
        """Take over every tensor that fits from a checkpoint of ours or of Ultralytics."""
        self._weights.take(str(weights))
        self._module().to(self.device)
        return self

    @user_errors()
    def reset_weights(self) -> Self:
        """Forget what was learnt, so that training starts from random weights."""
        for layer in self._module().modules():
            if hasattr(layer, "reset_parameters"):
                layer.reset_parameters()
        self.overrides["pretrained"] = False
        return self

    @user_errors()
    def save(self, filename: str | PathLike[str] = "saved_model.pt") -> None:
        """Write a checkpoint with the present weights and names."""
        self._weights.save(Path(filename).expanduser(), self._class_names(self._module().nc))

    def add_callback(self, event: str, func: Callback) -> None:
        """Call ``func`` at an event, such as ``on_train_epoch_end``, with the trainer, validator or predictor."""
        self.callbacks[event].append(func)

    def clear_callback(self, event: str) -> None:
        """Remove an event's functions."""
        self.callbacks[event].clear()

    def reset_callbacks(self) -> None:
        """Remove the functions of every event."""
        self.callbacks = Callbacks()
