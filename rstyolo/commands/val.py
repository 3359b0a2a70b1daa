"""``rstyolo val``."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np

from rstyolo.commands.submission import detections_by_scene
from rstyolo.data.dataset import load_dataset
from rstyolo.data.formats.dota_submission import write_task1
from rstyolo.data.formats.predictions import NAMES_FILE, prediction_names, read_predictions
from rstyolo.data.records import Dataset, Sample
from rstyolo.evaluation.classes import as_one_class, class_map, ignore_other_classes, renumber, select_classes
from rstyolo.evaluation.metrics import WANTED_PRECISION, Metrics, evaluate
from rstyolo.evaluation.table import print_table, print_thresholds
from rstyolo.inference.frames import Frame
from rstyolo.inference.pipeline import Pipeline
from rstyolo.inference.splits import detect_readable
from rstyolo.loading import find_model, load_backend
from rstyolo.options.base import DataOptions
from rstyolo.options.detect import DetectOptions
from rstyolo.options.parse import parse_options
from rstyolo.options.val import ValOptions
from rstyolo.outputs.records import JsonLinesWriter, TxtWriter
from rstyolo.structures.detections import Detections
from rstyolo.structures.imagery import Imagery
from rstyolo.utils import console
from rstyolo.utils.errors import UserError
from rstyolo.utils.files import unique_names
from rstyolo.utils.run_folder import run_folder
from rstyolo.utils.yaml_io import read_yaml
from rstyolo.visualize.plots.validation import PLOT_FILES, write_report

_SUBMISSION = "Task1.zip"
_TXT_FILES = ("labels/*.txt", NAMES_FILE)
_ALL_FILES = ("metrics.json", "predictions.jsonl", _SUBMISSION, *_TXT_FILES, *PLOT_FILES)


@dataclass(frozen=True)
class ValResult:
    """The run folder and the scores, which are None for a test split without labels."""

    folder: Path
    metrics: Metrics | None
    skipped: tuple[Path, ...]  # images that could not be read
    seconds: float  # spent on detecting, or on reading the predictions


@dataclass(frozen=True)
class _Predictions:
    """What a model found in a split, now or earlier."""

    names: tuple[str, ...]  # the model's, which its detections index
    samples: list[Sample]  # those that could be read
    detections: list[Detections]
    imagery: Imagery
    seconds: float
    skipped: Sequence[Path] = ()


def detect_split(pipeline: Pipeline, dataset: Dataset, samples: Sequence[Sample]) -> list[Detections]:
    """Return each sample's detections, with the dataset's class indices."""
    mapping = class_map(pipeline.meta.names, dataset)
    _, detections, skipped = detect_readable(pipeline, samples)
    if skipped:
        raise UserError(f"{skipped[0]} cannot be read")
    return renumber(detections, mapping)


def _detect(options: ValOptions, dataset: Dataset) -> _Predictions:
    assert options.model
    detect_options = replace(options, conf=options.lowest_conf, agnostic_nms=options.agnostic_nms or options.single_cls)
    pipeline = Pipeline(load_backend(options.model, detect_options), detect_options)
    if dataset.names and not options.single_cls:
        with console.verbosity(False):
            class_map(pipeline.meta.names, dataset)  # refuse the wrong data before the work, not after it
    started = time.perf_counter()
    samples, detections, skipped = detect_readable(pipeline, dataset.splits[options.split])
    seconds = time.perf_counter() - started
    return _Predictions(pipeline.meta.names, samples, detections, pipeline.imagery, seconds, skipped)


def _read_saved(options: ValOptions, dataset: Dataset) -> _Predictions:
    assert options.predictions
    usable = {"conf", "classes", "bands", *(field.name for field in fields(DataOptions))}
    for field in fields(DetectOptions):
        if field.name not in usable and getattr(options, field.name) != field.default:
            raise UserError(f"{field.name}= needs a model; predictions= are scored as they were saved")
    started = time.perf_counter()
    folder, samples = Path(options.predictions).expanduser(), dataset.splits[options.split]
    names = prediction_names(folder) or dataset.names
    detections = [found[found.conf >= options.lowest_conf] for found in read_predictions(folder, samples, names)]
    return _Predictions(names, samples, detections, Imagery(options.bands), time.perf_counter() - started)


def _in_shared_classes(
    options: ValOptions, dataset: Dataset, predictions: _Predictions
) -> tuple[Dataset, list[Sample], list[Detections]]:
    """Return the dataset, the samples and the detections, all with the classes that are to be scored."""
    dataset, samples = replace(dataset, names=dataset.names or predictions.names), predictions.samples
    if options.single_cls and options.classes is None:
        mapping = np.zeros(len(predictions.names), np.int64)
    else:
        mapping = class_map(predictions.names, dataset)
    if options.classes is not None:
        mapping = select_classes(mapping, options.classes, predictions.names)
        samples = ignore_other_classes(samples, mapping)
    if options.single_cls:
        dataset, samples = as_one_class(dataset, samples)
        mapping = np.minimum(mapping, 0)
    return dataset, samples, renumber(predictions.detections, mapping)


def _in_area(sample: Sample, found: Detections) -> Detections:
    return found[sample.in_area(found.xywhr[:, :2])]


def _with_training_keys(options: ValOptions) -> ValOptions:
    """From the run folder in which the model lies, take ``single_cls`` and, without ``data=``, the data."""
    if not options.model:
        return options
    stored = find_model(options.model).absolute().parent.with_name("args.yaml")
    if not stored.is_file():
        return options
    names = [field.name for field in fields(DataOptions) if getattr(options, field.name) == field.default]
    trained = read_yaml(stored, as_text=names)
    if trained.get("single_cls") is True:
        options = replace(options, single_cls=True)
    if options.data:
        return options
    inherited = parse_options(DataOptions, {name: trained[name] for name in names if name in trained})
    return replace(options, **{name: getattr(inherited, name) for name in names})


def _files_written(options: ValOptions) -> list[str]:
    files = ["metrics.json"]
    if options.plots:
        files += PLOT_FILES
    if options.save_txt:
        files += _TXT_FILES
    if options.save_json:
        files.append("predictions.jsonl")
    if options.save_json or options.split == "test":
        files.append(_SUBMISSION)
    return files


def _write_detections(
    folder: Path, options: ValOptions, names: Sequence[str], samples: list[Sample], detections: list[Detections]
) -> None:
    with ExitStack() as stack:
        writers: list[TxtWriter | JsonLinesWriter] = []
        if options.save_txt:
            writers.append(TxtWriter(folder, names, options.save_conf))
        if options.save_json:
            writers.append(JsonLinesWriter(stack, folder, names))
        stems = unique_names(sample.image.stem for sample in samples)
        for sample, found, stem in zip(samples, detections, stems, strict=True):
            for write in writers:
                write(Frame(str(sample.image), sample.width, sample.height, None, stem=stem), found)
    if _SUBMISSION in _files_written(options):
        scenes = detections_by_scene(samples, detections, replace(options, conf=options.lowest_conf))
        write_task1(folder / _SUBMISSION, names, scenes)
        console.note(f"Wrote {folder / _SUBMISSION}, in the form that DOTA's server takes")


def _score(options: ValOptions, dataset: Dataset, samples: list[Sample], detections: list[Detections]) -> Metrics:
    wanted_precision = WANTED_PRECISION if options.precision is None else options.precision
    dataset = replace(dataset, ap=options.ap or dataset.ap)
    metrics = evaluate(dataset, samples, detections, options.conf, wanted_precision)
    print_table(metrics)
    if options.precision is not None:
        print_thresholds(metrics)
    return metrics


def run(options: ValOptions) -> ValResult:
    """Score a split, and write the report."""
    if bool(options.model) == bool(options.predictions):
        raise UserError("val needs either model= or predictions=")
    if options.save_conf and not options.save_txt:
        raise UserError("save_conf goes with save_txt")
    with console.verbosity(options.verbose):
        options = _with_training_keys(options)
        dataset = load_dataset(options, (options.split,))
        predictions = _detect(options, dataset) if options.model else _read_saved(options, dataset)
        dataset, samples, detections = _in_shared_classes(options, dataset, predictions)
        detections = list(map(_in_area, samples, detections))
        inputs = Path(options.predictions).expanduser().rglob("*.txt") if options.predictions else ()
        name, writes = options.name or "val", _files_written(options)
        with run_folder(options.project, name, options.exist_ok, writes, outdates=_ALL_FILES, reads=inputs) as folder:
            _write_detections(folder, options, dataset.names, samples, detections)
            metrics = None
            # A test split's labels are often withheld, and tools that cut tiles then write empty label files.
            if options.split != "test" or any(len(sample.labels) for sample in samples):
                metrics = _score(options, dataset, samples, detections)
                write_report(folder, samples, detections, metrics, predictions.imagery, options.plots)
            else:
                console.note("The test split has no labels, so there are no scores")
        console.note(f"Results are in {folder}")
    return ValResult(folder, metrics, (*dataset.skipped, *predictions.skipped), predictions.seconds)
