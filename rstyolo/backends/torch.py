"""The torch model as a back end of the pipeline."""

import numpy as np
import torch
from torch import Tensor

from rstyolo.backends.devices import fast_dtype
from rstyolo.models.model import RSTModel
from rstyolo.structures.metadata import ModelMetadata
from rstyolo.utils import console


def to_input(images: Tensor, device: torch.device) -> Tensor:
    """Turn (B, H, W, 3) uint8 BGR into the network's input, channels-last, on the device."""
    return images.to(device, non_blocking=device.type == "cuda").flip(3).permute(0, 3, 1, 2).float().div_(255)


class TorchBackend:
    """Runs a copy of the model, in float32, or with ``half`` in the device's fast type; geometry stays float32."""

    shape: tuple[int, int] | None = None
    streams = 1

    def __init__(self, model: RSTModel, meta: ModelMetadata, device: torch.device, half: bool = False) -> None:
        self.meta, self.device = meta, device
        self.batch_pixels = 2**20 if device.type == "cpu" else 2**23
        self.dtype = fast_dtype(device) if half else torch.float32
        if half and self.dtype == torch.float32:
            console.warn(f"half=True would gain nothing on this {device.type}, so the network runs in float32")
        self.network = model.for_inference().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def __call__(self, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        with torch.inference_mode(), torch.autocast(self.device.type, self.dtype, self.dtype != torch.float32):
            output, orientation = self.network(to_input(torch.from_numpy(np.ascontiguousarray(images)), self.device))
        return output.cpu().numpy(), orientation.cpu().numpy()
