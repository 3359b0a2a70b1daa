"""TorchScript, for libtorch."""

import io
import json
from pathlib import Path
from typing import Any

import torch

from rstyolo.backends.stored_metadata import TORCHSCRIPT_ENTRY
from rstyolo.export.conversion import Conversion, Packed, tracing
from rstyolo.export.onnx import with_refiner


def _follow_input_device(graph: Any) -> None:
    """Let the tensors that a ``torch.Graph`` creates lie where its input does. Tracing has fixed them to the CPU."""
    _, images = graph.inputs()
    device = graph.create("prim::device", [images])
    device.output().setType(torch.DeviceObjType.get())
    graph.prependNode(device)
    for constant in graph.findAllNodes("prim::Constant"):
        if isinstance(constant.output().type(), torch.DeviceObjType):
            constant.output().replaceAllUsesWith(device.output())


def write(conversion: Conversion, path: Path) -> None:
    """Write one file that runs on any device."""
    metadata = json.dumps(with_refiner(conversion).to_properties())
    buffer = io.BytesIO()
    with tracing():
        traced = torch.jit.trace(Packed(conversion.detector()).eval(), conversion.example(), check_trace=False)
        frozen = torch.jit.freeze(traced, optimize_numerics=False)
        _follow_input_device(frozen.graph)
        torch.jit.save(frozen, buffer, {TORCHSCRIPT_ENTRY: metadata})
    path.write_bytes(buffer.getbuffer())
