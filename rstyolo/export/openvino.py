"""OpenVINO's own format, from the ONNX graph.

``openvino.convert_model`` wraps the same reader, and reports each call to an analytics server, so it is not used.
"""

from pathlib import Path

from rstyolo.backends.openvino import import_openvino, shared_core
from rstyolo.backends.stored_metadata import write_folder_properties
from rstyolo.export.conversion import Conversion
from rstyolo.export.onnx import detector_graph, with_refiner


def write(conversion: Conversion, path: Path) -> None:
    """Write a folder with the model's .xml and .bin files."""
    openvino = import_openvino()
    model = shared_core().read_model(detector_graph(conversion).SerializeToString())
    path.mkdir()
    stem = path.name.removesuffix("_openvino_model") or "model"
    openvino.save_model(model, path / f"{stem}.xml", compress_to_fp16=False)  # that would round the geometry too
    write_folder_properties(path, with_refiner(conversion).to_properties())
