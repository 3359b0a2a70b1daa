"""The table of back ends."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from rstyolo.backends.base import Backend, RuntimeSettings
from rstyolo.backends.devices import (
    DeviceCheck,
    GpuUnusable,
    cpu_only,
    onnxruntime_problem,
    select_device,
    torch_problem,
)
from rstyolo.utils import console
from rstyolo.utils.errors import UserError


@dataclass(frozen=True)
class Runtime:
    """A package that runs networks. ``rstyolo.backends.<module>`` has its ``load(path, settings)``."""

    module: str
    package: str
    suffixes: tuple[str, ...]  # of the models that it opens
    check_device: DeviceCheck
    narrows: bool = False  # with ``half``, it runs a float32 model in 16 bits
    needs_gpu: bool = False

    def opens(self, path: Path) -> bool:
        """Tell from its name whether this runtime opens a model."""
        return path.name.lower().endswith(self.suffixes)

    def load(self, path: Path, device: str | None, half: bool = False, many: bool = False) -> Backend:
        """Open a model on the device that ``device=`` names, or on the best one that works."""
        module = import_module(f"rstyolo.backends.{self.module}")
        try:
            return module.load(path, RuntimeSettings(select_device(device, self.check_device), half, many))
        except GpuUnusable as error:
            if device is not None:
                raise UserError(f"device={device} is not available: {error}") from None
            console.warn(f"running on the CPU, since the GPU cannot be used: {error}")
            return module.load(path, RuntimeSettings("cpu", half, many))


BACKENDS = {
    "torch": Runtime("torch", "torch", (".pt",), torch_problem, narrows=True),
    "onnxruntime": Runtime("onnxruntime", "onnxruntime", (".onnx",), onnxruntime_problem),
    "openvino": Runtime("openvino", "openvino", ("_openvino_model", ".xml", ".onnx"), cpu_only, narrows=True),
    "torchscript": Runtime("torchscript", "torch", (".torchscript",), torch_problem),
    "ncnn": Runtime("ncnn", "ncnn", ("_ncnn_model", ".param"), cpu_only),
    "tensorrt": Runtime("tensorrt", "tensorrt", (".engine",), torch_problem, needs_gpu=True),
}
"""Of those that open a file, the first is the default, and ``backend=`` names another."""
