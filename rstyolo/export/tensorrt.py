"""A TensorRT engine, built from the ONNX graph for one GPU."""

from pathlib import Path
from typing import Any

import tensorrt

from rstyolo.backends import tensorrt as backend
from rstyolo.backends.devices import select_device, torch_problem
from rstyolo.backends.stored_metadata import write_engine
from rstyolo.export.conversion import Conversion
from rstyolo.export.onnx import detector_graph, with_refiner
from rstyolo.structures.metadata import STRIDE
from rstyolo.utils import console
from rstyolo.utils.errors import UserError

_LARGEST_GROWTH = 2  # a dynamic engine takes sides up to this many times those of imgsz


def _parse(builder: Any, graph: bytes) -> Any:
    """A strongly typed network keeps the graph's own types, so that half leaves the geometry in float32."""
    network = builder.create_network(1 << int(tensorrt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = tensorrt.OnnxParser(network, backend.LOGGER)
    if not parser.parse(graph):
        raise UserError(f"TensorRT {tensorrt.__version__} cannot read this model: {parser.get_error(0)}")
    return network, parser  # the parser owns the weights


def _configure(builder: Any, conversion: Conversion) -> Any:
    config = builder.create_builder_config()
    config.clear_flag(tensorrt.BuilderFlag.TF32)  # it would round float32 to 10 bits
    if conversion.workspace:
        config.set_memory_pool_limit(tensorrt.MemoryPoolType.WORKSPACE, int(conversion.workspace * 2**30))
    settings, (height, width) = conversion.exported.settings, conversion.exported.shape
    if settings.dynamic:
        profile = builder.create_optimization_profile()
        profile.set_shape(
            "images",
            min=(1, 3, STRIDE, STRIDE),
            opt=(settings.batch, 3, height, width),
            max=(settings.batch, 3, _LARGEST_GROWTH * height, _LARGEST_GROWTH * width),
        )
        config.add_optimization_profile(profile)
    return config


def write(conversion: Conversion, path: Path) -> None:
    """Write the engine after a header with its metadata, as Ultralytics does."""
    with backend.on_gpu(select_device(conversion.device, torch_problem)):
        builder = tensorrt.Builder(backend.LOGGER)
        network, _parser = _parse(builder, detector_graph(conversion).SerializeToString())
        console.note("Building the engine, which takes some minutes")
        engine = builder.build_serialized_network(network, _configure(builder, conversion))
    if engine is None:
        raise UserError("TensorRT could not build the engine; its own messages above say why")
    write_engine(path, bytes(engine), with_refiner(conversion).to_properties())
