"""Data, stand-ins and runners that many tests share."""

import json
import os
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import rasterio

from rstyolo.data.dataset import read_dataset
from rstyolo.data.formats.yolo import yolo_rows
from rstyolo.data.problems import Problems
from rstyolo.data.synthetic.shapes import NAMES, SIDE, draw_sample
from rstyolo.options.base import DataOptions
from rstyolo.options.parse import options_class, parse_options
from rstyolo.structures.detections import Detections
from rstyolo.structures.metadata import ModelMetadata
from rstyolo.structures.network_output import NetworkOutput
from tests.oracles import polygon

ROOT = Path(__file__).parents[1]
FIXTURES = ROOT / "tests/fixtures"
TINY = {
    "model": str(FIXTURES / "tiny.yaml"),
    "imgsz": 64,
    "epochs": 1,
    "plots": False,
    "device": "cpu",
    "refine": False,
}


def run(mode, **keys):
    """Run a mode in this process, as the command line would."""
    module = __import__(f"rstyolo.commands.{mode}", fromlist=["run"])
    return module.run(parse_options(options_class(mode), keys))


def command(*words, **keys):
    return [sys.executable, "-m", "rstyolo", *words, *(f"{key}={value}" for key, value in keys.items())]


def cli(*words, **keys):
    return subprocess.run(command(*words, **keys), capture_output=True, text=True, timeout=300)


def python(code, **environment):
    """Run code in a new interpreter, and return what it printed."""
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, timeout=300, env=os.environ | environment
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def write(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        content = cv2.imencode(path.suffix.lower(), content)[1].tobytes()
    elif not isinstance(content, str | bytes):
        content = json.dumps(content)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def blank(width=1000, height=500):
    return np.zeros((height, width, 3), np.uint8)


def painted(width, height, boxes):
    """White boxes on black."""
    image = blank(width, height)
    for row in boxes:
        outline = np.rint((np.array(polygon(row).exterior.coords) - 0.5) * 16).astype(np.int32)
        cv2.fillConvexPoly(image, outline, (255, 255, 255), cv2.LINE_8, 4)
    return image


def write_geotiff(path, bands, crs="EPSG:32633", transform=(0.5, 0, 500000, 0, -0.5, 4000000), **profile):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    count, height, width = bands.shape
    place = {"crs": crs, "transform": rasterio.Affine(*transform)}
    with rasterio.open(path, "w", "GTiff", width, height, count, dtype=bands.dtype, **place, **profile) as file:
        file.write(bands)
    return Path(path)


def write_shapes(folder, **counts):
    for number, (split, count) in enumerate(counts.items()):
        for index in range(count):
            image, classes, corners = draw_sample(np.random.default_rng((7, number, index)))
            write(folder / f"images/{split}/{split}{index}.png", image)
            write(folder / f"labels/{split}/{split}{index}.txt", yolo_rows(np.array(classes), corners, (SIDE, SIDE)))
    write(folder / "data.yaml", f"train: images/train\nval: images/val\nnames: {list(NAMES)}\nheadings: [arrow]\n")
    return folder


def read(data, **keys):
    """Return a dataset, all its samples, and its problems; faults are raised."""
    problems = Problems()
    dataset = read_dataset(DataOptions(data=str(data), **keys), problems)
    problems.raise_faults()
    return dataset, [sample for samples in dataset.splits.values() for sample in samples], problems.found


def detections(boxes, **columns):
    boxes = np.array(boxes, float).reshape(-1, 5)
    return Detections(**{"xywhr": boxes, "conf": np.full(len(boxes), 0.9), "cls": np.zeros(len(boxes), int)} | columns)


def json_lines(folder):
    return [json.loads(line) for line in (Path(folder) / "predictions.jsonl").read_text("utf-8").splitlines()]


class Blobs:
    """A back end without a network: it finds white blobs, and so sees fragments at a tile's edge as a network does."""

    streams, batch_pixels, refiner, end_to_end = 2, 2**21, None, False

    def __init__(self, shape=None, **meta):
        self.shape, self.meta, self.inputs = shape, ModelMetadata(**{"names": ("ship",), "imgsz": 1024} | meta), []

    def __call__(self, images):
        output = np.zeros((len(images), 6, 1000), np.float32)
        for image, rows in zip(images, output, strict=True):
            self.inputs.append(image.shape[:2])
            outlines, _ = cv2.findContours(
                (image[..., 0] > 160).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE
            )
            for index, ((x, y), (w, h), degrees) in enumerate(map(cv2.minAreaRect, outlines)):
                rows[:, index] = x + 0.5, y + 0.5, w + 0.3, h + 0.3, 0.9 * (w * h > 8), np.radians(degrees)
        return NetworkOutput.unpack(output, np.ones((len(images), 1, 1000), np.float32))
