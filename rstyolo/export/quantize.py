"""8-bit convolutions, calibrated on training images."""

import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization

from rstyolo.backends.base import to_nchw

_LAYER = re.compile(r".*?/model\.\d+/")  # how the names of one layer's nodes begin
_HIDDEN_CLASS_LAYER = re.compile(r"/cv3\.\d+\.[01][/.]")


class _Feeder(quantization.CalibrationDataReader):
    def __init__(self, images: Iterable[np.ndarray], batch: int) -> None:
        self._inputs = ({"images": to_nchw(np.stack([image] * batch))} for image in images)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._inputs, None)


def _stays_float(name: str, head: str) -> bool:
    """Attention stays, and so does all from the head on but the class branch: 8 bits round an angle by 0.4°."""
    if name.startswith(head):
        return not _HIDDEN_CLASS_LAYER.search(name)
    return "/attn/" in name or "/model." not in name


def quantized(graph: onnx.ModelProto, images: Iterable[np.ndarray], batch: int) -> onnx.ModelProto:
    """Return a float32 graph that takes ``batch`` images in QDQ form, with ranges from (H, W, 3) uint8 BGR images."""
    nodes = graph.graph.node
    last_convolution = [node for node in nodes if node.op_type == "Conv"][-1]
    head = _LAYER.match(last_convolution.name)
    assert head
    precise = [node.name for node in nodes if _stays_float(node.name, head[0])]
    # Without this note, it advises on pre-processing through the root logger.
    quantization.quant_utils.add_pre_process_metadata(graph)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "int8.onnx")
        quantization.quantize_static(
            graph,
            path,
            _Feeder(images, batch),
            op_types_to_quantize=["Conv", "Sigmoid", "Mul", "Add", "Concat", "MaxPool", "Split", "Resize"],
            nodes_to_exclude=precise,
            per_channel=True,
            reduce_range=True,  # 7-bit weights: on CPUs without VNNI, sums of 8-bit products saturate
            activation_type=quantization.QuantType.QUInt8,
            calibration_providers=["CPUExecutionProvider"],
        )
        return onnx.load(path)
