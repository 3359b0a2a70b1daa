"""From a torch model to an ONNX graph."""

import io
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace

import onnx
import torch
from torch import Tensor, nn

from rstyolo.export.end_to_end import EndToEnd
from rstyolo.geometry.roi import CROP_HEIGHT, CROP_WIDTH
from rstyolo.inference.layout import Layout
from rstyolo.models.model import RSTModel
from rstyolo.models.refiner import Refiner
from rstyolo.options.detect import DetectOptions
from rstyolo.structures.export_metadata import ExportMetadata, GraphSettings
from rstyolo.structures.metadata import ModelMetadata
from rstyolo.structures.network_output import NetworkOutput

Shapes = Mapping[str, Sequence[int | str]]
"""The tensors of a graph by name. A side that may vary has a name."""


class _Half(nn.Module):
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


def _trace(
    module: nn.Module, examples: tuple[Tensor, ...], inputs: Shapes, outputs: Shapes, opset: int
) -> onnx.ModelProto:
    free_axes = {
        name: {axis: side for axis, side in enumerate(shape) if isinstance(side, str)}
        for name, shape in {**inputs, **outputs}.items()
    }
    buffer = io.BytesIO()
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
    onnx.helper.strip_doc_string(graph)  # they hold the paths of source files
    return graph


def _refiner_graph(refiner: Refiner, classes: int, opset: int) -> bytes:
    examples = torch.zeros(2, CROP_HEIGHT, CROP_WIDTH, 3, dtype=torch.uint8), torch.zeros(2, 2)
    inputs: Shapes = {"crops": ["boxes", CROP_HEIGHT, CROP_WIDTH, 3], "log_sides": ["boxes", 2]}
    outputs: Shapes = {
        "deltas": ["boxes", 5],
        "quality_logits": ["boxes", classes],
        "front_logits": ["boxes", 4],
        "log_error": ["boxes"],
    }
    return _trace(refiner.for_inference(), examples, inputs, outputs, opset).SerializeToString()


def _plain_graph(network: nn.Module, strides: Sequence[float], exported: ExportMetadata) -> onnx.ModelProto:
    settings, (height, width) = exported.settings, exported.shape
    images: list[int | str] = [settings.batch, 3, height, width]
    example = torch.zeros(settings.batch, 3, height, width)
    anchors: int | str = sum(height * width // int(stride) ** 2 for stride in strides)
    if settings.dynamic:
        images, example, anchors = ["batch", 3, "height", "width"], torch.zeros(1, 3, 64, 96), "anchors"
    outputs: Shapes = {
        "output0": [images[0], len(exported.model.names) + 5, anchors],
        "orientation": [images[0], 3 if exported.model.heading else 1, anchors],
    }
    return _trace(Packed(network), (example,), {"images": images}, outputs, settings.opset)


def _end_to_end_graph(network: nn.Module, refiner: Refiner | None, exported: ExportMetadata) -> onnx.ModelProto:
    layout = Layout.choose(exported.model, exported.shape, DetectOptions())
    module = EndToEnd(network, refiner and refiner.for_inference(), exported.model, layout, exported.settings)
    noise = torch.Generator().manual_seed(0)
    example = torch.randint(256, (1, *exported.shape, 3), dtype=torch.uint8, generator=noise)
    inputs: Shapes = {"images": [1, "height", "width", 3]}
    return _trace(module, (example,), inputs, module.output_shapes(), exported.settings.opset)


def build_graph(
    model: RSTModel, meta: ModelMetadata, shape: tuple[int, int], settings: GraphSettings
) -> onnx.ModelProto:
    """Trace a model for inputs of this height and width, and attach its metadata.

    Without ``nms``, the graph is the detector alone, as other programs expect. The second stage is then a graph of its
    own inside the metadata, where they do not look.
    """
    refiner = model.refiner if meta.refiner else None
    exported = ExportMetadata(meta, shape, replace(settings, end_to_end=settings.nms))
    network: nn.Module = _Half(model.for_inference()) if settings.half else model.for_inference()
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # the tracer's, about constants; each export is checked by its results
        if settings.nms:
            graph = _end_to_end_graph(network, refiner, exported)
        else:
            graph = _plain_graph(network, model.head.level_strides, exported)
            if refiner is not None:
                exported = replace(exported, refiner_graph=_refiner_graph(refiner, len(meta.names), settings.opset))
    onnx.helper.set_model_props(graph, exported.to_properties([output.name for output in graph.graph.output]))
    return graph
