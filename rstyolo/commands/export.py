"""``rstyolo export``."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx

from rstyolo.commands.measuring import measure, print_measurements
from rstyolo.data.dataset import load_dataset
from rstyolo.data.tiling import tile_samples
from rstyolo.export.checks import check_export
from rstyolo.export.onnx import build_graph
from rstyolo.export.parity import drawn_images
from rstyolo.imagery.rasters import read_image
from rstyolo.imagery.resize import PAD_VALUE, letterbox, scaled_size
from rstyolo.inference.layout import input_shape
from rstyolo.loading import find_weights, is_export
from rstyolo.models.checkpoint import load_model
from rstyolo.options.detect import DetectOptions
from rstyolo.options.export import ExportOptions
from rstyolo.structures.export_metadata import GraphSettings
from rstyolo.structures.metadata import ModelMetadata
from rstyolo.utils import console
from rstyolo.utils.errors import UserError
from rstyolo.utils.files import ASSETS, atomic_write
from rstyolo.utils.sampling import evenly_spaced

_CALIBRATION_IMAGES, _CHECKED_IMAGES = 64, 2


def _settings(options: ExportOptions) -> GraphSettings:
    clashes = {
        "half and int8 exclude each other": options.half and options.int8,
        "int8=True needs data=, to calibrate on and to measure the change": options.int8 and not options.data,
        "int8 cannot go with nms": options.int8 and options.nms,
        "conf and iou go with nms=True": not options.nms and (options.conf, options.iou) != (None, None),
        "batch is for static graphs without nms": options.batch > 1 and (options.dynamic or options.nms),
    }
    for cause, clash in clashes.items():
        if clash:
            raise UserError(cause)
    settings = GraphSettings(options.batch, options.dynamic, options.half, options.int8, options.nms, options.opset)
    if not options.nms:
        return settings
    conf = DetectOptions.conf if options.conf is None else options.conf
    iou = DetectOptions.iou if options.iou is None else options.iou
    return replace(settings, conf=conf, iou=iou)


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


def write(options: ExportOptions) -> Path:
    """Write the graph, once it has passed ONNX's checker and agrees with the model."""
    settings, weights = _settings(options), find_weights(options.model)
    if is_export(weights):
        raise UserError(f"{weights} is an export already; give the .pt that it came from")
    out = _destination(options, weights)
    model, meta = load_model(weights)
    if not options.refine:
        meta = replace(meta, refiner=None)
    shape = input_shape(options.imgsz or meta.imgsz)
    graph = build_graph(model, meta, shape, settings)
    images = np.stack(list(_training_images(options, meta, shape, _CHECKED_IMAGES))) if options.data else None
    with atomic_write(out) as scratch:
        scratch.write_bytes(graph.SerializeToString())
        gap = check_export(scratch, model, meta, drawn_images(*shape) if images is None else images, settings)
        if options.int8:
            from rstyolo.export.quantize import quantize

            examples = _training_images(options, meta, shape, _CALIBRATION_IMAGES)
            quantize(scratch, (np.stack([image] * options.batch) for image in examples))
        onnx.checker.check_model(scratch)
    stage = "Before quantising it was" if options.int8 else "It is"
    console.note(f"Wrote {out} ({out.stat().st_size / 1e6:.1f} MB). {stage} within {gap} of the torch model")
    if meta.refiner and not options.nms:
        console.note("rstyolo runs both stages of this file. Other programs run the second only with nms=True")
    return out


def run(options: ExportOptions) -> Path:
    """Export, and for int8 print what that changed."""
    with console.verbosity(options.verbose):
        out = write(options)
        if options.int8:
            dataset = load_dataset(options, ("val",))
            keys = DetectOptions(imgsz=options.imgsz, refine=options.refine, device="cpu")
            print_measurements(
                [measure("float32", options.model, keys, dataset), measure("int8", str(out), keys, dataset)]
            )
    return out
