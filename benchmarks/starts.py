"""Compare the places that training can start from: random weights, the base weights, a stock model and ImageNet."""

import argparse
import json
import random
import shutil
from fnmatch import fnmatch
from pathlib import Path

from benchmarks.accuracy import RECIPE
from benchmarks.machine import RESULTS, ROOT, markdown, processor
from benchmarks.runs import RANDOM_START, Run, figures_of, score, train_run
from rstyolo.data.dataset import load_dataset
from rstyolo.evaluation.table import format_degrees, format_score
from rstyolo.options.base import DataOptions

FEW = 30
"""A dataset's name with "-30" stands for so many of its training images, and all of its validation images."""

_DATA_YAMLS = {"hrsc": "official.yaml", "nwpu": "data.yaml", "planes": "data.yaml"}
_EPOCHS = {"hrsc-30": 60, "nwpu-30": 60, "planes-30": 60, "hrsc": 12, "nwpu": 12, "planes": 60}
_SHARED = {"imgsz": 256, "val": False}
_FINE_TUNING = _SHARED | {"epochs": 16}
_PRETRAINED = "starts/nwpu/peer-pretrained"
_IMAGENET = {"backbone": "mobilenetv4_conv_small.e2400_r224_in1k"}

RUNS = [
    Run(_PRETRAINED, "nwpu", _SHARED | {"epochs": 36, "stop_after": 16} | RECIPE),
    Run("starts/hrsc/peer-from-stock", "hrsc", _FINE_TUNING | RECIPE, _PRETRAINED),
    Run("starts/hrsc/from-stock", "hrsc", _FINE_TUNING, _PRETRAINED),
    Run("starts/nwpu/from-stock", "nwpu", _SHARED | {"epochs": 1}, _PRETRAINED),
    Run("starts/hrsc/peer-from-imagenet", "hrsc", _FINE_TUNING | RECIPE | _IMAGENET),
    Run("starts/hrsc/from-imagenet", "hrsc", _FINE_TUNING | _IMAGENET),
    Run("starts/hrsc/peer-random", "hrsc", _SHARED | {"epochs": 36} | RECIPE),
    Run("starts/hrsc/brief-random", "hrsc", _SHARED | {"epochs": 3} | RANDOM_START),
    Run("starts/hrsc/brief-base", "hrsc", _SHARED | {"epochs": 1}),
    *(  # the same network for the same epochs, and so in the same time
        Run(f"starts/{data}/{start}", data, _SHARED | {"epochs": epochs} | keys)
        for data, epochs in _EPOCHS.items()
        for start, keys in {"random": RANDOM_START, "base": {}}.items()
    ),
]


def _copy_dataset(name: str, data_root: Path, folder: Path) -> Path:
    """Lay a dataset out as both sides read it."""
    if (folder / "data.yaml").exists():
        return folder
    source = data_root / name.removesuffix(f"-{FEW}")
    dataset = load_dataset(DataOptions(data=str(source / _DATA_YAMLS[source.name])), ("train", "val"))
    splits = {split: sorted(sample.image for sample in samples) for split, samples in dataset.splits.items()}
    if source.name != name:
        splits["train"] = random.Random(0).sample(splits["train"], FEW)
    for split, images in splits.items():
        for kind in ("images", "labels"):
            (folder / kind / split).mkdir(parents=True, exist_ok=True)
        for image in images:
            shutil.copy(image, folder / "images" / split)
            shutil.copy(source / "labels" / image.parent.name / f"{image.stem}.txt", folder / "labels" / split)
    shutil.copyfile(source / "data.yaml", folder / "data.yaml")
    return folder


def _scores(run: Run, data: Path, out: Path) -> dict[str, dict[str, float]]:
    """Score each way of predicting with the run's best weights. ``yolo predict`` has left its boxes in txt files."""
    best = str(out / "train/weights/best.pt")
    ways = {"rstyolo": {"model": best}}
    if run.is_baseline:
        ways["yolo"] = {"predictions": str(out / "predict/labels")}
        if "backbone" in run.settings:  # its YAML describes the stand-ins, so only Ultralytics opens that file
            del ways["rstyolo"]
    elif run.settings.get("refine", True):
        ways["rstyolo refine=False"] = {"model": best, "refine": False}
    scores = {way: figures_of(score(data, out, **keys)) for way, keys in ways.items()}
    return {way: {name: own[name] for name in ("mAP50", "mAP50-95", "mae_theta")} for way, own in scores.items()}


def _make(run: Run, data_root: Path, work: Path) -> None:
    data, out = _copy_dataset(run.data, data_root, work / "starts-data" / run.data), work / run.name
    if not (out / "seconds.json").exists():
        train_run(run, data, work)
    result = {"settings": run.settings, "processor": processor(), "scores": _scores(run, data, out)}
    result["seconds"] = round(json.loads((out / "seconds.json").read_text())[-1])
    if not run.is_baseline:
        result["seconds"] = round(json.loads((out / "total_seconds.json").read_text()))
    path = RESULTS / f"{run.name}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(result) + "\n")


def _report(runs: list[Run]) -> str:
    rows = []
    for run in runs:
        result = run.stored() or {"scores": {}}
        for way, own in result["scores"].items():
            figures = format_score(own["mAP50"]), format_score(own["mAP50-95"]), format_degrees(own["mae_theta"])
            rows.append([run.name.removeprefix("starts/"), way, *figures, str(result["seconds"])])
    return markdown(["Run", "Predicted by", "mAP50", "mAP50-95", "MAE_θ", "CPU seconds"], rows)


def main() -> None:
    """Make the runs that are asked for and not stored yet, then print all that are stored."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of the datasets; without it, stored results are printed")
    parser.add_argument("--work", type=Path, default=ROOT / "runs/benchmarks", help="where the runs are made")
    parser.add_argument("--only", nargs="+", default=["*"], help="patterns of the runs' names, such as '*-30/*'")
    asked = parser.parse_args()
    for run in RUNS if asked.data else ():
        if any(fnmatch(run.name, pattern) for pattern in asked.only) and not run.stored():
            _make(run, asked.data.resolve(), asked.work.resolve())
    print(_report(RUNS))


if __name__ == "__main__":
    main()
