"""``rstyolo val``."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np

from rstyolo.data.dataset import load_dataset
from rstyolo.data.formats.dota_submission import write_task1
from rstyolo.data.formats.predictions import prediction_names, read_predictions
from rstyolo.data.labels.classes import ClassIndex
from rstyolo.data.records import Dataset, Sample
from rstyolo.evaluation.metrics import Metrics, evaluate
from rstyolo.evaluation.table import print_table
from rstyolo.inference.frames import Frame
from rstyolo.inference.pipeline import Pipeline
from rstyolo.loading import find_model, load_backend
from rstyolo.options.detect import DetectOptions
from rstyolo.options.parse import parse_options
from rstyolo.options.train import TrainOptions
from rstyolo.options.val import ValOptions
from rstyolo.outputs.records import JsonLinesWriter, TxtWriter
from rstyolo.structures.detections import Detections
from rstyolo.structures.imagery import Imagery
from rstyolo.utils import console
from rstyolo.utils.errors import UserError
from rstyolo.utils.files import new_run_folder, unique_names
from rstyolo.visualize.plots.validation import write_report


@dataclass(frozen=True)
class ValResult:
    """The run folder and the scores, which are None for a split without labels."""

    folder: Path
    metrics: Metrics | None
    skipped: tuple[Path, ...]


def class_map(own: Sequence[str], dataset: Dataset) -> np.ndarray:
    """Return the data set's index for each of a model's classes, by name; −1 for those that it lacks."""
    index = ClassIndex(dataset.names, "the data")
    found = np.array([index.find(name) for name in own])
    unnamed = all(name.isdecimal() for name in dataset.names) or all(name.isdecimal() for name in own)
    if (found < 0).all() and (unnamed or len(own) == len(dataset.names) == 1):
        return np.where(np.arange(len(own)) < len(dataset.names), np.arange(len(own)), -1)
    if (found < 0).all():
        raise UserError(f"the model's classes ({', '.join(own)}) are none of the data's ({', '.join(dataset.names)})")
    if lacking := [name for name, place in zip(own, found, strict=True) if place < 0]:
        console.note(f"The data has no class {', '.join(lacking)}, so those detections are not scored")
    return found


def _renumbered(detections: list[Detections], mapping: np.ndarray) -> list[Detections]:
    return [replace(found, cls=mapping[found.cls])[mapping[found.cls] >= 0] for found in detections]


def detect_split(pipeline: Pipeline, dataset: Dataset, samples: Sequence[Sample]) -> list[Detections]:
    """Return each sample's detections, with the data set's class indices."""
    mapping = class_map(pipeline.meta.names, dataset)
    return _renumbered(pipeline.detect_files([sample.image for sample in samples]), mapping)


def _saved(options: ValOptions, dataset: Dataset, samples: Sequence[Sample]) -> list[Detections]:
    used = {"conf", "classes", "bands"}
    if idle := [f.name for f in fields(DetectOptions) if f.name not in used and getattr(options, f.name) != f.default]:
        raise UserError(f"{idle[0]}= needs a model; predictions= are scored as they were saved")
    folder = Path(options.predictions or "").expanduser()
    names = prediction_names(folder) or dataset.names
    detections = [found[found.conf >= options.conf] for found in read_predictions(folder, samples, names)]
    if options.classes is not None:
        detections = [found[np.isin(found.cls, options.classes)] for found in detections]
    return _renumbered(detections, class_map(names, dataset))


def _with_data(options: ValOptions) -> ValOptions:
    """Without ``data=``, take that of the run folder in which the model lies."""
    if options.data or not options.model:
        return options
    if not (stored := find_model(options.model).absolute().parent.with_name("args.yaml")).is_file():
        return options
    run = parse_options(TrainOptions, {"cfg": stored})
    return replace(options, data=run.data, path=options.path or run.path, labels=options.labels or run.labels)


def _write_detections(folder: Path, options: ValOptions, dataset: Dataset, detections: list[Detections]) -> None:
    samples = dataset.splits[options.split]
    with ExitStack() as stack:
        sinks: list[TxtWriter | JsonLinesWriter] = (
            [TxtWriter(folder, dataset.names, options.save_conf)] if options.save_txt else []
        )
        sinks += [JsonLinesWriter(stack, folder, dataset.names)] if options.save_json else []
        for sample, found, stem in zip(samples, detections, unique_names(s.image.stem for s in samples), strict=True):
            for sink in sinks:
                sink(Frame(str(sample.image), sample.width, sample.height, None, stem=stem), found)


def _only_classes(samples: list[Sample], kept: np.ndarray) -> list[Sample]:
    flagged = (sample.labels.ignored | ~np.isin(sample.labels.classes, kept) for sample in samples)
    return [replace(s, labels=replace(s.labels, ignored=flags)) for s, flags in zip(samples, flagged, strict=True)]


def run(options: ValOptions) -> ValResult:
    """Score a split, and write the report."""
    if bool(options.model) == bool(options.predictions):
        raise UserError("val needs either model= or predictions=")
    if options.save_conf and not options.save_txt:
        raise UserError("save_conf goes with save_txt")
    with console.verbosity(options.verbose):
        options = _with_data(options)
        dataset = load_dataset(options, (options.split,))
        dataset, samples = replace(dataset, ap=options.ap or dataset.ap), dataset.splits[options.split]
        if options.model:
            pipeline = Pipeline(load_backend(options.model, options), options)
            dataset = dataset if dataset.names else replace(dataset, names=pipeline.meta.names)
            detections, imagery, names = detect_split(pipeline, dataset, samples), pipeline.imagery, pipeline.meta.names
        else:
            detections, imagery, names = _saved(options, dataset, samples), Imagery(options.bands), dataset.names
        if options.classes is not None:
            with console.verbosity(False):
                samples = _only_classes(
                    samples, class_map(names, dataset)[[i for i in options.classes if i < len(names)]]
                )
        folder = new_run_folder(options.project, options.name or "val", options.exist_ok)
        _write_detections(folder, options, dataset, detections)
        metrics = evaluate(dataset, samples, detections) if any(len(sample.labels) for sample in samples) else None
        if options.split == "test" or options.save_json:
            write_task1(folder / "Task1.zip", dataset.names, samples, detections)
            console.note(f"Wrote {folder / 'Task1.zip'}, in the form that DOTA's server takes")
        if metrics:
            print_table(metrics)
            write_report(folder, samples, detections, metrics, imagery, options.plots)
        else:
            console.note(f"The {options.split} split has no labels, so there are no scores")
        console.note(f"Results are in {folder}")
    return ValResult(folder, metrics, dataset.skipped)
