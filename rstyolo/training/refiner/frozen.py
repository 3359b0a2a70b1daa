"""``rstyolo train refine=only``: a detector stays as it is, and gets a second stage."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from torch import Tensor

from rstyolo.data.records import Dataset, Sample, has_objects
from rstyolo.data.scale import whole_strides
from rstyolo.data.tiling import tile_samples
from rstyolo.evaluation.classes import class_map
from rstyolo.loading import find_weights, is_export
from rstyolo.models.checkpoint import load_model, read_checkpoint
from rstyolo.models.model import RSTModel
from rstyolo.models.refiner import carried_refiner
from rstyolo.options.method import Method
from rstyolo.options.parse import keys
from rstyolo.options.train import BASE_WEIGHTS, Augmentation, LossGains, Schedule, TrainOptions
from rstyolo.training.preparation import (
    RunSetup,
    symmetry_of,
    training_samples,
    with_trained_classes,
    without_wrong_mirrors,
)
from rstyolo.utils.errors import UserError

_DETECTOR_KEYS = {name for group in (Method, LossGains, Augmentation, Schedule) for name in keys(group)}
_DETECTOR_KEYS |= {"backbone", "freeze", "tile", "overlap", "bands"}
_MIRRORS = {"fliplr", "flipud"}
_DETECTOR_KEYS -= {"time", *_MIRRORS}


def _in_model_classes(dataset: Dataset, names: tuple[str, ...]) -> Dataset:
    """Number the labels as the model does. Those of a class that it lacks are ignored."""
    dataset_index = class_map(names, dataset)
    model_index = np.full(len(dataset.names), -1)
    model_index[dataset_index[dataset_index >= 0]] = np.flatnonzero(dataset_index >= 0)
    renamed = {dataset.names[index]: name for name, index in zip(names, dataset_index, strict=True) if index >= 0}

    def renumbered(sample: Sample) -> Sample:
        classes = model_index[sample.labels.classes]
        labels = replace(sample.labels, classes=classes.clip(0), ignored=sample.labels.ignored | (classes < 0))
        return replace(sample, labels=labels)

    return replace(
        dataset,
        names=names,
        splits={split: list(map(renumbered, samples)) for split, samples in dataset.splits.items()},
        round=tuple(renamed[name] for name in dataset.round if name in renamed),
        headings=tuple(renamed[name] for name in dataset.headings if name in renamed),
        symmetry={renamed[name]: order for name, order in dataset.symmetry.items() if name in renamed},
    )


def _refiner_start(model: RSTModel, names: tuple[str, ...]) -> dict[str, Tensor]:
    """Return the model's own second stage, or else that of the base weights."""
    if model.refiner:
        return model.refiner.state_dict()
    return carried_refiner(read_checkpoint(find_weights(BASE_WEIGHTS)).tensors, (), names)


def prepare_frozen(options: TrainOptions, dataset: Dataset, last: Path | None) -> RunSetup:
    """Return the setup of a run that trains only a second stage, for ``model=`` or for the run that it resumes."""
    if not last and (idle := sorted(options.given & _DETECTOR_KEYS)):
        raise UserError(
            f"refine=only leaves the detector as it is, so leave out {idle[0]}=; refine_steps= or time= sets the length"
        )
    if not last and "model" not in options.given:
        raise UserError("refine=only needs model=, the detector that gets a second stage")
    if not last and isinstance(options.pretrained, str):
        raise UserError("refine=only starts from the weights of model=, so leave out pretrained=")
    path = last or find_weights(options.model)
    if is_export(path):
        raise UserError(f"{path} is an export, which cannot be trained; give the .pt that it came from")
    model, meta = load_model(path)
    dataset = _in_model_classes(with_trained_classes(options, dataset), meta.names)
    if meta.heading and not dataset.headed:
        raise UserError(f"{path} gives headings, and these labels do not say which end is the front")
    meta = replace(meta, symmetry=symmetry_of(dataset) or meta.symmetry, refiner=None)
    if options.imgsz and options.imgsz != meta.imgsz:  # what the model knows of scale is in its input's pixels
        meta = replace(meta, imgsz=whole_strides(options.imgsz), canvas=None, object_sizes=(), gsd=())
    samples = training_samples(options, dataset)
    if not any(map(has_objects, samples)):
        raise UserError(f"the training images have no labels of the model's classes: {', '.join(meta.names)}")
    if not last:
        from_yaml = {
            name: dataset.train_defaults[name] for name in _MIRRORS & dataset.train_defaults.keys() - options.given
        }
        options = without_wrong_mirrors(replace(options, **from_yaml), dataset, samples, meta.imagery)  # type: ignore[arg-type]
    if meta.tile:
        samples = tile_samples(samples, meta.tile, meta.overlap or 0, meta.imagery)
    start = _refiner_start(model, meta.names) if options.pretrained else {}
    model.refiner = None
    return RunSetup(options, dataset, samples, model, meta, state=None, refiner_start=start)
