"""Train at the chosen scale and at hand-picked ones, on equally many pixels, and score the detectors."""

import argparse
import json
import time
from pathlib import Path
from typing import Any

import torch

from benchmarks.machine import RESULTS, ROOT, markdown
from rstyolo.commands import train
from rstyolo.data.dataset import load_dataset
from rstyolo.options.parse import parse_options
from rstyolo.options.train import TrainOptions
from rstyolo.training.batches import AugmentedDataset
from rstyolo.training.distributed import World
from rstyolo.training.preparation import prepare
from rstyolo.utils.allocator import keep_freed_memory

_KEYS = {"model": "rst26n.yaml", "device": "cpu", "refine": False, "val": False, "plots": False, "save": False}


def measure(data: str, imgsz: int | None, megapixels: float, work: Path) -> dict[str, Any]:
    """Train for the whole number of epochs that comes nearest to the budget. ``imgsz=None`` lets rstyolo choose."""
    keys = _KEYS | {"data": data, "project": work, "exist_ok": True} | ({"imgsz": imgsz} if imgsz else {})
    options = parse_options(TrainOptions, keys)
    setup = prepare(options, load_dataset(options, ("train", "val")), World(torch.device("cpu")), None)
    views = AugmentedDataset(setup.samples, setup.meta, setup.options, setup.model.head.level_strides)
    each_epoch = len(views) * views.side**2 / 1e6
    epochs = max(1, round(megapixels / each_epoch))
    started = time.process_time()
    result = train.run(parse_options(TrainOptions, keys | {"epochs": epochs}))
    assert result
    return {
        "imgsz": setup.meta.imgsz,
        "crop": setup.meta.crop,
        "megapixels": round(epochs * each_epoch),
        "cpu_seconds": round(time.process_time() - started),
        "mAP50": result.metrics.map50,
        "mAP50-95": result.metrics.map,
    }


def main() -> None:
    """Measure one dataset if one is named, and print the stored results."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="a data YAML")
    parser.add_argument("--name", help="under which the results are stored")
    parser.add_argument("--imgsz", type=int, nargs="+", default=[0], help="the sizes to try; 0 lets rstyolo choose")
    parser.add_argument("--megapixels", type=float, default=300, help="that each run trains on")
    parser.add_argument("--work", type=Path, default=ROOT / "runs/benchmarks/scale", help="where runs are made")
    parser.add_argument("--results", type=Path, default=RESULTS / "scale-training")
    asked = parser.parse_args()
    keep_freed_memory()
    asked.results.mkdir(exist_ok=True)
    for imgsz in asked.imgsz if asked.data else ():
        result = measure(asked.data, imgsz or None, asked.megapixels, asked.work)
        (asked.results / f"{asked.name}-{imgsz or 'chosen'}.json").write_text(json.dumps(result) + "\n")
    results = {file.stem: json.loads(file.read_text()) for file in sorted(asked.results.glob("*.json"))}
    rows = [
        [name, str(run["imgsz"]), str(run["megapixels"]), f"{run['mAP50']:.3f}", f"{run['mAP50-95']:.3f}"]
        for name, run in results.items()
    ]
    print(markdown(["Run", "imgsz", "Megapixels", "mAP50", "mAP50-95"], rows))


if __name__ == "__main__":
    main()
