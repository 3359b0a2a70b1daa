"""8-bit convolutions, calibrated on training images."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization

from rstyolo.backends.base import to_nchw

_HIDDEN_CLASS_LAYER = re.compile(r"/cv3\.\d+\.[01][/.]")


class _Feeder(quantization.CalibrationDataReader):
    def __init__(self, batches: Iterable[np.ndarray]) -> None:
        self._inputs = ({"images": to_nchw(images)} for images in batches)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._inputs, None)


def _stays_float(name: str, head: str) -> bool:
    """Attention stays, and so does all from the head on but the class branch: 8 bits round an angle by 0.4°."""
    if name.startswith(head):
        return not _HIDDEN_CLASS_LAYER.search(name)
    return "/attn/" in name or "/model." not in name


def quantize(path: Path, batches: Iterable[np.ndarray]) -> None:
    """Rewrite a float32 graph in QDQ form, with ranges from (B, H, W, 3) uint8 BGR batches."""
    model = onnx.load(path)
    nodes = model.graph.node
    last_convolution = [node for node in nodes if node.op_type == "Conv"][-1]
    head = last_convolution.name.split("/cv")[0] + "/"
    precise = [node.name for node in nodes if _stays_float(node.name, head)]
    quantization.quant_utils.add_pre_process_metadata(
        model
    )  # else it advises on pre-processing, through the root logger
    quantization.quantize_static(
        model,
        path,
        _Feeder(batches),
        op_types_to_quantize=["Conv", "Sigmoid", "Mul", "Add", "Concat", "MaxPool", "Split", "Resize"],
        nodes_to_exclude=precise,
        per_channel=True,
        reduce_range=True,  # 7-bit weights: on CPUs without VNNI, sums of 8-bit products saturate
        activation_type=quantization.QuantType.QUInt8,
        calibration_providers=["CPUExecutionProvider"],
    )
