"""8-bit convolutions, calibrated on training images."""

import logging
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization

from rstyolo.backends.onnxruntime import to_nchw

_HIDDEN_CLASS_LAYER = re.compile(r"/cv3\.\d+\.[01][/.]")


class _Feeder(quantization.CalibrationDataReader):
    def __init__(self, batches: Iterable[np.ndarray]) -> None:
        self._inputs = ({"images": to_nchw(images)} for images in batches)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._inputs, None)


def quantize(path: Path, batches: Iterable[np.ndarray]) -> None:
    """Rewrite a float32 graph in QDQ form, with ranges from (B, H, W, 3) uint8 BGR batches."""
    model = onnx.load(path)
    nodes = model.graph.node
    last_conv = max(index for index, node in enumerate(nodes) if node.op_type == "Conv")
    head = nodes[last_conv].name.split("/cv")[0] + "/"
    # Attention, and the head but for the class branch's hidden layers, stay float32: 8 bits round an angle by 0.4°.
    names = (node.name for node in nodes)
    precise = [x for x in names if "/attn/" in x or (x.startswith(head) and not _HIDDEN_CLASS_LAYER.search(x))]
    logging.disable(logging.WARNING)  # it advises on pre-processing through the root logger
    try:
        quantization.quantize_static(
            model,
            path,
            _Feeder(batches),
            op_types_to_quantize=["Conv", "Sigmoid", "Mul", "Add", "Concat", "MaxPool", "Split", "Resize"],
            nodes_to_exclude=precise,
            per_channel=True,
            reduce_range=True,  # 7-bit weights: on processors without VNNI, sums of 8-bit products saturate
            activation_type=quantization.QuantType.QUInt8,
            calibration_providers=["CPUExecutionProvider"],
        )
    finally:
        logging.disable(logging.NOTSET)
