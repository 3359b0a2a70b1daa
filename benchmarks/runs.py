"""One training run on one core, scored by ``rstyolo val`` and stored, so that it need never be repeated."""

import argparse
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.machine import RESULTS, ROOT, processor
from benchmarks.turning import turning_errors
from rstyolo.commands import val
from rstyolo.data.synthetic.shapes import ensure_shapes
from rstyolo.evaluation.metrics import Metrics
from rstyolo.models.checkpoint import load_model
from rstyolo.options.val import ValOptions

Result = dict[str, Any]

# One core each. rstyolo makes glibc keep freed memory by itself; the baseline gets the same, which only helps it.
_VARIABLES = {"OMP_NUM_THREADS": "1", "MALLOC_MMAP_THRESHOLD_": "2000000000", "MALLOC_TRIM_THRESHOLD_": "4000000000"}
RANDOM_START = {"model": "rst-lite.yaml"}
"""The default network with random weights, for comparisons with a baseline that starts from random weights."""


class Run(NamedTuple):
    """``name`` is a path under ``benchmarks/results``. The baseline's runs have "peer" in theirs."""

    name: str
    data: str
    settings: dict[str, Any]
    start: str | None = None  # the run whose best weights this one starts from
    variants: tuple[dict[str, Any], ...] = ()  # further keys of `val` to score ours with

    @property
    def is_baseline(self) -> bool:
        return "peer" in self.name

    def stored(self) -> Result | None:
        """Return the result, if this run has been made with these settings."""
        path = RESULTS / f"{self.name}.json"
        result = json.loads(path.read_text()) if path.exists() else None
        return result if result and result["settings"] == self.settings else None


def figures_of(metrics: Metrics) -> Result:
    """Return the scores to store, without the names of this machine's files."""
    return {name: value for name, value in metrics.to_json().items() if name != "false_in_empty_images"}


def score(data: Path, work: Path, **keys: Any) -> Metrics:
    """Run ``val`` with these keys, into ``work/val``."""
    place = {"project": str(work), "name": "val", "exist_ok": True, "plots": False, "verbose": False}
    metrics = val.run(ValOptions(data=str(data), **place, **keys)).metrics
    assert metrics
    return metrics


def _cost(weights: Path) -> Result:
    network = load_model(weights)[0].for_inference()
    with FlopCounterMode(display=False) as counter:
        network(torch.zeros(1, 3, 640, 640))
    return {"parameters": sum(x.numel() for x in network.parameters()), "flops_at_640": counter.get_total_flops()}


def _our_details(run: Run, data: Path, out: Path) -> Result:
    """Write our predictions to ``out/predict``, and return the figures that the baseline's runs do not have."""
    best = out / "train/weights/best.pt"
    imgsz = run.settings["imgsz"]
    keys = {"model": str(best), "imgsz": imgsz}
    metrics = score(data, out, **keys, save_txt=True, save_conf=True)
    shutil.copytree(out / "val", out / "predict", dirs_exist_ok=True)
    details = _cost(best) | {
        "heading_accuracy": {name: figures.heading_accuracy for name, figures in metrics.classes.items()},
        "variants": [
            {"keys": variant, "metrics": figures_of(score(data, out, **keys, **variant)) | {"classes": None}}
            for variant in run.variants
        ],
    }
    if run.name.startswith("ablations/hrsc"):
        details["turning"] = turning_errors(str(best), data, imgsz)
    return details


def _describe(run: Run, data: Path, out: Path) -> Result:
    """Both sides are scored from the txt files that their own predictors wrote."""
    result: Result = {"settings": run.settings, "processor": processor()}
    result["seconds"] = [round(seconds, 1) for seconds in json.loads((out / "seconds.json").read_text())]
    if not run.is_baseline:
        result |= _our_details(run, data, out)
    metrics = score(data, out, predictions=str(out / "predict/labels"))
    object_ids = metrics.matches.image * 1000 + metrics.matches.label
    errors = (metrics.matches.angle_error * 1e4).round().astype(int)
    result["metrics"] = figures_of(metrics)
    result["errors_1e-4_rad"] = dict(zip(object_ids.tolist(), errors.tolist(), strict=True))
    return result


def train_run(run: Run, data: Path, work: Path) -> None:
    """Train with the run's settings, in a process of its own, into an emptied ``work/run.name``."""
    out = work / run.name
    settings = dict(run.settings)
    if run.start:
        settings["model"] = str(work / run.start / "train/weights/best.pt")
    module = "benchmarks.peer" if run.is_baseline else "benchmarks.ours"
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir(parents=True)
    with (out / "log.txt").open("w") as log:
        command = [sys.executable, "-m", module, str(data), str(out), json.dumps(settings)]
        subprocess.run(command, cwd=ROOT, env=os.environ | _VARIABLES, stdout=log, stderr=log, check=True)


def _make(run: Run, data_root: Path, work: Path) -> None:
    data = ensure_shapes() if run.data == "shapes" else data_root / run.data
    out = work / run.name
    if not (out / "seconds.json").exists():
        train_run(run, data, work)
    path = RESULTS / f"{run.name}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(_describe(run, data, out), separators=(",", ":")) + "\n")


def make_missing(runs: Sequence[Run], description: str | None) -> list[Run]:
    """Make those of the runs that the command line asks for and that are not stored yet, and return them."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, help="the folder of the datasets; without it, stored results are printed")
    parser.add_argument("--work", type=Path, default=ROOT / "runs/benchmarks", help="where the runs are made")
    parser.add_argument("--only", nargs="+", default=["*"], help="patterns of the runs' names, such as '*/hrsc/*-0'")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="runs at once, on a core each")
    parser.add_argument("--again", action="store_true", help="make them even if their results are stored")
    arguments = parser.parse_args()
    if not arguments.data:
        return []
    chosen = [run for run in runs if any(fnmatch(run.name, pattern) for pattern in arguments.only)]
    chosen = [run for run in chosen if arguments.again or not run.stored()]
    make = partial(_make, data_root=arguments.data.resolve(), work=arguments.work.resolve())
    with ThreadPoolExecutor(arguments.jobs) as pool:
        list(pool.map(make, chosen))
    return chosen
