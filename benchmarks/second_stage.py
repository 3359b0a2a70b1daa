"""Train rstyolo, and score each model with and without its second stage."""

import argparse
import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.machine import RESULTS, ROOT, markdown, processor
from benchmarks.runs import figures_of, score
from rstyolo.commands import train
from rstyolo.evaluation.table import format_degrees, format_score
from rstyolo.models.checkpoint import load_model
from rstyolo.options.parse import parse_options
from rstyolo.options.train import TrainOptions
from rstyolo.utils.allocator import keep_freed_memory
from rstyolo.utils.yaml_io import write_yaml

OFFICIAL = "hrsc/official.yaml"
HELD_OUT = "held-out"
"""HRSC2016's training list, of which every 14th image validates. The test list is seen only by the final score."""


class Run(NamedTuple):
    """One training. ``data`` lies under the data folder, unless it is a bundled YAML."""

    data: str
    keys: dict[str, Any]
    scored_on: str | None = None


_SHORT = {"imgsz": 256, "epochs": 36, "val": False}
_LONG = {"model": "rst26n.yaml", "imgsz": 320, "epochs": 96, "patience": 0, "refine_steps": 16_000}
RUNS = {
    "hrsc": Run(OFFICIAL, _SHORT | {"model": "rst26n.yaml"}),
    "hrsc-base": Run(OFFICIAL, _SHORT),
    "bundled": Run(HELD_OUT, _LONG, OFFICIAL),
    "parts": Run("parts.yaml", {"heading": True, "time": 0.1}),
}


def _data(name: str, root: Path, work: Path) -> str:
    if name != HELD_OUT:
        return str(root / name) if "/" in name else name
    images = [str(root / "hrsc" / line) for line in (root / "hrsc/official-trainval.txt").read_text().split()]
    splits = {"train": [image for index, image in enumerate(images) if index % 14], "val": images[::14]}
    write_yaml(work / "held-out.yaml", splits | {"names": ["ship"]})
    return str(work / "held-out.yaml")


def _score(data: str, folder: Path, **keys: Any) -> dict[str, Any]:
    metrics = score(Path(data), folder, **keys)
    matches = metrics.matches
    precise = (np.degrees(matches.angle_error) <= 0.1) & (matches.centre_error <= 0.2)
    return figures_of(metrics) | {"within_0.1_deg_and_0.2_px": float(precise.mean())}


def _ours(run: Run, data: str, scored_on: str, folder: Path) -> dict[str, Any]:
    """Train, or go on with the run that the folder holds."""
    last = folder / "weights/last.pt"
    keys = {"data": data, "project": folder.parent, "name": folder.name, "plots": False}
    keys = {"resume": True, "model": last} if last.exists() else keys | run.keys
    result = train.run(parse_options(TrainOptions, keys | {"device": "cpu"}))
    assert result
    settings = load_model(result.best)[1].refiner
    return {
        "second_stage": settings and vars(settings),
        "refined": _score(scored_on, folder, model=str(result.best)),
        "unrefined": _score(scored_on, folder, model=str(result.best), refine=False),
        "voc07": _score(scored_on, folder, model=str(result.best), ap="voc07"),
    }


def _row(name: str, result: dict[str, Any]) -> list[str]:
    stages = [result[stage] for stage in ("unrefined", "refined")]
    columns = (("mAP50", format_score), ("mAP50-95", format_score), ("mae_theta", format_degrees))
    return [name, *(" → ".join(written(stage[figure]) for stage in stages) for figure, written in columns)]


def main() -> None:
    """Make the runs that are asked for, and print all that are stored."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of the datasets; without it, stored results are printed")
    parser.add_argument("--work", type=Path, default=ROOT / "runs/benchmarks/second-stage", help="where runs are made")
    parser.add_argument("--only", nargs="+", choices=RUNS, help="make these runs, even if their results are stored")
    asked = parser.parse_args()
    keep_freed_memory()
    files = {name: RESULTS / f"second-stage/{name}.json" for name in RUNS}
    for name in (asked.only or [name for name in RUNS if not files[name].exists()]) if asked.data else ():
        run, root, work = RUNS[name], asked.data.resolve(), asked.work.resolve()
        data = _data(run.data, root, work)
        result = _ours(run, data, _data(run.scored_on or run.data, root, work), work / name)
        files[name].parent.mkdir(exist_ok=True)
        files[name].write_text(json.dumps({"keys": run.keys, "processor": processor()} | result) + "\n")
    rows = [_row(name, json.loads(file.read_text())) for name, file in files.items() if file.exists()]
    print(markdown(["Run", "mAP50", "mAP50-95", "MAE_θ"], rows))


if __name__ == "__main__":
    main()
