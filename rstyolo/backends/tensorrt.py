"""TensorRT engines, with their inputs and outputs in torch's GPU memory."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import tensorrt
import torch

from rstyolo.backends.base import RuntimeSettings
from rstyolo.backends.exported import ExportedBackend, require_exported_half
from rstyolo.backends.stored_metadata import read_engine
from rstyolo.structures.export_metadata import PLAIN_OUTPUTS, ExportMetadata
from rstyolo.utils.errors import UserError

LOGGER = tensorrt.Logger(tensorrt.Logger.WARNING)
"""TensorRT keeps the first logger that it is given, for the whole process."""


@contextmanager
def on_gpu(device: str) -> Iterator[torch.device]:
    """Make a device the current one for the block, which is how TensorRT learns of it."""
    if not device.startswith("cuda"):
        raise UserError("a TensorRT engine needs an NVIDIA GPU that torch can use; `rstyolo checks` looks for one")
    with torch.cuda.device(device):
        yield torch.device(device)


class EngineSession:
    """An engine with one execution context, which threads take in turn."""

    def __init__(self, engine: bytes, device: str, largest_batch: int, source: Path) -> None:
        self._device, self._largest_batch, self._lock = device, largest_batch, threading.Lock()
        with on_gpu(device):
            self._runtime = tensorrt.Runtime(LOGGER)
            self._engine = self._runtime.deserialize_cuda_engine(engine)
            self._context = None if self._engine is None else self._engine.create_execution_context()
        if self._context is None:
            raise UserError(
                f"{source} does not load. An engine runs only with the TensorRT version and the kind of GPU that "
                "built it, so export it again on this machine"
            )
        self._names = [self._engine.get_tensor_name(index) for index in range(self._engine.num_io_tensors)]

    def _run(self, images: np.ndarray, device: torch.device) -> dict[str, np.ndarray]:
        assert self._context is not None
        if not self._context.set_input_shape("images", images.shape):
            raise UserError(f"this engine takes no input of {images.shape[2:]} px: export it with a larger imgsz")
        tensors = {"images": torch.from_numpy(images).to(device)}
        for name in PLAIN_OUTPUTS:
            tensors[name] = torch.empty(tuple(self._context.get_tensor_shape(name)), dtype=torch.float32, device=device)
        if not self._context.execute_v2([tensors[name].data_ptr() for name in self._names]):
            raise UserError("TensorRT could not run the engine; its own messages above say why")
        return {name: tensors[name].cpu().numpy() for name in PLAIN_OUTPUTS}

    def __call__(self, *inputs: np.ndarray) -> dict[str, np.ndarray]:
        images, step = inputs[0], self._largest_batch
        with self._lock, on_gpu(self._device) as device:
            parts = [self._run(images[start : start + step], device) for start in range(0, len(images), step)]
        return {name: np.concatenate([part[name] for part in parts]) for name in PLAIN_OUTPUTS}


def load(path: Path, settings: RuntimeSettings) -> ExportedBackend:
    """Open an .engine file."""
    engine, properties = read_engine(path)
    exported = ExportMetadata.from_properties(properties, path)
    require_exported_half(exported, settings)
    return ExportedBackend(EngineSession(engine, settings.device, exported.settings.batch, path), exported, settings)
