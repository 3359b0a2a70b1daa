"""TorchScript files on torch."""

import io
import warnings
from pathlib import Path

import numpy as np
import torch

from rstyolo.backends.base import RuntimeSettings
from rstyolo.backends.exported import ExportedBackend, require_exported_half
from rstyolo.backends.stored_metadata import torchscript_properties
from rstyolo.structures.export_metadata import PLAIN_OUTPUTS, ExportMetadata
from rstyolo.utils.errors import UserError


class TorchScriptSession:
    """A traced network on one device."""

    def __init__(self, path: Path, device: str) -> None:
        self._device = torch.device(device)
        try:
            with warnings.catch_warnings(action="ignore"):  # that TorchScript is deprecated, which the docs say
                self._module = torch.jit.load(io.BytesIO(path.read_bytes()), map_location=self._device)
        except RuntimeError:
            raise UserError(f"{path} is damaged, or is from a newer torch than {torch.__version__}") from None

    def __call__(self, *inputs: np.ndarray) -> dict[str, np.ndarray]:
        # Without the optimiser, which would spend the first runs of each input shape on profiling.
        with torch.inference_mode(), torch.jit.optimized_execution(False):
            outputs = self._module(*(torch.from_numpy(values).to(self._device) for values in inputs))
        return {name: values.cpu().numpy() for name, values in zip(PLAIN_OUTPUTS, outputs, strict=True)}


def load(path: Path, settings: RuntimeSettings) -> ExportedBackend:
    """Open a .torchscript file. One without our metadata is not given to torch."""
    exported = ExportMetadata.from_properties(torchscript_properties(path), path)
    require_exported_half(exported, settings)
    one_stream = RuntimeSettings(settings.device)  # torch shares each run among all cores
    return ExportedBackend(TorchScriptSession(path, settings.device), exported, one_stream)
