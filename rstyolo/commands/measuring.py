"""Scoring and timing one way of running a model, for ``benchmark`` and for ``export int8=True``."""

import statistics
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from rstyolo.commands.val import detect_split
from rstyolo.data.records import Dataset
from rstyolo.evaluation.metrics import Metrics, evaluate
from rstyolo.evaluation.table import format_degrees, format_score
from rstyolo.inference.frames import Frame
from rstyolo.inference.pipeline import Pipeline
from rstyolo.loading import load_backend
from rstyolo.options.detect import DetectOptions
from rstyolo.options.val import LOWEST_CONF
from rstyolo.utils import console
from rstyolo.utils.sampling import evenly_spaced

_TIMED_IMAGES = 20


class Trial(NamedTuple):
    """One way of running a model."""

    name: str
    model: str
    options: DetectOptions


class Measurement(NamedTuple):
    """How one back end did."""

    name: str
    milliseconds: float  # the median, from a decoded image to its detections
    metrics: Metrics


def measure(trial: Trial, dataset: Dataset) -> Measurement:
    """Score the validation split, then time some of its images one by one."""
    backend = load_backend(trial.model, trial.options, many=False)
    samples = dataset.splits["val"]
    detections = detect_split(Pipeline(backend, replace(trial.options, conf=LOWEST_CONF), quiet=True), dataset, samples)
    pipeline = Pipeline(backend, trial.options, quiet=True)
    seconds = []
    for sample in evenly_spaced(samples, _TIMED_IMAGES):
        frame = Frame.read(sample.image, pipeline.imagery)
        started = time.perf_counter()
        pipeline.detect(frame)
        seconds.append(time.perf_counter() - started)
    return Measurement(trial.name, 1000 * statistics.median(seconds), evaluate(dataset, samples, detections))


def print_measurements(measurements: Sequence[Measurement]) -> None:
    """Print a row for each, with its speed against the first."""
    first = measurements[0].milliseconds
    rows = [
        [
            measurement.name,
            f"{measurement.milliseconds:.1f}",
            f"{first / measurement.milliseconds:.2f}×",
            format_score(measurement.metrics.map50),
            format_score(measurement.metrics.map),
            format_degrees(measurement.metrics.mae_theta),
        ]
        for measurement in measurements
    ]
    console.table(["Back end", "ms an image", "Speed", "mAP50", "mAP50-95", "MAE_θ"], rows)
