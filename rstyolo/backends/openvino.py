"""An ONNX file on OpenVINO, which is the fastest way on processors that have bfloat16."""

import sys
import threading
from pathlib import Path
from typing import Any

import numpy as np

from rstyolo.utils.errors import UserError


def _runtime() -> Any:
    """Import OpenVINO without its converter, which reports every import to an analytics server."""
    if "openvino" not in sys.modules:
        sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]  # makes its import fail, which it allows
    try:
        import openvino
    finally:
        if sys.modules.get("openvino.tools.ovc", True) is None:
            del sys.modules["openvino.tools.ovc"]
    return openvino


class OpenVinoSession:
    """A graph on the processor, with the ``run`` of an onnxruntime session. Several threads may call it at once."""

    def __init__(self, path: Path, streams: int, half: bool) -> None:
        """With ``half``, convolutions run in bfloat16 where the processor has it; the geometry stays float32."""
        core = _runtime().Core()
        narrow = half and "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        try:
            model = core.read_model(path)
            self.metadata = {"rstyolo": model.get_rt_info(["framework", "rstyolo"]).astype(str)}
            settings = {"NUM_STREAMS": streams, "INFERENCE_PRECISION_HINT": "bf16" if narrow else "f32"}
            self._compiled = core.compile_model(model, "CPU", settings | {"ENABLE_CPU_PINNING": False})
        except RuntimeError:
            raise UserError(f"{path} is damaged, or is no rstyolo export that OpenVINO can run") from None
        self._own = threading.local()

    def run(self, names: list[str] | None, inputs: dict[str, np.ndarray]) -> list[np.ndarray]:
        """Return the named outputs, or all."""
        if not hasattr(self._own, "request"):
            self._own.request = self._compiled.create_infer_request()
        outputs = self._own.request.infer(inputs, share_inputs=True)
        return [outputs[name] for name in names or range(len(outputs))]
