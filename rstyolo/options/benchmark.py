"""The keys of ``rstyolo benchmark``."""

from dataclasses import dataclass
from typing import Literal

from rstyolo.options.base import DataOptions, key


@dataclass(frozen=True, kw_only=True)
class BenchmarkOptions(DataOptions):
    """Measure speed and accuracy on each back end of this machine."""

    model: str = key(help="a .pt file, an export, or a bundled model's name")
    format: Literal["onnx", "openvino", "torchscript", "ncnn", "engine"] | None = key(
        None, help="compare torch with this format alone; all installed ones if not given"
    )
    imgsz: int | None = key(None, help="longer side of the input; the model's own if not given", low=32)
    device: str | None = key(None, help="cpu, a CUDA index such as 0, or mps; the best one present if not given")
    verbose: bool = key(True, help="print progress and results")
