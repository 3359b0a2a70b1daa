"""``rstyolo export``."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from rstyolo.commands.measuring import Trial, measure, print_measurements
from rstyolo.data.dataset import load_dataset
from rstyolo.data.records import Dataset, Sample
from rstyolo.data.tiling import tile_samples
from rstyolo.export.checks import ExportCheck
from rstyolo.export.conversion import Conversion
from rstyolo.export.destination import destination, staged
from rstyolo.export.formats import FORMATS
from rstyolo.export.parity import Gap, drawn_images
from rstyolo.export.settings import check_keys, describe_export
from rstyolo.imagery.rasters import read_image
from rstyolo.imagery.resize import PAD_VALUE, letterbox, scaled_size
from rstyolo.loading import find_weights, is_export
from rstyolo.models.checkpoint import load_model
from rstyolo.options.detect import DetectOptions
from rstyolo.options.export import ExportOptions
from rstyolo.structures.export_metadata import ExportMetadata
from rstyolo.utils import console
from rstyolo.utils.errors import UserError
from rstyolo.utils.sampling import evenly_spaced

_INT8_IMAGES, _CHECKED_IMAGES = 64, 2


class _TrainingInputs(Sequence[np.ndarray]):
    """Some training images or tiles as the network sees them. Each is read when it is needed."""

    def __init__(self, dataset: Dataset, exported: ExportMetadata, count: int) -> None:
        self._meta = meta = exported.model
        self._height, self._width = exported.shape
        self._samples: Sequence[Sample] = evenly_spaced(dataset.splits["train"], count)
        if meta.tile:
            tiles = tile_samples(self._samples, meta.tile, meta.overlap or 0, meta.imagery)
            self._samples = evenly_spaced(tiles, count)

    def __len__(self) -> int:
        return len(self._samples)

    def __getitem__(self, index: int) -> np.ndarray:  # type: ignore[override]
        sample = self._samples[index]
        image = read_image(sample.image, None if self._meta.tile else self._meta.imagery)
        gain = min(self._width / sample.width, self._height / sample.height)
        size = scaled_size(sample.width, sample.height, gain)
        return letterbox(image, size, (self._width, self._height), PAD_VALUE)[0]


def _megabytes(path: Path) -> float:
    files = path.iterdir() if path.is_dir() else [path]
    return sum(file.stat().st_size for file in files) / 1e6


def _report(out: Path, exported: ExportMetadata, gap: Gap) -> None:
    meta, settings = exported.model, exported.settings
    stage = "Before quantising it was" if settings.int8 else "It is"
    console.note(f"Wrote {out} ({_megabytes(out):.1f} MB). {stage} within {gap} of the torch model")
    if exported.calibration:
        console.note(exported.calibration.summary)
    if settings.nms and meta.tile:
        console.note(f"The graph cuts a large image into tiles of {meta.tile} px, overlap {meta.overlap}")
    elif settings.nms:
        height, width = exported.shape
        known = f"; the model knows images of up to {meta.image_sides[1]} px" if meta.image_sides else ""
        console.note(
            f"In other programs, the graph shrinks a large image to {width} × {height} px{known}. "
            "For larger scenes, export with tile=N"
        )
    elif meta.refiner:
        console.note("rstyolo runs both stages of this export. Other programs run the second only with nms=True")


def write(options: ExportOptions) -> Path:
    """Write the export, once it agrees with the model."""
    check_keys(options)
    target, weights = FORMATS[options.format], find_weights(options.model)
    if is_export(weights):
        raise UserError(f"{weights} is an export already; give the .pt that it came from")
    if missing := target.missing_packages():
        raise ModuleNotFoundError(name=missing[0])
    out = destination(options.out, weights, target)
    model, meta = load_model(weights)
    exported = describe_export(meta, options)
    conversion = Conversion(model, exported, device=options.device, workspace=options.workspace)

    dataset = load_dataset(options, ("train",)) if options.data else None
    images = _TrainingInputs(dataset, exported, _CHECKED_IMAGES) if dataset else drawn_images(*exported.shape)
    check = ExportCheck(target, np.stack(list(images)), options.calibration)
    with staged(out) as scratch:
        if dataset and options.int8:  # 8 bits move the boxes, so they are measured instead; the rest is checked
            gap = check.of_copy(conversion.with_settings(int8=False))
            count = math.ceil(options.fraction * len(dataset.splits["train"])) if options.fraction else _INT8_IMAGES
            target.write(replace(conversion, int8_images=_TrainingInputs(dataset, exported, count)), scratch)
        else:
            target.write(conversion, scratch)
            gap = check.of_file(scratch, conversion)
    _report(out, exported, gap)
    return out


def run(options: ExportOptions) -> Path:
    """Export, and for int8 print what that changed."""
    with console.verbosity(options.verbose):
        out = write(options)
        if options.int8:
            dataset = load_dataset(options, ("val",))
            detect_options = DetectOptions(
                imgsz=options.imgsz, tile=options.tile, overlap=options.overlap, refine=options.refine, device="cpu"
            )
            trials = Trial("float32", options.model, detect_options), Trial("int8", str(out), detect_options)
            print_measurements([measure(trial, dataset) for trial in trials])
    return out
