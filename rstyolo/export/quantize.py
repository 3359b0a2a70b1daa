"""8-bit convolutions, calibrated on training images."""

import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization

from rstyolo.backends.base import to_nchw
from rstyolo.export.conversion import Conversion
from rstyolo.inference.frames import Frame
from rstyolo.inference.pipeline import Pipeline
from rstyolo.options.detect import DetectOptions
from rstyolo.structures.refiner_output import RefinerOutput

Inputs = dict[str, np.ndarray]

_LAYER = re.compile(r".*?/model\.\d+/")  # how the names of one layer's nodes begin
_HIDDEN_BRANCH_LAYER = re.compile(r"/cv\d\.\d+\.[01][/.]")
_STEM = re.compile(r"/model\.0/(conv|act)/|/body\.0/")  # on three channels, 8 bits are no faster than float32
_DETECTOR_OPERATORS = ["Conv", "Sigmoid", "Mul", "Add", "Concat", "MaxPool", "Split", "Resize"]
_LEAST_CROPS = 100  # fewer may not show the range of the second stage's values


class _Feeder(quantization.CalibrationDataReader):
    def __init__(self, inputs: Iterable[Inputs]) -> None:
        self._inputs = iter(inputs)

    def get_next(self) -> Inputs | None:
        return next(self._inputs, None)


def _quantized(
    graph: onnx.ModelProto, inputs: Iterable[Inputs], operators: list[str], precise: Iterable[str] = ()
) -> onnx.ModelProto:
    """Return a graph in QDQ form. Its first convolution and the ``precise`` nodes stay float32."""
    stem = [node.name for node in graph.graph.node if _STEM.search(node.name)]
    # Without this note, it advises on pre-processing through the root logger.
    quantization.quant_utils.add_pre_process_metadata(graph)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "int8.onnx")
        quantization.quantize_static(
            graph,
            path,
            _Feeder(inputs),
            op_types_to_quantize=operators,
            nodes_to_exclude=[*stem, *precise],
            per_channel=True,
            reduce_range=True,  # 7-bit weights: on CPUs without VNNI, sums of 8-bit products saturate
            activation_type=quantization.QuantType.QUInt8,
            calibration_providers=["CPUExecutionProvider"],
        )
        return onnx.load(path)


def _stays_float(name: str, head: str) -> bool:
    """Attention stays, and so does all from the head's last layers on: 8 bits round an angle by 0.4°."""
    if name.startswith(head):
        return not _HIDDEN_BRANCH_LAYER.search(name)
    return "/attn/" in name or "/model." not in name


def quantized_detector(graph: onnx.ModelProto, conversion: Conversion) -> onnx.ModelProto:
    """Return the first stage's graph with 8-bit convolutions."""
    nodes = graph.graph.node
    last_convolution = [node for node in nodes if node.op_type == "Conv"][-1]
    head = _LAYER.match(last_convolution.name)
    assert head
    batch = len(conversion.example())
    inputs = ({"images": to_nchw(np.stack([image] * batch))} for image in conversion.int8_images)
    precise = [node.name for node in nodes if _stays_float(node.name, head[0])]
    return _quantized(graph, inputs, _DETECTOR_OPERATORS, precise)


def _refiner_inputs(conversion: Conversion) -> list[Inputs]:
    """Return what the second stage is given when the model runs on the calibration images."""
    backend, inputs = conversion.torch_backend(), []
    refiner = backend.refiner
    assert refiner

    def record(crops: np.ndarray, log_sides: np.ndarray) -> RefinerOutput:
        inputs.append({"crops": crops, "log_sides": log_sides.astype(np.float32)})
        return refiner(crops, log_sides)

    backend.refiner = record
    pipeline = Pipeline(backend, DetectOptions(tile=False), quiet=True)
    for image in conversion.int8_images:
        pipeline.detect(Frame.of(image))
    return inputs


def quantized_refiner(graph: onnx.ModelProto, conversion: Conversion) -> onnx.ModelProto:
    """Return the second stage's graph with 8-bit convolutions, or as it is if the model finds too few objects."""
    inputs = _refiner_inputs(conversion)
    if sum(len(each["crops"]) for each in inputs) < _LEAST_CROPS:
        return graph
    return _quantized(graph, inputs, ["Conv", "Relu"])
