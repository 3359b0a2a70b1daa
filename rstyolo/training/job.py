"""From the user's keys to a settled job: data read, every automatic choice made, and the model built."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from rstyolo.backends.base import STRIDE
from rstyolo.data.audit import all_upright
from rstyolo.data.dataset import load_dataset
from rstyolo.data.radiometry import fit_imagery
from rstyolo.data.records import Dataset, Sample
from rstyolo.data.tiling import tile_samples
from rstyolo.geometry.tiles import default_overlap
from rstyolo.models.checkpoint import load_checkpoint
from rstyolo.models.model import RSTModel
from rstyolo.options.parse import parse_options
from rstyolo.options.train import TrainOptions
from rstyolo.structures.metadata import ModelMetadata
from rstyolo.training.augment import share_to_turn
from rstyolo.training.distributed import World
from rstyolo.training.start import build_model, starting_point
from rstyolo.training.upright import without_angles
from rstyolo.utils import console
from rstyolo.utils.errors import UserError

_FOR_YAMLS = {"imgsz", "bands", "heading", "epochs", "batch", "supervision", "degrees", "turned", "scale", "translate"}
_FOR_YAMLS |= {"fliplr", "flipud", "hsv_h", "hsv_s", "hsv_v", "mosaic", "close_mosaic"}


@dataclass(frozen=True)
class Job:
    """What one run trains, and on what."""

    options: TrainOptions  # with no choice left open
    dataset: Dataset
    samples: list[Sample]  # what the network learns from: the training images, or their tiles
    model: RSTModel
    meta: ModelMetadata
    state: dict[str, Any] | None  # of the run that this one resumes


def _with_defaults(options: TrainOptions, defaults: dict[str, object]) -> TrainOptions:
    checked = parse_options(TrainOptions, defaults)
    return replace(options, **{name: getattr(checked, name) for name in defaults.keys() - options.given})


def _check(options: TrainOptions, dataset: Dataset) -> None:
    if not any((~sample.labels.ignored).any() for sample in dataset.splits["train"]):
        raise UserError(f"the training images have no labels; see what was read: rstyolo inspect data={options.data}")
    if options.heading and not (dataset.headed and dataset.headings):
        raise UserError("heading=True needs labels that say which end is the front, and these do not")
    if options.supervision == "hbb" and (options.heading or options.mosaic or options.turned):
        raise UserError("supervision=hbb makes its own views, and cannot go with heading, mosaic or turned")
    if options.supervision == "hbb" and options.angle_coder in ("raw", "csl"):
        raise UserError("supervision=hbb needs an angle code that is continuous: rst, psc or psc-dual")
    if options.supervision == "obb" and all_upright(dataset.splits["train"]):
        console.warn(
            "every training label is upright. To learn the objects' true angles from them, add supervision=hbb"
        )


def _settled(options: TrainOptions, dataset: Dataset, samples: list[Sample], world: World) -> TrainOptions:
    tile = options.tile or dataset.tile
    overlap = options.overlap
    if overlap is None and tile:
        overlap = dataset.overlap if tile == dataset.tile else default_overlap(tile)
    if options.overlap is not None and not tile:
        raise UserError("overlap= goes with tile=")
    if tile and overlap and overlap >= tile:
        raise UserError(f"overlap={overlap} must be less than tile={tile}")
    asked = options.imgsz or tile or 640
    imgsz = max(2, -(-asked // STRIDE)) * STRIDE
    if imgsz != asked:
        console.note(f"imgsz={asked} becomes {imgsz}: it must be a multiple of {STRIDE}, and at least {2 * STRIDE}")
    batch = options.batch if options.batch > 0 else world.size * (8 if world.device.type == "cpu" else 16)
    if batch % world.size:
        raise UserError(f"batch={batch} must be a multiple of the {world.size} processes that share it")
    turned = options.turned
    if turned is None and options.supervision == "obb":
        boxes = np.concatenate([sample.labels.boxes for sample in samples])
        turned = 1.0 if "degrees" in options.given else round(share_to_turn(boxes), 2)
    return replace(options, tile=tile, overlap=overlap if tile else None, imgsz=imgsz, batch=batch, turned=turned)


def prepare(options: TrainOptions, world: World, last: Path | None) -> Job:
    """Return the job for these keys, going on from the checkpoint ``last`` if there is one."""
    dataset = load_dataset(options, ("train", "val"), options.seed)
    if not last:
        if unknown := dataset.train_defaults.keys() - _FOR_YAMLS:
            raise UserError(f"{options.data}: train_defaults cannot set {', '.join(sorted(unknown))}")
        weights, inherited = starting_point(options)
        if options.tile or dataset.tile:
            inherited.pop("imgsz", None)
        if options.supervision == "hbb" or not (dataset.headed and dataset.headings):
            inherited.pop("heading", None)
        defaults = inherited | dataset.train_defaults
        if options.tile:  # tiles that the user asks for run at full resolution
            defaults.pop("imgsz", None)
        options = _with_defaults(options, defaults)
    _check(options, dataset)

    samples = dataset.splits["train"]
    chosen = np.random.default_rng(options.seed).permutation(len(samples))[
        : round(options.fraction * len(samples)) or 1
    ]
    samples = [samples[index] for index in np.sort(chosen)]
    if options.supervision == "hbb":
        samples = [without_angles(sample) for sample in samples]
    options = _settled(options, dataset, samples, world)

    torch.manual_seed(options.seed)
    if last:
        model, meta, state = load_checkpoint(last)
        if state is None:
            raise UserError(f"{last} holds no training state; resume from the run's last.pt")
        if meta.names != dataset.names:
            raise UserError(f"{last} was trained on the classes {meta.names}, and the data has {dataset.names}")
    else:
        model, state = build_model(weights, dataset.names, options), None
        imagery = fit_imagery(samples, options.bands)
        meta = ModelMetadata(dataset.names, options.imgsz or 0, options.tile, options.overlap, options.heading, imagery)
        meta = replace(meta, frontless=tuple(i for i, name in enumerate(meta.names) if name not in dataset.headings))
    if options.freeze >= len(model.model):
        raise UserError(f"freeze={options.freeze} leaves nothing to train: the model has {len(model.model)} layers")
    if meta.tile:
        samples = tile_samples(samples, meta.tile, meta.overlap or 0, meta.imagery)
    return Job(options, dataset, samples, model, meta, state)
