"""Accuracy against speed on HRSC2016: the accuracy benchmark's runs, each timed at its own input size."""

import itertools
import json
import shutil
from collections.abc import Sequence

import numpy as np

from benchmarks.accuracy import DEFAULT_RUNS, headline
from benchmarks.machine import ROOT
from benchmarks.runs import Run
from benchmarks.speed.bench import Bench, Row, Rows

_IMAGES = 1000
_BASELINES = (headline("hrsc", "peer-recipe", 0), headline("hrsc-long", "peer-recipe", 0))
_LATENCY = "python -m benchmarks.speed.latency"


def _job(run: Run) -> str:
    return f"`predict`, {_IMAGES} photographs at {run.settings['imgsz']} px"


def _baseline_name(run: Run) -> str:
    return f"`yolo predict` at {run.settings['imgsz']} px"


def tradeoff(bench: Bench) -> Rows:
    """Whole commands that save drawings, then one frame at a time in Python. Any stock weights serve for timing."""
    (bench.folder / "photos").mkdir()
    photos = itertools.cycle(sorted((bench.data / "hrsc/images").glob("*/*")))
    for index, photo in zip(range(_IMAGES), photos, strict=False):
        shutil.copyfile(photo, bench.folder / f"photos/{index}{photo.suffix}")
    keys = f"source=photos project={bench.folder / 'runs'}"
    theirs = {
        _baseline_name(run): bench.time(f"yolo predict model=baseline.pt imgsz={run.settings['imgsz']} {keys}")
        for run in _BASELINES
    }
    bench.output(f"yolo export model=baseline.pt format=onnx simplify=False imgsz={_BASELINES[-1].settings['imgsz']}")
    their_frame = json.loads(bench.output(f"{_LATENCY} yolo baseline.onnx photos").splitlines()[-1])
    for run in DEFAULT_RUNS:
        shutil.copyfile(bench.work / run.name / "train/weights/best.pt", bench.folder / "trained.pt")
        our_frame = json.loads(bench.output(f"{_LATENCY} rstyolo trained.pt photos").splitlines()[-1])  # compiles it
        ours = bench.time(f"rstyolo predict model=trained.pt {keys}")
        for name, seconds in theirs.items():
            yield Row(_job(run), name, seconds, ours)
        for figure, milliseconds in our_frame.items():
            job = f"`Detector`, a photograph at {run.settings['imgsz']} px, {figure}"
            yield Row(job, "the long run's ONNX export", their_frame[figure], milliseconds, "ms")


def plot(rows: Sequence[Row]) -> None:
    """Draw the picture of docs/speed.md."""
    from matplotlib.figure import Figure

    seconds = {row.job: row.ours for row in rows} | {row.baseline: row.theirs for row in rows}
    sides = {
        "rstyolo, from its base weights": [(run, seconds[_job(run)]) for run in DEFAULT_RUNS],
        "yolo obb, from random weights": [(run, seconds[_baseline_name(run)]) for run in _BASELINES],
    }
    figure = Figure((9, 3.2), 100, layout="constrained")
    panels = (("mAP50-95", "mAP50-95", float), ("mae_theta", "mean angle error, degrees", np.degrees))
    for axes, (metric, title, scaled) in zip(figure.subplots(1, 2), panels, strict=True):
        for label, runs in sides.items():
            points = [(_IMAGES / time, scaled(run.stored()["metrics"][metric])) for run, time in runs]
            axes.plot(*zip(*points, strict=True), "o", label=label)
            for (run, _), point in zip(runs, points, strict=True):
                axes.annotate(run.settings["imgsz"], point, (0, 6), textcoords="offset points", size=8, ha="center")
        axes.margins(0.2)
        axes.set(xlabel="images a second, at each imgsz", ylabel=title, xlim=(0, None), ylim=(0, None))
    figure.axes[0].legend(loc="lower right")
    figure.savefig(ROOT / "docs/pictures/tradeoff.png")
