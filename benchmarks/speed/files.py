"""Reading labels and cutting tiles, each from an empty cache."""

import shutil

import cv2
import numpy as np

from benchmarks.speed.bench import Bench, Row, Rows, timed
from rstyolo.data.dataset import load_dataset
from rstyolo.data.formats.yolo import yolo_rows
from rstyolo.data.tiling import tile_samples
from rstyolo.geometry.boxes import to_corners
from rstyolo.options.base import DataOptions
from rstyolo.structures.imagery import Imagery
from rstyolo.utils.offline import import_ultralytics


def labels(bench: Bench) -> Rows:
    import_ultralytics()
    from ultralytics.data.dataset import YOLODataset

    root = bench.folder / "set"
    rng = np.random.default_rng(0)
    count = bench.count(20_000)
    image = cv2.imencode(".jpg", np.zeros((640, 640, 3), np.uint8))[1].tobytes()
    for kind in ("images", "labels"):
        (root / kind).mkdir(parents=True)
    for index in range(count):
        corners = to_corners(rng.uniform((50, 50, 20, 8, -1.5), (590, 590, 50, 20, 1.5), (50, 5)))
        (root / f"images/{index}.jpg").write_bytes(image)
        (root / f"labels/{index}.txt").write_text(yolo_rows(np.zeros(50, int), corners, (640, 640)))
    ours = timed(lambda: load_dataset(DataOptions(data=str(root)), ("train",)))
    theirs = timed(lambda: YOLODataset(str(root / "images"), data={"names": {0: "a"}}, task="obb", augment=False))
    yield Row(f"Reading {count:,} label files with {50 * count:,} boxes", "Ultralytics' scan", theirs, ours)


def tiling(bench: Bench) -> Rows:
    import_ultralytics()
    from ultralytics.data.split_dota import split_images_and_labels

    root = bench.folder / "set"
    for kind in ("images", "labels"):
        (root / kind / "train").mkdir(parents=True)
    scenes = load_dataset(DataOptions(data=str(bench.data / "dota")), ("val",)).splits["val"] * bench.count(10)
    for index, scene in enumerate(scenes):
        shutil.copyfile(scene.image, root / f"images/train/{index}{scene.image.suffix}")
        rows = yolo_rows(scene.labels.classes, scene.labels.corners, (scene.width, scene.height))
        (root / f"labels/train/{index}.txt").write_text(rows)
    keys = DataOptions(data=str(root))
    ours = timed(lambda: tile_samples(load_dataset(keys, ("train",)).splits["train"], 1024, 200, Imagery()))
    theirs = timed(lambda: split_images_and_labels(str(root), str(bench.folder / "cut")))
    yield Row(f"Cutting {len(scenes)} DOTA scenes into tiles", "`split_dota`", theirs, ours)
