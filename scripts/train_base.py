"""Train the base weights from random ones. Run it again with the same arguments to go on after a stop.

    python scripts/train_base.py --data datasets --work runs/base

``--data`` holds ssdd/data.yaml (Apache-2.0) and hit-uav/data.yaml (CC BY 4.0). Only their training splits are read.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np

from rstyolo.data.dataset import load_dataset
from rstyolo.data.formats.yolo import yolo_rows
from rstyolo.data.synthetic.varied import GENERATED_NAMES, SIDE, Photo, draw_sample
from rstyolo.options.inspect import InspectOptions
from rstyolo.utils.yaml_io import write_yaml

REAL_NAMES = {
    "ssdd": {"ship": "radar ship"},
    "hit-uav": {
        "Person": "thermal person",
        "Car": "thermal car",
        "Bicycle": "thermal bicycle",
        "OtherVehicle": "thermal truck",
    },
}
REPEATS = {"ssdd": 1, "hit-uav": 4}  # streets have far more kinds of clutter than the sea
NAMES = (*GENERATED_NAMES, *(name for names in REAL_NAMES.values() for name in names.values()))
VALIDATION_SCENES = 100  # they only show that training works: their real pixels are training pixels too


def read_photos(data: Path) -> list[Photo]:
    """Return the real training images that have an object."""
    photos = []
    for folder, renamed in REAL_NAMES.items():
        dataset = load_dataset(InspectOptions(data=str(data / folder / "data.yaml")), ("train",))
        numbers = np.array([NAMES.index(renamed[name]) if name in renamed else -1 for name in dataset.names])
        for sample in dataset.splits["train"]:
            classes = numbers[sample.labels.classes]
            if (wanted := classes >= 0).any():
                photo = Photo(cv2.imread(str(sample.image)), sample.labels.boxes[wanted], classes[wanted])
                photos += [photo] * REPEATS[folder]
    return photos


def draw_scenes(data: Path, folder: Path, count: int) -> Path:
    """Draw the scenes that are not there yet, and return their data YAML."""
    if (folder / "data.yaml").exists():
        return folder / "data.yaml"
    photos = read_photos(data)
    for number, (split, scenes) in enumerate({"train": count, "val": min(count, VALIDATION_SCENES)}.items()):
        images, labels = folder / "images" / split, folder / "labels" / split
        images.mkdir(parents=True, exist_ok=True)
        labels.mkdir(parents=True, exist_ok=True)
        for index in range(max(0, len(list(labels.iterdir())) - 1), scenes):  # the last one may be cut short
            image, classes, corners = draw_sample(photos, np.random.default_rng((number, index)))
            cv2.imwrite(str(images / f"{split}{index:05}.jpg"), image, (cv2.IMWRITE_JPEG_QUALITY, 90))
            (labels / f"{split}{index:05}.txt").write_text(yolo_rows(np.array(classes), corners, (SIDE, SIDE)))
    write_yaml(folder / "data.yaml", {"train": "images/train", "val": "images/val", "names": list(NAMES)})
    return folder / "data.yaml"


def train(run: Path, **keys: object) -> Path:
    """Train, or resume, in the folder ``run``, and return the best weights."""
    last, finished = run / "weights/last.pt", run / "finished"
    if not finished.exists():
        place = {"project": run.parent, "name": run.name, "exist_ok": True, "plots": False}
        keys = {"resume": True, "model": last} if last.exists() else keys | place
        subprocess.run([sys.executable, "-m", "rstyolo", "train", *(f"{k}={v}" for k, v in keys.items())], check=True)
        finished.touch()
    return run / "weights/best.pt"


def main() -> None:
    """Draw the scenes, train the detector, and then its second stage."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds ssdd and hit-uav")
    parser.add_argument("--work", type=Path, default=Path("runs/base"), help="the folder for scenes and runs")
    parser.add_argument("--scenes", type=int, default=18_000, help="how many scenes to draw")
    parser.add_argument("--epochs", type=int, default=20, help="the detector's passes over the scenes")
    parser.add_argument("--steps", type=int, default=20_000, help="the second stage's steps")
    arguments = parser.parse_args()

    scenes = draw_scenes(arguments.data, arguments.work / "scenes", arguments.scenes)
    recipe = {"imgsz": 256, "batch": 16, "turned": 0.5, "epochs": arguments.epochs, "patience": 0}
    detector = train(arguments.work / "detector", model="rst-lite.yaml", data=scenes, refine=False, **recipe)
    second_stage = {"refine": "only", "pretrained": False, "refine_steps": arguments.steps}
    base = train(arguments.work / "base", model=detector, data=scenes, **second_stage)
    print(f"The base weights are {base}")


if __name__ == "__main__":
    main()
