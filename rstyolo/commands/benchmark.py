"""``rstyolo benchmark``."""

import tempfile
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from rstyolo.commands import export
from rstyolo.commands.measuring import Measurement, measure, print_measurements
from rstyolo.data.dataset import load_dataset
from rstyolo.loading import find_weights, is_export
from rstyolo.options.benchmark import BenchmarkOptions
from rstyolo.options.detect import DetectOptions
from rstyolo.options.export import ExportOptions
from rstyolo.utils import console


def _of_checkpoint(
    options: BenchmarkOptions, keys: DetectOptions, scratch: Path
) -> list[tuple[str, str, DetectOptions]]:
    """List the ways in which this machine can run a ``.pt`` file, exporting it where one needs that."""
    import torch

    from rstyolo.backends.devices import fast_dtype, torch_device

    device = torch_device(options.device)
    ways = [(f"torch float32 on {device}", options.model, replace(keys, backend="torch"))]
    if (narrow := fast_dtype(device)) != torch.float32:
        name = f"torch {str(narrow).removeprefix('torch.')} on {device}"
        ways.append((name, options.model, replace(keys, backend="torch", half=True)))
    place = "cuda" if device.type == "cuda" else "cpu"
    keys = keys if place == "cuda" else replace(keys, device="cpu")
    ways.append((f"onnxruntime float32 on {place}", options.model, replace(keys, backend="onnxruntime")))
    wanted = ExportOptions(model=options.model, out=str(scratch / "narrow.onnx"), imgsz=options.imgsz, dynamic=True)
    data = {"data": options.data, "path": options.path, "labels": options.labels}
    export.write(replace(wanted, half=True) if place == "cuda" else replace(wanted, int8=True, **data))  # type: ignore[arg-type]
    return [*ways, (f"onnxruntime {'float16' if place == 'cuda' else 'int8'} on {place}", str(wanted.out), keys)]


def run(options: BenchmarkOptions) -> list[Measurement]:
    """Score and time the model on the validation split with each back end."""
    with console.verbosity(options.verbose), tempfile.TemporaryDirectory() as scratch:
        path, dataset = find_weights(options.model), load_dataset(options, ("val",))
        keys = DetectOptions(imgsz=options.imgsz, device=options.device)
        ways = [("onnxruntime", options.model, keys)]
        if not is_export(path):
            with console.verbosity(False):
                ways = _of_checkpoint(options, keys, Path(scratch))
        if find_spec("openvino") and (options.device or "cpu") == "cpu":
            ways.append(("OpenVINO float32 on cpu", options.model, replace(keys, backend="openvino")))
            ways.append(("OpenVINO half on cpu", options.model, replace(keys, backend="openvino", half=True)))
        measurements = [measure(*way, dataset) for way in ways]
        print_measurements(measurements)
    return measurements
