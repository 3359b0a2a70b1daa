"""The table of export formats."""

from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from rstyolo.backends.registry import BACKENDS, Runtime

if TYPE_CHECKING:
    from rstyolo.export.conversion import Conversion


@dataclass(frozen=True)
class Format:
    """One value of ``format=``. ``rstyolo.export.<writer>`` has its ``write(conversion, path)``."""

    writer: str
    suffix: str  # follows the weights' stem, as in Ultralytics; one without a dot names a folder
    backend: str  # the row of BACKENDS that runs it
    packages: tuple[str, ...]  # that writing and checking it need
    keys: tuple[str, ...]  # which it takes, of those that not every format does

    @property
    def runtime(self) -> Runtime:
        """What runs this format."""
        return BACKENDS[self.backend]

    def missing_packages(self) -> list[str]:
        """Return the packages that this format needs and that are not installed."""
        return [package for package in self.packages if not find_spec(package)]

    def write(self, conversion: "Conversion", path: Path) -> None:
        """Write the file or folder, with its metadata and its second stage."""
        import_module(f"rstyolo.export.{self.writer}").write(conversion, path)


FORMATS = {
    "onnx": Format(
        writer="onnx",
        suffix=".onnx",
        backend="onnxruntime",
        packages=("onnx", "onnxruntime"),
        keys=("batch", "dynamic", "half", "int8", "nms"),
    ),
    "openvino": Format(
        writer="openvino",
        suffix="_openvino_model",
        backend="openvino",
        packages=("onnx", "openvino"),
        keys=("batch", "dynamic", "half", "int8"),
    ),
    "torchscript": Format(
        writer="torchscript",
        suffix=".torchscript",
        backend="torchscript",
        packages=("onnx",),
        keys=("batch", "dynamic", "half"),
    ),
    "ncnn": Format(
        writer="ncnn",
        suffix="_ncnn_model",
        backend="ncnn",
        packages=("onnx", "ncnn", "pnnx"),
        keys=("half",),
    ),
    "engine": Format(
        writer="tensorrt",
        suffix=".engine",
        backend="tensorrt",
        packages=("onnx", "tensorrt"),
        keys=("batch", "dynamic", "half", "workspace"),
    ),
}
