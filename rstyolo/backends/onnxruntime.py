"""ONNX graphs on onnxruntime."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from rstyolo.backends.base import RuntimeSettings
from rstyolo.backends.devices import GpuUnusable
from rstyolo.backends.exported import ExportedBackend, Session, require_exported_half, thread_count
from rstyolo.backends.stock_export import StockSession, is_stock_export
from rstyolo.structures.export_metadata import ExportMetadata
from rstyolo.utils.errors import UserError

_CUDA = "CUDAExecutionProvider"


class OnnxSession:
    """A graph, from a file or from its bytes, on one device and never another."""

    def __init__(self, graph: Path | bytes, device: str = "cpu", threads: int = 0) -> None:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.force_spinning_stop", "1")  # idle cores go to decoding and drawing
        providers: list[Any] = ["CPUExecutionProvider"]
        if device != "cpu":
            onnxruntime.preload_dlls()  # CUDA and cuDNN, from the packages that came with torch
            cuda = {
                "device_id": int(device.removeprefix("cuda:")),
                "cudnn_conv_algo_search": "HEURISTIC",
                "use_tf32": 0,
            }
            providers.insert(0, (_CUDA, cuda))
        source = graph if isinstance(graph, bytes) else os.fspath(graph)
        try:
            self._session = onnxruntime.InferenceSession(source, options, providers, enable_fallback=False)
        except Exception as error:  # its errors share no base class
            name = "the model" if isinstance(graph, bytes) else graph
            if device != "cpu" and "cuda" in str(error).lower():
                raise GpuUnusable(f"onnxruntime cannot start CUDA ({str(error)[:200]})") from None
            raise UserError(f"{name} is damaged, or is no ONNX model that runs here ({str(error)[:200]})") from None
        self._session.disable_fallback()
        if device != "cpu" and _CUDA not in self._session.get_providers():
            raise GpuUnusable("onnxruntime-gpu does not find the CUDA and cuDNN that it was built for")
        self.properties: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        self.first_input = self._session.get_inputs()[0]
        self._inputs = [value.name for value in self._session.get_inputs()]
        self._outputs = [output.name for output in self._session.get_outputs()]

    def __call__(self, *inputs: np.ndarray) -> dict[str, np.ndarray]:
        outputs = self._session.run(None, dict(zip(self._inputs, inputs, strict=True)))
        return dict(zip(self._outputs, outputs, strict=True))


def load(path: Path, settings: RuntimeSettings) -> ExportedBackend:
    """Open an ONNX file, ours or stock."""
    graph = OnnxSession(path, settings.device, thread_count(settings))
    session: Session = graph
    if is_stock_export(graph.properties):
        half = graph.first_input.type == "tensor(float16)"
        session = stock = StockSession(graph, graph.properties, graph.first_input.shape, half, path)
        exported = stock.exported
    else:
        exported = ExportMetadata.from_properties(graph.properties, path)
    require_exported_half(exported, settings)
    return ExportedBackend(session, exported, settings)
