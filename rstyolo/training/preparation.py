"""From the user's keys to a run that can start: data read, every automatic choice made, and the model built."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from rstyolo.data.audit import all_upright
from rstyolo.data.handedness import handed_classes
from rstyolo.data.radiometry import fit_imagery
from rstyolo.data.records import Dataset, Sample, has_objects
from rstyolo.data.scale import Scale, choose_scale, describe, given_scale, remember_scale, whole_strides
from rstyolo.data.tiling import tile_samples
from rstyolo.evaluation.classes import as_one_class
from rstyolo.geometry.tiles import check_overlap, default_overlap
from rstyolo.models.checkpoint import Checkpoint, load_checkpoint
from rstyolo.models.model import RSTModel
from rstyolo.models.refiner import carried_refiner
from rstyolo.options.parse import parse_options
from rstyolo.options.train import TrainOptions
from rstyolo.structures.imagery import Imagery
from rstyolo.structures.metadata import ORDINARY_SIDE, STRIDE, ModelMetadata
from rstyolo.training.augment import share_to_turn
from rstyolo.training.distributed import ProcessWorld
from rstyolo.training.optimizers import Pretrained
from rstyolo.training.start import Weights, build_model, known_classes, model_to_beat, starting_point
from rstyolo.training.step import frozen_layers
from rstyolo.training.upright import without_angles
from rstyolo.utils import console
from rstyolo.utils.errors import UserError

_STARVED = 2.5  # a model that needs this many times its imgsz would lose the small objects
_FOR_YAMLS = {"imgsz", "bands", "heading", "epochs", "batch", "supervision", "degrees", "turned", "scale", "translate"}
_FOR_YAMLS |= {"fliplr", "flipud", "hsv_h", "hsv_s", "hsv_v", "mosaic", "mixup", "close_mosaic"}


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
    pretrained: Pretrained = field(default_factory=Pretrained)
    teacher: Checkpoint | None = None  # a stock model whose boxes the new head learns to give before the first step
    start: RSTModel | None = None  # the detector that training starts from, which best.pt must beat


def _check(options: TrainOptions, dataset: Dataset) -> None:
    if not any(map(has_objects, dataset.splits["train"])):
        raise UserError(f"the training images have no labels; see what was read: rstyolo inspect data={options.data}")
    if options.heading and not (dataset.headed and dataset.headings):
        raise UserError("heading=True needs labels that say which end is the front, and these do not")
    if options.supervision == "hbb" and (options.heading or options.mosaic or options.mixup or options.turned):
        raise UserError("supervision=hbb makes its own views, and cannot go with heading, mosaic, mixup or turned")
    if options.supervision == "hbb" and options.angle_coder in ("raw", "csl"):
        raise UserError("supervision=hbb needs an angle code that is continuous: rst, psc or psc-dual")
    if options.supervision == "obb" and all_upright(dataset.splits["train"]):
        console.warn(
            "every training label is upright. To learn the objects' true angles from them, add supervision=hbb"
        )


def _start_metadata(dataset: Dataset, weights: Weights) -> ModelMetadata | None:
    """Return the metadata of the model that training starts from, if that knows any of these classes."""
    return weights.source.meta if weights.source and known_classes(dataset.names, weights.names) else None


def _own_imgsz(start: ModelMetadata | None, chosen: Scale, samples: list[Sample]) -> int | None:
    """Return the starting model's imgsz, if it seems to have been trained on whole images like these."""
    if start is None or start.tile:
        return None
    typical_side = int(np.median([max(sample.width, sample.height) for sample in samples]))
    if start.image_sides:
        suits = start.knows_images_of(typical_side)
    else:
        suits = typical_side <= ORDINARY_SIDE or chosen.imgsz <= _STARVED * start.imgsz
    return start.imgsz if suits else None


