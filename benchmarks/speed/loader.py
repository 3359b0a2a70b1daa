"""The training loaders, reading from disk with their default augmentation, in CPU time on one thread."""

import os
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch

from benchmarks.speed.bench import CELL, Bench, Cell, Row, Rows
from benchmarks.speed.stock import median_batch_seconds
from rstyolo.data.areas import cut_sample
from rstyolo.data.dataset import load_dataset
from rstyolo.data.formats.yolo import yolo_rows
from rstyolo.data.records import Labels, Sample
from rstyolo.imagery.rasters import read_image
from rstyolo.imagery.resize import resize
from rstyolo.options.base import DataOptions
from rstyolo.options.parse import parse_options
from rstyolo.options.train import TrainOptions
from rstyolo.training.batches import AugmentedDataset
from rstyolo.training.distributed import ProcessWorld
from rstyolo.training.loader import BatchSampler, build_loader
from rstyolo.training.preparation import prepare
from rstyolo.utils.allocator import keep_freed_memory
from rstyolo.utils.offline import import_ultralytics

_IMGSZ, _BATCH, _IMAGES, _REPEATS = 1024, 16, 128, 2
_Picture = tuple[np.ndarray, np.ndarray]  # pixels, and the corners of the objects


def _repeated(scene: Sample, width: int, height: int) -> _Picture:
    """Return a scene at its own resolution, repeated until it fills the size."""
    rows, columns = -(-height // scene.height), -(-width // scene.width)
    pixels = np.tile(read_image(scene.image), (rows, columns, 1))
    shifts = [(column * scene.width, row * scene.height) for row, column in np.ndindex(rows, columns)]
    corners = np.concatenate([scene.labels.corners + shift for shift in shifts])
    labels = Labels(corners, np.zeros(len(corners), int), np.zeros(len(corners), bool))
    part = cut_sample(Sample(scene.image, *pixels.shape[1::-1], labels), np.array([0, 0, width, height]))
    assert part
    return pixels[:height, :width], part.labels.corners


def _enlarged(cell: Cell, side: int) -> _Picture:
    """Return a picture with few objects, which is the baseline's best case: its cost grows with their number."""
    return resize(cell.image, side, side), cell.corners * (side / CELL)


def _write_set(root: Path, pictures: list[_Picture], suffix: str, count: int) -> None:
    """Write a dataset whose files are links to a few pictures. Neither loader can tell."""
    for kind in ("images", "labels"):
        (root / kind).mkdir(parents=True)
    for index, (pixels, corners) in enumerate(pictures):
        cv2.imwrite(str(root / f"{index}{suffix}"), pixels)
        rows = yolo_rows(np.zeros(len(corners), int), corners, (pixels.shape[1], pixels.shape[0]))
        for copy in range(index, count, len(pictures)):
            os.link(root / f"{index}{suffix}", root / f"images/{copy}{suffix}")
            (root / f"labels/{copy}.txt").write_text(rows)
    (root / "data.yaml").write_text(f"path: {root}\ntrain: images\nval: images\nnames: [object]\n")


def _our_epoch(data: str) -> float:
    """Return the seconds for each image, the search for candidate anchors included."""
    keep_freed_memory()  # as the command does
    world = ProcessWorld(torch.device("cpu"))
    keys = {"data": data, "model": "rst26n.yaml", "imgsz": _IMGSZ, "batch": _BATCH, "cache": False, "workers": 0}
    options = parse_options(TrainOptions, keys)
    setup = prepare(options, load_dataset(options, ("train", "val")), world, None)
    meta = replace(setup.meta, crop=None)  # views as large as the baseline's
    views = AugmentedDataset(setup.samples, meta, setup.options, setup.model.head.level_strides)
    batches = build_loader(views, BatchSampler(len(views), _BATCH, 0, world), setup.options, world)
    return median_batch_seconds(batches) / _BATCH


def _milliseconds(bench: Bench, data: Path) -> tuple[float, float]:
    """Return the baseline's and our least time, over first epochs in processes of their own, run in turn."""
    lines = f"python -m benchmarks.speed.stock loader {data} {_IMGSZ} {_BATCH}", f"python -m {__name__} {data}"
    seconds = [[float(bench.output(line).split()[-1]) for line in lines] for _ in range(_REPEATS)]
    theirs, ours = 1000 * np.min(seconds, axis=0)
    return theirs, ours


def loader(bench: Bench) -> Rows:
    scenes = load_dataset(DataOptions(data=str(bench.data / "dota")), ("val",)).splits["val"]
    tiles = [_repeated(scene, 1024, 1024) for scene in scenes]
    jobs = [
        ("DOTA", ".jpg", tiles),
        ("HRSC2016", ".jpg", [bench.mosaic(1024, 1024, first) for first in range(0, 64, 16)]),
        ("HRSC2016", ".jpg", [_enlarged(cell, 1024) for cell in bench.cells[:16]]),
        ("DOTA", ".png", tiles),
        ("DOTA", ".jpg", [_repeated(scene, 2048, 2048) for scene in scenes]),
        ("HRSC2016", ".jpg", [bench.mosaic(4000, 3000, first) for first in range(2)]),
    ]
    for index, (name, suffix, pictures) in enumerate(jobs):
        root = bench.folder / f"set{index}"
        _write_set(root, pictures, suffix, bench.count(_IMAGES))
        height, width = pictures[0][0].shape[:2]
        objects = round(np.mean([len(corners) for _, corners in pictures]))
        job = f"Loading an image at {_IMGSZ}: {name}, {width} × {height} {suffix}, {objects} objects"
        yield Row(job, "the stock loader", *_milliseconds(bench, root / "data.yaml"), "ms")


if __name__ == "__main__":
    import_ultralytics()
    torch.set_num_threads(1)
    cv2.setNumThreads(0)
    print(_our_epoch(sys.argv[1]))
