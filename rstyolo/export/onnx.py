"""From a torch model to an ONNX graph."""

import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from rstyolo.export.conversion import Conversion, Packed, tracing
from rstyolo.export.end_to_end import EndToEnd
from rstyolo.geometry.roi import CROP_HEIGHT, CROP_WIDTH
from rstyolo.models.model import RSTModel
from rstyolo.structures.export_metadata import PLAIN_OUTPUTS, ExportMetadata, GraphSettings
from rstyolo.structures.metadata import ModelMetadata

_LARGE_BYTES = 2**12

Shapes = Mapping[str, Sequence[int | str]]
"""The tensors of a graph by name. A side that may vary has a name."""


def _graphs_within(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    """Yield a graph, and the bodies of its loops and branches."""
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.type == onnx.AttributeProto.GRAPH:
                yield from _graphs_within(attribute.g)


def _tidy(graph: onnx.GraphProto) -> None:
    """Drop the paths of source files, and store equal constants once: tracing copies weights for each pass."""
    names: dict[bytes, str] = {}
    for node in graph.node:
        node.ClearField("doc_string")  # onnx's own strip_doc_string fails with protobuf 7 in all but its last versions
        if node.op_type == "Constant" and node.ByteSize() > _LARGE_BYTES:
            first = names.setdefault(node.attribute[0].t.SerializeToString(), node.output[0])
            if first != node.output[0]:
                node.CopyFrom(onnx.helper.make_node("Identity", [first], node.output))


def _trace(
    module: nn.Module, examples: tuple[Tensor, ...], inputs: Shapes, outputs: Shapes, opset: int
) -> onnx.ModelProto:
    free_axes = {
        name: {axis: side for axis, side in enumerate(shape) if isinstance(side, str)}
        for name, shape in {**inputs, **outputs}.items()
    }
    buffer = io.BytesIO()
    with tracing():
        torch.onnx.export(
            module.eval(),
            examples,
            buffer,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes=free_axes,
            opset_version=opset,
            dynamo=False,
        )
    graph = onnx.load_from_string(buffer.getvalue())
    for value in graph.graph.output:
        for dim, side in zip(value.type.tensor_type.shape.dim, outputs[value.name], strict=False):
            setattr(dim, "dim_param" if isinstance(side, str) else "dim_value", side)
    for part in _graphs_within(graph.graph):
        _tidy(part)
    return graph


def with_refiner(conversion: Conversion) -> ExportMetadata:
    """Return the metadata of an export without NMS, which carries the second stage as a graph of its own."""
    exported, refiner = conversion.exported, conversion.model.refiner
    if refiner is None or not exported.model.refiner:
        return exported
    examples = torch.zeros(2, CROP_HEIGHT, CROP_WIDTH, 3, dtype=torch.uint8), torch.zeros(2, 2)
    inputs: Shapes = {"crops": ["boxes", CROP_HEIGHT, CROP_WIDTH, 3], "log_sides": ["boxes", 2]}
    outputs: Shapes = {
        "deltas": ["boxes", 5],
        "quality_logits": ["boxes", len(exported.model.names)],
        "front_logits": ["boxes", 4],
        "log_error": ["boxes"],
    }
    graph = _trace(refiner.for_inference(), examples, inputs, outputs, GraphSettings.opset)
    if exported.settings.int8:
        from rstyolo.export.quantize import quantized_refiner

        graph = quantized_refiner(graph, conversion)
    return replace(exported, refiner_graph=graph.SerializeToString())


def detector_graph(conversion: Conversion) -> onnx.ModelProto:
    """Return the first stage alone, as other programs expect it, without metadata."""
    settings, example = conversion.exported.settings, conversion.example()
    module = Packed(conversion.detector())
    outputs: dict[str, list[int | str]] = {
        name: list(tensor.shape) for name, tensor in zip(PLAIN_OUTPUTS, module(example), strict=True)
    }
    inputs: Shapes = {"images": list(example.shape)}
    if settings.dynamic:
        inputs = {"images": ["batch", 3, "height", "width"]}
        outputs = {name: ["batch", columns, "anchors"] for name, (_, columns, _) in outputs.items()}
    graph = _trace(module, (example,), inputs, outputs, settings.opset)
    if settings.int8:
        from rstyolo.export.quantize import quantized_detector

        return quantized_detector(graph, conversion)
    return graph


def _end_to_end_graph(conversion: Conversion) -> onnx.ModelProto:
    exported = conversion.exported
    with tracing():
        module = EndToEnd(conversion)
    noise = torch.Generator().manual_seed(0)
    example = torch.randint(256, (1, *exported.shape, 3), dtype=torch.uint8, generator=noise)
    inputs: Shapes = {"images": [1, "height", "width", 3]}
    return _trace(module, (example,), inputs, exported.final_outputs(), exported.settings.opset)


def _with_metadata(conversion: Conversion) -> onnx.ModelProto:
    if conversion.exported.settings.nms:
        graph, exported = _end_to_end_graph(conversion), conversion.exported
    else:
        graph, exported = detector_graph(conversion), with_refiner(conversion)
    onnx.helper.set_model_props(graph, exported.to_properties())
    return graph


def build_graph(
    model: RSTModel, meta: ModelMetadata, shape: tuple[int, int], settings: GraphSettings
) -> onnx.ModelProto:
    """Return a model as a graph for inputs of this height and width, with its metadata, unchecked."""
    return _with_metadata(Conversion(model, ExportMetadata(meta, shape, settings)))


def write(conversion: Conversion, path: Path) -> None:
    """Write an ONNX file."""
    graph = _with_metadata(conversion)
    onnx.checker.check_model(graph)
    path.write_bytes(graph.SerializeToString())
