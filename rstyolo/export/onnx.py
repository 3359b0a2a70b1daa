"""From a torch model to an ONNX graph."""

import io
import warnings
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from rstyolo.backends.onnx_metadata import describe
from rstyolo.export.nms_graph import FinalDetections
from rstyolo.models.model import RSTModel
from rstyolo.structures.metadata import ModelMetadata

COMPILED_COPY = {"batch": 1, "dynamic": True, "half": False, "int8": False, "nms": False, "opset": 18}
"""The settings of the graph through which a ``.pt`` file runs."""


class _Half(nn.Module):
    """The network in float16, but for its last layers and the geometry after them."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network.half()
        for branch in (*network.head.cv2, *network.head.cv3, *network.head.cv4):
            branch[-1].float()

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        return self.network(images.half())


def _tidy(graph: onnx.GraphProto, shapes: dict[str, list[int | str]], opset: int) -> None:
    for value in graph.output:
        for dim, side in zip(value.type.tensor_type.shape.dim, shapes[value.name], strict=False):
            setattr(dim, "dim_param" if isinstance(side, str) else "dim_value", side)
    for node in graph.node:
        node.doc_string = ""  # it may hold the paths of source files
        if node.op_type == "Resize" and any(each.s == b"linear" for each in node.attribute) and opset >= 18:
            node.attribute.append(onnx.helper.make_attribute("antialias", 1))  # torch cannot export this itself


def build_graph(
    model: RSTModel, meta: ModelMetadata, size: tuple[int, int], settings: dict[str, Any]
) -> onnx.ModelProto:
    """Trace a model for inputs of this height and width, and attach its metadata."""
    network: nn.Module = _Half(model.for_inference()) if settings["half"] else model.for_inference()
    batch: int | str = "batch" if settings["dynamic"] else settings["batch"]
    anchors = "anchors" if settings["dynamic"] else sum(size[0] * size[1] // int(s) ** 2 for s in model.head.stride)
    shapes: dict[str, list[int | str]] = {
        "output0": [batch, len(meta.names) + 5, anchors],
        "orientation": [batch, 1 + 2 * meta.heading, anchors],
    }
    free = {"images": {0: "batch", 2: "height", 3: "width"}} if settings["dynamic"] else {}
    example = torch.zeros((1, 3, 64, 96) if settings["dynamic"] else (settings["batch"], 3, *size))
    buffer = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # the tracer's, about constants; each export is checked by its results
        if settings["nms"]:
            network = FinalDetections(network, meta, size, settings["dynamic"], settings["conf"], settings["iou"])
            tails: dict[str, list[int]] = {"output0": [7], "corners": [4, 2]}
            shapes = {name: [1, "detections", *tails.get(name, [])] for name in network.names}
            free = {"images": {1: "height", 2: "width"}}
            example = torch.randint(256, (1, *size, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
        free |= {name: {i: side for i, side in enumerate(own) if isinstance(side, str)} for name, own in shapes.items()}
        names = {"input_names": ["images"], "output_names": list(shapes), "dynamic_axes": free}
        torch.onnx.export(network.eval(), (example,), buffer, opset_version=settings["opset"], dynamo=False, **names)  # type: ignore[arg-type]
    graph = onnx.load_from_string(buffer.getvalue())
    _tidy(graph.graph, shapes, settings["opset"])
    onnx.helper.set_model_props(graph, describe(meta, size, settings, list(shapes)))
    return graph
