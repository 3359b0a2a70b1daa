"""OpenVINO models and ONNX files on OpenVINO, which is the fastest way on CPUs that have bfloat16."""

import sys
import threading
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from rstyolo.backends.base import RuntimeSettings
from rstyolo.backends.exported import ExportedBackend, stream_count
from rstyolo.backends.stock_export import StockSession, is_stock_export
from rstyolo.backends.stored_metadata import file_in_folder, folder_properties
from rstyolo.structures.export_metadata import ExportMetadata
from rstyolo.utils.errors import UserError

_FIRST_RUN = threading.Lock()
"""OpenVINO sets up its NumPy types in its first run, and can hang if two threads do that at once."""


def import_openvino() -> Any:
    """Import OpenVINO without its converter, which reports every import to an analytics server."""
    if "openvino" not in sys.modules:
        sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]  # makes its import fail, which it allows
    try:
        import openvino
    finally:
        if sys.modules.get("openvino.tools.ovc", True) is None:
            del sys.modules["openvino.tools.ovc"]
    return openvino


@cache
def shared_core() -> Any:
    """Return the process's one ``Core``.

    Each one replaces the stack for signal handlers, and puts the earlier stack back when it is freed. With several,
    that stack may be gone by then, and the next signal kills the process.
    """
    return import_openvino().Core()


class OpenVinoSession:
    """A graph on the CPU."""

    def __init__(self, path: Path, streams: int, half: bool) -> None:
        """With ``half``, convolutions run in bfloat16 where the CPU has it; the geometry stays float32."""
        openvino = import_openvino()
        core = shared_core()
        narrow = half and "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        precision = "bf16" if narrow else "f32"
        config = {"NUM_STREAMS": streams, "INFERENCE_PRECISION_HINT": precision, "ENABLE_CPU_PINNING": False}
        refusal = UserError(f"OpenVINO cannot run {path}: it is damaged, or was exported with nms=True")
        try:
            model = core.read_model(path)
            if model.input(0).element_type == openvino.Type.u8:  # compiling the loops of NMS would use up the memory
                raise refusal
            self._compiled = core.compile_model(model, "CPU", config)
        except RuntimeError:
            raise refusal from None
        self.properties = model.get_rt_info(["framework"]).value if model.has_rt_info(["framework"]) else {}
        self.input_shape = [side.get_length() if side.is_static else None for side in model.input(0).partial_shape]
        self._per_thread = threading.local()

    def __call__(self, *inputs: np.ndarray) -> dict[str, np.ndarray]:
        if hasattr(self._per_thread, "request"):
            return self._infer(inputs)
        with _FIRST_RUN:
            self._per_thread.request = self._compiled.create_infer_request()
            return self._infer(inputs)

    def _infer(self, inputs: tuple[np.ndarray, ...]) -> dict[str, np.ndarray]:
        outputs = self._per_thread.request.infer(list(inputs), share_inputs=True)
        return {name: values for port, values in outputs.items() for name in port.names}


def load(path: Path, settings: RuntimeSettings) -> ExportedBackend:
    """Open an ONNX file, an _openvino_model folder, or the .xml file in it."""
    graph = file_in_folder(path, ".xml")
    session = OpenVinoSession(graph, stream_count(settings), settings.half)
    properties = folder_properties(graph.parent) if graph.suffix.lower() == ".xml" else session.properties
    if graph.suffix.lower() == ".onnx" and is_stock_export(properties):
        stock = StockSession(session, properties, session.input_shape, half=False, source=path)
        return ExportedBackend(stock, stock.exported, settings)
    exported = ExportMetadata.from_properties(properties, path)
    return ExportedBackend(session, exported, settings)
