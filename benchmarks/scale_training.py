"""Train at the chosen scale and at hand-picked ones, for equal CPU time, and score the detectors."""

import argparse
import json
import time
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

import cv2

from benchmarks.machine import RESULTS, ROOT, markdown
from rstyolo.commands import train
from rstyolo.data.blocks import cut_blocks
from rstyolo.data.dataset import load_dataset
from rstyolo.models.checkpoint import load_model
from rstyolo.options.parse import parse_options
from rstyolo.options.train import TrainOptions
from rstyolo.options.val import ValOptions
from rstyolo.training import trainer
from rstyolo.utils.allocator import keep_freed_memory
from rstyolo.utils.yaml_io import write_yaml

_KEYS = {"device": "cpu", "workers": 0, "refine": False, "val": False, "plots": False, "save": False, "exist_ok": True}
_TRAINING_SHARE, _GAP = 0.6, 32  # of a scene's width; pixels between its two parts


def split_scenes(data: str, folder: Path) -> Path:
    """Write a dataset that trains on the left part of each scene, and validates on the right part."""
    dataset = load_dataset(ValOptions(data=data), ("val",))
    for scene in dataset.splits["val"]:
        cut = int(_TRAINING_SHARE * scene.width)
        windows = {"train": (0, 0, cut, scene.height), "val": (cut + _GAP, 0, scene.width, scene.height)}
        for split, window in windows.items():
            (block,) = cut_blocks(scene, [window])
            images, labels = folder / split / "images", folder / split / "labelTxt"
            images.mkdir(parents=True, exist_ok=True)
            labels.mkdir(exist_ok=True)
            cv2.imwrite(str(images / f"{scene.image.stem}.png"), cv2.imread(str(block.image)))
            rows = zip(block.labels.corners.reshape(-1, 8), block.labels.classes, block.labels.ignored, strict=True)
            lines = [f"{' '.join(map(str, xy))} {dataset.names[index]} {int(ignored)}\n" for xy, index, ignored in rows]
            (labels / f"{scene.image.stem}.txt").write_text("".join(lines))
    write_yaml(folder / "data.yaml", {"train": "train/images", "val": "val/images", "names": list(dataset.names)})
    return folder / "data.yaml"


def measure(model: str, data: str, imgsz: int | None, seconds: float, work: Path) -> dict[str, Any]:
    """Train for so many CPU seconds, whatever else the machine does. ``imgsz=None`` lets rstyolo choose."""
    keys = _KEYS | {"model": model, "data": data, "project": work, "time": seconds / 3600, "imgsz": imgsz}
    with mock.patch.object(trainer, "time", SimpleNamespace(monotonic=time.process_time)):
        result = train.run(parse_options(TrainOptions, keys))
    assert result
    meta = load_model(work / "train/weights/best.pt")[1]
    scale = {"imgsz": meta.imgsz, "tile": meta.tile, "crop": meta.crop}
    return scale | {"cpu_seconds": seconds, "mAP50": result.metrics.map50, "mAP50-95": result.metrics.map}


def main() -> None:
    """Measure one dataset if one is named, and print the stored results."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="a data YAML")
    parser.add_argument("--scenes", action="store_true", help="the data is a few scenes: cut each into train and val")
    parser.add_argument("--model", default="rst-lite.yaml", help="the weights to start from")
    parser.add_argument("--name", help="under which the results are stored")
    parser.add_argument("--imgsz", type=int, nargs="+", default=[0], help="the sizes to try; 0 lets rstyolo choose")
    parser.add_argument("--seconds", type=float, default=60, help="CPU time for each run")
    parser.add_argument("--work", type=Path, default=ROOT / "runs/benchmarks/scale", help="where runs are made")
    parser.add_argument("--results", type=Path, default=RESULTS / "scale-training")
    asked = parser.parse_args()
    keep_freed_memory()
    asked.results.mkdir(exist_ok=True)
    data = str(split_scenes(asked.data, asked.work / "scenes")) if asked.scenes else asked.data
    for imgsz in asked.imgsz if data else ():
        name = f"{asked.name}-{imgsz or 'chosen'}"
        result = measure(asked.model, data, imgsz or None, asked.seconds, asked.work / name)
        (asked.results / f"{name}.json").write_text(json.dumps(result) + "\n")
    results = {file.stem: json.loads(file.read_text()) for file in sorted(asked.results.glob("*.json"))}
    rows = [
        [name, str(run["imgsz"]), str(run["crop"] or ""), f"{run['mAP50']:.3f}", f"{run['mAP50-95']:.3f}"]
        for name, run in results.items()
    ]
    print(markdown(["Run", "imgsz", "Crops", "mAP50", "mAP50-95"], rows))


if __name__ == "__main__":
    main()
