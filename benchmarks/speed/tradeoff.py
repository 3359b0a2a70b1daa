"""Accuracy against speed on HRSC2016: the accuracy benchmark's runs, each timed at its own input size."""

import itertools
import json
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.accuracy import DEFAULT_RUNS, SMALL_RUN, headline
from benchmarks.machine import ROOT
from benchmarks.runs import score
from benchmarks.speed.bench import Bench, Row, Rows, in_turn
from benchmarks.speed.latency import PERCENTILES
from benchmarks.speed.shortcuts import score_rows

_IMAGES = 1000
_BASELINES = (headline("hrsc", "peer-recipe", 0), headline("hrsc-long", "peer-recipe", 0))
_FROM_RANDOM = (SMALL_RUN, headline("hrsc", "ours", 0))
_LATENCY = "python -m benchmarks.speed.latency"


def _job(name: str) -> str:
    return f"`predict`, {_IMAGES} photographs, {name}"


def _copy_photographs(bench: Bench) -> None:
    (bench.folder / "photos").mkdir()
    photos = itertools.cycle(sorted((bench.data / "hrsc/images").glob("*/*")))
    for index, photo in zip(range(_IMAGES), photos, strict=False):
        shutil.copyfile(photo, bench.folder / f"photos/{index}{photo.suffix}")


def _latencies(bench: Bench, models: dict[str, Path]) -> Rows:
    """One frame at a time in Python. This also compiles the models."""
    bench.output(f"yolo export model=baseline.pt format=onnx simplify=False imgsz={_BASELINES[-1].settings['imgsz']}")
    lines = [f"{_LATENCY} yolo baseline.onnx photos"]
    lines += [f"{_LATENCY} rstyolo {path} photos" for path in models.values()]
    theirs, *ours = in_turn(lambda line: json.loads(bench.output(line).splitlines()[-1]), lines)
    for index, figure in enumerate(PERCENTILES):
        for name, own in zip(models, ours, strict=True):
            yield Row(f"`Detector`, {name}, {figure}", "the long run's ONNX export", theirs[index], own[index], "ms")


def tradeoff(bench: Bench) -> Rows:
    """Whole commands save drawings. Any stock weights serve for timing."""
    _copy_photographs(bench)
    models = {run.name: bench.weights_of(run) for run in (*_FROM_RANDOM, *DEFAULT_RUNS)}
    data, fastest = bench.data / "hrsc", SMALL_RUN.name
    models[f"{fastest} in int8"] = int8 = bench.export_int8(models[fastest], data)
    before, after = (score(data, bench.folder, model=str(path)) for path in (models[fastest], int8))
    yield from score_rows(f"{fastest} in int8", before, after)
    yield from _latencies(bench, models)

    lines = {name: f"rstyolo predict model={path}" for name, path in models.items()}
    lines |= {run.name: f"yolo predict model=baseline.pt imgsz={run.settings['imgsz']}" for run in _BASELINES}
    keys = f"source=photos project={bench.folder / 'runs'}"
    seconds = dict(zip(lines, in_turn(bench.time, [f"{line} {keys}" for line in lines.values()]), strict=True))
    for name, baseline in itertools.product(models, _BASELINES):
        yield Row(_job(name), _job(baseline.name), seconds[baseline.name], seconds[name])


def plot(rows: Sequence[Row]) -> None:
    """Draw the picture of docs/speed.md, of the runs that start from random weights."""
    from matplotlib.figure import Figure

    seconds = {row.job: row.ours for row in rows} | {row.baseline: row.theirs for row in rows}
    sides = {"rstyolo": _FROM_RANDOM, "yolo obb": _BASELINES}
    figure = Figure((9, 3.2), 100, layout="constrained")
    panels = (("mAP50-95", "mAP50-95", float), ("mae_theta", "mean angle error, degrees", np.degrees))
    for axes, (metric, title, scaled) in zip(figure.subplots(1, 2), panels, strict=True):
        for label, runs in sides.items():
            points = [(_IMAGES / seconds[_job(run.name)], scaled(run.stored()["metrics"][metric])) for run in runs]
            axes.plot(*zip(*points, strict=True), "o", label=label)
            for run, point in zip(runs, points, strict=True):
                axes.annotate(run.settings["imgsz"], point, (0, 6), textcoords="offset points", size=8, ha="center")
        axes.margins(0.2)
        axes.set(xlabel="images a second, at each imgsz", ylabel=title, xlim=(0, None), ylim=(0, None))
    figure.axes[0].legend(loc="lower right")
    figure.savefig(ROOT / "docs/pictures/tradeoff.png")
