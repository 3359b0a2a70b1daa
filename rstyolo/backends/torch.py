"""A torch model as a back end."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from rstyolo.backends.base import RuntimeSettings
from rstyolo.backends.devices import fast_dtype, memory_format
from rstyolo.models.checkpoint import load_model
from rstyolo.models.model import RSTModel
from rstyolo.models.refiner import Refiner
from rstyolo.structures.metadata import ModelMetadata
from rstyolo.structures.network_output import NetworkOutput
from rstyolo.structures.refiner_output import RefinerNetwork, RefinerOutput
from rstyolo.utils import console


def to_input(images: Tensor, device: torch.device) -> Tensor:
    """Turn (B, H, W, 3) uint8 BGR into the network's (B, 3, H, W) RGB from 0 to 1, on the device."""
    rgb = images.to(device, non_blocking=device.type == "cuda").flip(3)
    planes = rgb.permute(0, 3, 1, 2).contiguous(memory_format=memory_format(device))
    return planes.float().div_(255)


class TorchRefiner:
    """Runs a copy of the second stage, always in float32."""

    def __init__(self, refiner: Refiner, device: torch.device) -> None:
        self.network = refiner.for_inference().to(device, memory_format=memory_format(device))  # type: ignore[call-overload]
        self.device = device

    def __call__(self, crops: np.ndarray, log_sides: np.ndarray) -> RefinerOutput:
        with torch.inference_mode():
            sizes = torch.from_numpy(log_sides).float()
            output = self.network(torch.from_numpy(crops).to(self.device), sizes.to(self.device))
        return RefinerOutput(*(field.cpu().numpy() for field in output))


class TorchBackend:
    """Runs a copy of the model, in float32, or with ``half`` in the device's fast type; geometry stays float32."""

    shape: tuple[int, int] | None = None
    streams = 1
    end_to_end = False

    def __init__(self, model: RSTModel, meta: ModelMetadata, device: torch.device, half: bool = False) -> None:
        self.meta = meta
        self.device = device
        self.batch_pixels = 2**20 if device.type == "cpu" else 2**23
        self.dtype = fast_dtype(device) if half else torch.float32
        if half and self.dtype == torch.float32:
            console.warn(f"half=True would gain nothing on this {device.type}, so the network runs in float32")
        self.network = model.for_inference().to(device, memory_format=memory_format(device))
        self.refiner: RefinerNetwork | None = None
        if meta.refiner and model.refiner is not None:
            self.refiner = TorchRefiner(model.refiner, device)

    def __call__(self, images: np.ndarray) -> NetworkOutput:
        pixels = torch.from_numpy(np.ascontiguousarray(images))
        with torch.inference_mode(), torch.autocast(self.device.type, self.dtype, self.dtype != torch.float32):
            output = self.network(to_input(pixels, self.device))
        return NetworkOutput(*(None if field is None else field.cpu().numpy() for field in output))


def load(path: Path, settings: RuntimeSettings) -> TorchBackend:
    """Open a checkpoint."""
    model, meta = load_model(path)
    return TorchBackend(model, meta, torch.device(settings.device), settings.half)
