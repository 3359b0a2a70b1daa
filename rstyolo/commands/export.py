"""``rstyolo export``."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch

from rstyolo.backends.onnxruntime import OnnxBackend
from rstyolo.backends.torch import TorchBackend
from rstyolo.commands.measuring import measure, print_measurements
from rstyolo.data.dataset import load_dataset
from rstyolo.data.tiling import tile_samples
from rstyolo.export.onnx import build_graph
from rstyolo.export.parity import Gap, drawn_images, final_gap, raw_gap
from rstyolo.imagery.rasters import read_image
from rstyolo.imagery.resize import PAD_VALUE, letterbox, scaled_size
from rstyolo.inference.layout import input_shape
from rstyolo.loading import find_weights
from rstyolo.models.checkpoint import load_model
from rstyolo.models.model import RSTModel
from rstyolo.options.detect import DetectOptions
from rstyolo.options.export import ExportOptions
from rstyolo.structures.metadata import ModelMetadata
from rstyolo.utils import console
from rstyolo.utils.errors import UserError
from rstyolo.utils.files import ASSETS, atomic_write
from rstyolo.utils.sampling import evenly_spaced

TOLERANCE, HALF_TOLERANCE = Gap(0.1, 0.1, 0.001), Gap(2.0, 1.0, 0.05)
_CALIBRATION_IMAGES, _CHECKED_IMAGES = 64, 2


def _settings(options: ExportOptions) -> dict[str, Any]:
    clashes = {
        "half and int8 exclude each other": options.half and options.int8,
        "int8=True needs data=, to calibrate on and to measure the change": options.int8 and not options.data,
        "int8 cannot go with nms": options.int8 and options.nms,
        "conf and iou go with nms=True": not options.nms and (options.conf, options.iou) != (None, None),
        "batch is for static graphs without nms": options.batch > 1 and (options.dynamic or options.nms),
        "nms=True needs opset 18 or later": options.nms and options.opset < 18,
    }
    if clash := next((cause for cause, found in clashes.items() if found), None):
        raise UserError(clash)
    settings = {name: getattr(options, name) for name in ("batch", "dynamic", "half", "int8", "nms", "opset")}
    for name in ("conf", "iou") if options.nms else ():
        settings[name] = getattr(DetectOptions if getattr(options, name) is None else options, name)
    return settings


def _destination(options: ExportOptions, weights: Path) -> Path:
    name = f"{weights.stem}.onnx"
    if not options.out:
        return Path(name) if weights.parent == ASSETS else weights.with_name(name)  # never into the installed package
    out = Path(options.out).expanduser()
    if out.is_dir() or not out.suffix:
        return out / name
    if out.suffix.lower() != ".onnx":
        raise UserError(f"out={out} must be a folder, or end in .onnx")
    return out


def _training_images(
    options: ExportOptions, meta: ModelMetadata, shape: tuple[int, int], count: int
) -> Iterator[np.ndarray]:
    samples = evenly_spaced(load_dataset(options, ("train",)).splits["train"], count)
    if meta.tile:
        samples = evenly_spaced(tile_samples(samples, meta.tile, meta.overlap or 0, meta.imagery), count)
    for sample in samples:
        size = scaled_size(sample.width, sample.height, min(shape[1] / sample.width, shape[0] / sample.height))
        image = read_image(sample.image, None if meta.tile else meta.imagery)
        yield letterbox(image, size, shape[::-1], PAD_VALUE)[0]


def _check(path: Path, model: RSTModel, meta: ModelMetadata, images: np.ndarray, settings: dict[str, Any]) -> Gap:
    original, exported = TorchBackend(model, meta, torch.device("cpu")), OnnxBackend(path, "cpu", many=False)
    half = settings["half"]
    if settings["nms"] and half:  # near a threshold, 16 bits may rightly keep or drop a box: compare the network
        exported(images)
        with tempfile.TemporaryDirectory() as folder:
            raw, settings = Path(folder, "raw.onnx"), settings | {"nms": False}
            raw.write_bytes(build_graph(model, meta, images.shape[1:3], settings).SerializeToString())
            return _check(raw, model, meta, images, settings)
    if settings["nms"]:
        gap = final_gap(original, exported, images, settings["conf"], settings["iou"])
    else:
        inputs = [images, images[:1, 32:]] if settings["dynamic"] and images.shape[1] > 32 else [images]
        gap = Gap(*np.max([raw_gap(original, exported, each, DetectOptions.conf * half) for each in inputs], 0))
    if not np.less_equal(gap, HALF_TOLERANCE if half else TOLERANCE).all():
        raise UserError(f"the graph differs from the model by {gap}, so it was not saved" + "; leave out half" * half)
    return gap


def write(options: ExportOptions) -> Path:
    """Write the graph, once it has passed ONNX's checker and agrees with the model."""
    settings, weights = _settings(options), find_weights(options.model)
    if weights.suffix.lower() == ".onnx":
        raise UserError(f"{weights} is an export already; give the .pt that it came from")
    out, (model, meta) = _destination(options, weights), load_model(weights)
    shape = input_shape(options.imgsz or meta.imgsz)
    graph = build_graph(model, meta, shape, settings)
    images = np.stack(list(_training_images(options, meta, shape, _CHECKED_IMAGES))) if options.data else None
    with atomic_write(out) as scratch:
        scratch.write_bytes(graph.SerializeToString())
        gap = _check(scratch, model, meta, drawn_images(*shape) if images is None else images, settings)
        if options.int8:
            from rstyolo.export.quantize import quantize

            examples = _training_images(options, meta, shape, _CALIBRATION_IMAGES)
            quantize(scratch, (np.stack([image] * options.batch) for image in examples))
        onnx.checker.check_model(scratch)
    stage = "Before quantising it was" if options.int8 else "It is"
    console.note(f"Wrote {out} ({out.stat().st_size / 1e6:.1f} MB). {stage} within {gap} of the torch model")
    if not options.dynamic:
        console.note("A static graph pads images in full. The .pt gives the very same boxes with rect=False")
    return out


def run(options: ExportOptions) -> Path:
    """Export, and for int8 print what that changed."""
    with console.verbosity(options.verbose):
        out = write(options)
        if options.int8:
            dataset = load_dataset(options, ("val",))
            keys = DetectOptions(imgsz=options.imgsz, rect=options.dynamic, device="cpu")
            print_measurements(
                [measure("float32", options.model, keys, dataset), measure("int8", str(out), keys, dataset)]
            )
    return out
