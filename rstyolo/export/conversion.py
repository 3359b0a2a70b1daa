"""What every format's writer is given, and the network that each of them traces."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from rstyolo.backends.torch import TorchBackend
from rstyolo.models.model import RSTModel
from rstyolo.structures.export_metadata import ExportMetadata
from rstyolo.structures.network_output import NetworkOutput


class _HalfDetector(nn.Module):
    """The detector in float16, but for its last layers and the geometry after them."""

    def __init__(self, network: RSTModel) -> None:
        super().__init__()
        self.network = network.half()
        for layer in network.head.output_layers():
            layer.float()

    def forward(self, images: Tensor) -> NetworkOutput:
        return self.network(images.half())


class Packed(nn.Module):
    """The detector with the outputs of an export without NMS."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        return self.network(images).pack()


@dataclass(frozen=True)
class Conversion:
    """A model, and what is to become of it."""

    model: RSTModel
    exported: ExportMetadata
    int8_images: Sequence[np.ndarray] = ()  # (H, W, 3) uint8 BGR inputs, from which int8 takes its ranges
    device: str | None = None  # for which an engine is built
    workspace: float | None = None  # GiB that building an engine may use

    def with_settings(self, **changes: Any) -> Self:
        """Return the conversion of the same model with other ``GraphSettings``."""
        return replace(self, exported=replace(self.exported, settings=replace(self.exported.settings, **changes)))

    def detector(self) -> nn.Module:
        """Return a copy of the first stage, in the precision that was asked for."""
        network = self.model.for_inference()
        return _HalfDetector(network) if self.exported.settings.half else network

    def torch_backend(self) -> TorchBackend:
        """Return the model as it is, on the CPU, for inputs of the export's shape."""
        backend = TorchBackend(self.model, self.exported.model, torch.device("cpu"))
        backend.shape = self.exported.shape
        return backend

    def example(self) -> Tensor:
        """Return an input of the first stage to trace with."""
        if self.exported.settings.dynamic:
            return torch.zeros(1, 3, 64, 96)
        return torch.zeros(self.exported.settings.batch, 3, *self.exported.shape)


@contextmanager
def tracing() -> Iterator[None]:
    """Silence the tracer's warnings about constants: each export is checked by its results instead."""
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        yield
