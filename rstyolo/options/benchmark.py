"""The keys of ``rstyolo benchmark``."""

from dataclasses import dataclass

from rstyolo.options.base import DataOptions, key


@dataclass(frozen=True, kw_only=True)
class BenchmarkOptions(DataOptions):
    """Measure speed and accuracy on each back end of this machine."""

    model: str = key(help="one of our .pt or .onnx files, or a bundled model's name")
    imgsz: int | None = key(None, help="longer side of the input; the model's own if not given", low=32)
    device: str | None = key(None, help="cpu, a CUDA index such as 0, or mps; the best one present if not given")
    verbose: bool = key(True, help="print progress and results")
