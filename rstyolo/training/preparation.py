"""From the user's keys to a run that can start: data read, every automatic choice made, and the model built."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from rstyolo.backends.base import STRIDE
from rstyolo.data.audit import all_upright
from rstyolo.data.radiometry import fit_imagery
from rstyolo.data.records import Dataset, Sample
from rstyolo.data.tiling import tile_samples
from rstyolo.geometry.tiles import check_overlap, default_overlap
from rstyolo.models.checkpoint import load_checkpoint
from rstyolo.models.model import RSTModel
from rstyolo.models.refiner import carried_refiner
from rstyolo.options.parse import parse_options
from rstyolo.options.train import TrainOptions
from rstyolo.structures.metadata import ModelMetadata
from rstyolo.training.augment import share_to_turn
from rstyolo.training.distributed import World
from rstyolo.training.start import build_model, starting_point
from rstyolo.training.step import frozen_layers
from rstyolo.training.upright import without_angles
from rstyolo.utils import console
from rstyolo.utils.errors import UserError

_FOR_YAMLS = {"imgsz", "bands", "heading", "epochs", "batch", "supervision", "degrees", "turned", "scale", "translate"}
_FOR_YAMLS |= {"fliplr", "flipud", "hsv_h", "hsv_s", "hsv_v", "mosaic", "close_mosaic"}


@dataclass(frozen=True)
class RunSetup:
    """What one run trains, and on what."""

    options: TrainOptions  # with no choice left open
    dataset: Dataset
    samples: list[Sample]  # what the network learns from: the training images, or their tiles
    model: RSTModel
    meta: ModelMetadata
    state: dict[str, Any] | None  # of the run that this one resumes
    refiner_start: dict[str, torch.Tensor]  # the weights that the second stage starts from, as far as there are any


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


def _resolve_automatic(options: TrainOptions, dataset: Dataset, samples: list[Sample], world: World) -> TrainOptions:
    tile = options.tile or dataset.tile
    overlap = options.overlap
    if overlap is None and tile:
        overlap = dataset.overlap if tile == dataset.tile else default_overlap(tile)
    if options.overlap is not None and not tile:
        raise UserError("overlap= goes with tile=")
    if tile and overlap:
        check_overlap(overlap, tile)
    asked = options.imgsz or tile or 640
    imgsz = max(2, math.ceil(asked / STRIDE)) * STRIDE
    if imgsz != asked:
        console.note(f"imgsz={asked} becomes {imgsz}: it must be a multiple of {STRIDE}, and at least {2 * STRIDE}")
    batch = options.batch
    if batch <= 0:
        batch = world.size * (8 if world.device.type == "cpu" else 16)
    if batch % world.size:
        raise UserError(f"batch={batch} must be a multiple of the {world.size} processes that share it")
    turned = options.turned
    if turned is None and options.supervision == "obb":
        boxes = np.concatenate([sample.labels.boxes for sample in samples])
        turned = 1.0 if "degrees" in options.given else round(share_to_turn(boxes), 2)
    return replace(options, tile=tile, overlap=overlap if tile else None, imgsz=imgsz, batch=batch, turned=turned)


def _with_inherited(options: TrainOptions, inherited: dict[str, object], dataset: Dataset) -> TrainOptions:
    """Fill in the keys that the user left out: from the data YAML, else from the model that training starts from."""
    if unknown := dataset.train_defaults.keys() - _FOR_YAMLS:
        raise UserError(f"{options.data}: train_defaults cannot set {', '.join(sorted(unknown))}")
    inherited = dict(inherited)
    if options.tile or dataset.tile:
        inherited.pop("imgsz", None)
    if options.supervision == "hbb" or not (dataset.headed and dataset.headings):
        inherited.pop("heading", None)
    defaults = inherited | dataset.train_defaults
    if options.tile:  # tiles that the user asks for run at full resolution
        defaults.pop("imgsz", None)
    checked = parse_options(TrainOptions, defaults)
    return replace(options, **{name: getattr(checked, name) for name in defaults.keys() - options.given})


def training_samples(options: TrainOptions, dataset: Dataset) -> list[Sample]:
    """Return the share of the training images that ``fraction=`` asks for."""
    samples = dataset.splits["train"]
    count = max(1, round(options.fraction * len(samples)))
    order = np.random.default_rng(options.seed).permutation(len(samples))
    samples = [samples[index] for index in np.sort(order[:count])]
    if options.supervision == "hbb":
        samples = [without_angles(sample) for sample in samples]
    return samples


def symmetry_of(dataset: Dataset) -> tuple[int, ...]:
    """Return each class's order of symmetry, as ``ModelMetadata`` stores it."""
    return tuple(dataset.symmetry.get(name, 0) for name in dataset.names) if dataset.symmetry else ()


def _new_metadata(options: TrainOptions, dataset: Dataset, samples: list[Sample]) -> ModelMetadata:
    return ModelMetadata(
        names=dataset.names,
        imgsz=options.imgsz or 0,
        tile=options.tile,
        overlap=options.overlap,
        heading=options.heading,
        imagery=fit_imagery(samples, options.bands),
        frontless=tuple(index for index, name in enumerate(dataset.names) if name not in dataset.headings),
        symmetry=symmetry_of(dataset),
    )


def _check_freeze(options: TrainOptions, model: RSTModel) -> None:
    layers = len(model.model)
    if max(frozen_layers(options.freeze), default=0) >= layers - 1:
        raise UserError(f"freeze={options.freeze} reaches the head, which must learn: the model has {layers} layers")


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch's CPU generator inside the block, and give the caller's random state back after it."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def prepare(options: TrainOptions, dataset: Dataset, world: World, last: Path | None) -> RunSetup:
    """Return the setup for these keys, going on from the checkpoint ``last`` if there is one."""
    if not last:
        weights, inherited = starting_point(options)
        options = _with_inherited(options, inherited, dataset)
    _check(options, dataset)
    samples = training_samples(options, dataset)
    options = _resolve_automatic(options, dataset, samples, world)
    state = None
    if last:
        model, meta, state = load_checkpoint(last)
        if state is None:
            raise UserError(f"{last} holds no training state; resume from the run's last.pt")
        if meta.names != dataset.names:
            raise UserError(f"{last} was trained on the classes {meta.names}, and the data has {dataset.names}")
        model.refiner = None  # it is trained after the detector, from its own state
        meta = replace(meta, refiner=None)
        refiner_start = state.get("refiner_start", {})
    else:
        refiner_start = carried_refiner(weights.tensors, weights.names, dataset.names)
        with seeded(options.seed):
            model = build_model(weights, dataset.names, options)
        meta = _new_metadata(options, dataset, samples)
    _check_freeze(options, model)
    if meta.tile:
        samples = tile_samples(samples, meta.tile, meta.overlap or 0, meta.imagery)
    return RunSetup(options, dataset, samples, model, meta, state, refiner_start)