def _resolve_scale(
    options: TrainOptions, dataset: Dataset, samples: list[Sample], world: ProcessWorld, start: ModelMetadata | None
) -> Scale:
    chosen = choose_scale(samples, on_cpu=world.device.type == "cpu", crs=options.crs)
    tile = options.tile or dataset.tile
    asked = options.imgsz or tile or (None if chosen.tile else _own_imgsz(start, chosen, samples))
    if asked is None:
        console.note(describe(chosen, samples))
        return chosen
    imgsz = whole_strides(asked)
    if imgsz != asked:
        console.note(f"imgsz={asked} becomes {imgsz}: it must be a multiple of {STRIDE}, and at least {2 * STRIDE}")
    if (imgsz, tile) == (chosen.imgsz, chosen.tile):  # so that a run's args.yaml repeats the run
        return chosen
    return given_scale(samples, imgsz, tile)


def _with_scale(options: TrainOptions, dataset: Dataset, scale: Scale) -> TrainOptions:
    overlap = options.overlap
    if scale.tile:
        if overlap is None:
            overlap = dataset.overlap if scale.tile == dataset.tile else default_overlap(scale.tile)
        check_overlap(overlap or 0, scale.tile)
    elif overlap is not None:
        raise UserError("overlap= goes with tile=")
    return replace(options, imgsz=scale.imgsz, tile=scale.tile, overlap=overlap)


def without_wrong_mirrors(
    options: TrainOptions, dataset: Dataset, samples: list[Sample], imagery: Imagery
) -> TrainOptions:
    """Switch off each mirror that neither the user nor the data YAML sets, if it would mislabel a class."""
    unset = [name for name in ("fliplr", "flipud") if name not in options.given | dataset.train_defaults.keys()]
    handed = handed_classes(samples, dataset.names, imagery) if unset else []
    if not handed:
        return options
    keys: dict[str, Any] = dict.fromkeys(unset, 0.0)
    chosen = " ".join(f"{name}=0" for name in unset)
    console.note(f"Chose {chosen}: a mirror changes the shape of {', '.join(handed)}")
    return replace(options, **keys)


def _resolve_automatic(options: TrainOptions, samples: list[Sample], world: ProcessWorld) -> TrainOptions:
    batch = options.batch
    if batch <= 0:
        batch = world.size * (8 if world.device.type == "cpu" else 16)
    if batch % world.size:
        raise UserError(f"batch={batch} must be a multiple of the {world.size} processes that share it")
    turned = options.turned
    if turned is None and options.supervision == "obb":
        boxes = np.concatenate([sample.labels.boxes for sample in samples])
        turned = 1.0 if "degrees" in options.given else round(share_to_turn(boxes), 2)
    return replace(options, batch=batch, turned=turned)


def _with_inherited(options: TrainOptions, inherited: dict[str, object], dataset: Dataset) -> TrainOptions:
    """Fill in the keys that the user left out: from the data YAML, else from the model that training starts from."""
    if unknown := dataset.train_defaults.keys() - _FOR_YAMLS:
        raise UserError(f"{options.data}: train_defaults cannot set {', '.join(sorted(unknown))}")
    inherited = dict(inherited)
    inherited.pop("imgsz", None)  # whether that still suits depends on the data
    if options.supervision == "hbb" or not (dataset.headed and dataset.headings):
        inherited.pop("heading", None)
    defaults = inherited | dataset.train_defaults
    if options.tile:  # tiles that the user asks for run at full resolution
        defaults.pop("imgsz", None)
    checked = parse_options(TrainOptions, defaults)
    return replace(options, **{name: getattr(checked, name) for name in defaults.keys() - options.given})


def with_trained_classes(options: TrainOptions, dataset: Dataset) -> Dataset:
    """Return the dataset with all classes joined into one, if ``single_cls=`` asks for that."""
    if not options.single_cls:
        return dataset
    joined, _ = as_one_class(dataset, [])
    return replace(joined, splits={split: as_one_class(dataset, own)[1] for split, own in dataset.splits.items()})


