"""``rstyolo benchmark``."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from rstyolo.backends.devices import fast_dtype, select_device, torch_device
from rstyolo.backends.registry import BACKENDS, Runtime
from rstyolo.commands.measuring import Measurement, Trial, measure, print_measurements
from rstyolo.data.dataset import load_dataset
from rstyolo.export.formats import FORMATS
from rstyolo.loading import find_weights, is_export
from rstyolo.options.benchmark import BenchmarkOptions
from rstyolo.options.detect import DetectOptions
from rstyolo.options.export import ExportOptions
from rstyolo.utils import console
from rstyolo.utils.errors import UserError


def _device_for(runtime: Runtime, device: str) -> str | None:
    """Return ``device`` if the runtime can use it, else the CPU; None if it cannot run here."""
    if device != "cpu" and runtime.check_device(device):
        device = "cpu"
    return None if runtime.needs_gpu and not device.startswith("cuda") else device


def _has_fast_half(device: str) -> bool:
    return bool(find_spec("torch")) and fast_dtype(torch_device(device)).itemsize == 2


def _trials(backend: str, model: Path | str, precision: str, device: str, options: BenchmarkOptions) -> Iterator[Trial]:
    """Yield the ways in which one back end runs one file."""
    detect_options = DetectOptions(imgsz=options.imgsz, device=device, backend=backend)  # type: ignore[arg-type]
    yield Trial(f"{backend} {precision} on {device}", str(model), detect_options)
    if BACKENDS[backend].narrows and precision != "int8" and _has_fast_half(device):
        yield Trial(f"{backend} half on {device}", str(model), replace(detect_options, half=True))


def _of_export(path: Path, options: BenchmarkOptions) -> Iterator[Trial]:
    """Yield a trial for each installed back end that opens an export."""
    if options.format:
        raise UserError(f"{path} is an export already: leave format out, or give the .pt that it came from")
    default, *others = (name for name, runtime in BACKENDS.items() if runtime.opens(path))
    device = select_device(options.device, BACKENDS[default].check_device)
    yield from _trials(default, path, "as exported", device, options)
    if BACKENDS[default].load(path, device).end_to_end:  # no other runs such a graph
        return
    for name in others:
        if find_spec(BACKENDS[name].package) and (usable := _device_for(BACKENDS[name], device)):
            yield from _trials(name, path, "as exported", usable, options)


def _exported(name: str, precision: str, device: str, options: BenchmarkOptions, folder: Path) -> Path:
    from rstyolo.commands import export

    export_options = ExportOptions(
        model=options.model,
        format=name,  # type: ignore[arg-type]
        out=str(folder / precision),
        imgsz=options.imgsz,
        half=precision == "float16",
        int8=precision == "int8",
        device=device,
        data=options.data,
        path=options.path,
        labels=options.labels,
    )
    with console.verbosity(False):
        return export.write(export_options)


def _of_checkpoint(options: BenchmarkOptions, folder: Path) -> Iterator[Trial]:
    """Yield torch, then each installed format in float32, and in float16 for a GPU or in int8 for the CPU."""
    device = str(torch_device(options.device))
    yield from _trials("torch", options.model, "float32", device, options)
    for name in [options.format] if options.format else FORMATS:
        target = FORMATS[name]
        usable = None if target.missing_packages() else _device_for(target.runtime, device)
        if not usable and not options.format:  # one that was asked for says why it cannot run
            continue
        usable = usable or device
        precisions = ["float32"]
        if usable == "cpu" and "int8" in target.keys:
            precisions.append("int8")
        elif usable != "cpu" and "half" in target.keys:
            precisions.append("float16")
        for precision in precisions:
            path = _exported(name, precision, usable, options, folder)
            yield from _trials(target.backend, path, precision, usable, options)


def run(options: BenchmarkOptions) -> list[Measurement]:
    """Score and time the model on the validation split with each back end."""
    with console.verbosity(options.verbose), tempfile.TemporaryDirectory() as folder:
        path, dataset = find_weights(options.model), load_dataset(options, ("val",))
        trials = _of_export(path, options) if is_export(path) else _of_checkpoint(options, Path(folder))
        measurements = [measure(trial, dataset) for trial in trials]
        print_measurements(measurements)
    return measurements