def training_samples(options: TrainOptions, dataset: Dataset) -> list[Sample]:
    """Return the share of the training images that ``fraction=`` asks for."""
    samples = dataset.splits["train"]
    count = max(1, round(options.fraction * len(samples)))
    order = np.random.default_rng(options.seed).permutation(len(samples))
    samples = [samples[index] for index in np.sort(order[:count])]
    if count < len(order) and not any(map(has_objects, samples)):
        raise UserError(f"fraction={options.fraction} leaves no labelled image: raise it")
    if options.supervision == "hbb":
        samples = [without_angles(sample) for sample in samples]
    return samples


def symmetry_of(dataset: Dataset) -> tuple[int, ...]:
    """Return each class's order of symmetry, as ``ModelMetadata`` stores it."""
    return tuple(dataset.symmetry.get(name, 0) for name in dataset.names) if dataset.symmetry else ()


def _new_metadata(options: TrainOptions, dataset: Dataset, samples: list[Sample], scale: Scale) -> ModelMetadata:
    meta = ModelMetadata(
        names=dataset.names,
        imgsz=scale.imgsz,
        overlap=options.overlap,
        heading=options.heading,
        imagery=fit_imagery(samples, options.bands),
        frontless=tuple(index for index, name in enumerate(dataset.names) if name not in dataset.headings),
        symmetry=symmetry_of(dataset),
    )
    return remember_scale(meta, scale, samples, options.gsd, options.crs)


def _has_backbone_weights(model: RSTModel, weights: Weights) -> bool:
    """Tell whether the model has a timm backbone, and all of its weights were given."""
    return bool(model.backbone_parameters()) and weights.tensors.keys() >= set(model.keys_of([model.model[0]]))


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


def _checked_samples(options: TrainOptions, dataset: Dataset, world: ProcessWorld) -> tuple[TrainOptions, list[Sample]]:
    _check(options, dataset)
    samples = training_samples(options, dataset)
    return _resolve_automatic(options, samples, world), samples


def _resumed(options: TrainOptions, dataset: Dataset, world: ProcessWorld, last: Path) -> RunSetup:
    options, samples = _checked_samples(options, dataset, world)
    model, meta, state = load_checkpoint(last)
    if state is None:
        raise UserError(f"{last} holds no training state; resume from the run's last.pt")
    if meta.names != dataset.names:
        raise UserError(f"{last} was trained on the classes {meta.names}, and the data has {dataset.names}")
    model.refiner = None  # it is trained after the detector, from its own state
    return RunSetup(
        options=options,
        dataset=dataset,
        samples=samples,
        model=model,
        meta=replace(meta, refiner=None),
        state=state,
        refiner_start=state.get("refiner_start", {}),
        pretrained=Pretrained(**state.get("pretrained", {})),
    )


def _fresh(options: TrainOptions, dataset: Dataset, world: ProcessWorld) -> RunSetup:
    weights, inherited = starting_point(options)
    options, samples = _checked_samples(_with_inherited(options, inherited, dataset), dataset, world)
    scale = _resolve_scale(options, dataset, samples, world, _start_metadata(dataset, weights))
    options = _with_scale(options, dataset, scale)
    with seeded(options.seed):
        model = build_model(weights, dataset.names, options)
        start = model_to_beat(weights, dataset.names, options)
    meta = _new_metadata(options, dataset, samples, scale)
    return RunSetup(
        options=without_wrong_mirrors(options, dataset, samples, meta.imagery),
        dataset=dataset,
        samples=samples,
        model=model,
        meta=meta,
        state=None,
        refiner_start=carried_refiner(weights.tensors, weights.names, dataset.names),
        pretrained=Pretrained(backbone=_has_backbone_weights(model, weights)),
        teacher=weights.teacher,
        start=start,
    )


def prepare(options: TrainOptions, dataset: Dataset, world: ProcessWorld, last: Path | None) -> RunSetup:
    """Return the setup for these keys, going on from the checkpoint ``last`` if there is one."""
    dataset = with_trained_classes(options, dataset)
    setup = _resumed(options, dataset, world, last) if last else _fresh(options, dataset, world)
    _check_freeze(setup.options, setup.model)
    meta = setup.meta
    if not meta.tile:
        return setup
    return replace(setup, samples=tile_samples(setup.samples, meta.tile, meta.overlap or 0, meta.imagery))
