"""What the second stage costs, with about ten objects in an image and with about a thousand."""

import math
from functools import partial
from statistics import mean, median

import cv2
import numpy as np

from benchmarks.speed.bench import Bench, Row, Rows, timed
from rstyolo import Detector

_CROWD = 1000
_WITHOUT = "`refine=False`"


def _crowded_image(bench: Bench) -> np.ndarray:
    """Repeat the validation image in which most ships are found, until there are about _CROWD."""
    detector = Detector(bench.folder / "ours.pt", imgsz=bench.cells[0].image.shape[0], refine=False, device="cpu")
    most_labelled = sorted(bench.cells, key=lambda cell: -len(cell.corners))[:10]
    counts = [len(detector(cell.image)) for cell in most_labelled]
    copies = round(math.sqrt(_CROWD / max(counts)))
    return np.tile(most_labelled[np.argmax(counts)].image, (copies, copies, 1))


def _compare(bench: Bench, images: list[np.ndarray]) -> Rows:
    height, width = images[0].shape[:2]
    with_stage = Detector(bench.folder / "ours.pt", imgsz=width, device="cpu")
    without = Detector(bench.folder / "ours.pt", imgsz=width, refine=False, device="cpu")
    objects = mean(len(without(image)) for image in images)
    with_stage(images[0])  # a first call is slower
    job = f"{width} × {height}, {objects:.0f} objects"

    seconds_with, seconds_without = [], []
    for image in images:  # in turn, so that both meet the same conditions
        seconds_with.append(timed(partial(with_stage, image)))
        seconds_without.append(timed(partial(without, image)))
    yield Row(f"`Detector`, {job}", _WITHOUT, 1000 * median(seconds_without), 1000 * median(seconds_with), "ms")

    folder = bench.folder / str(width)
    folder.mkdir()
    for index, image in enumerate(images):
        cv2.imwrite(str(folder / f"{index}.jpg"), image)
    line = f"rstyolo predict model=ours.pt source={folder.name} imgsz={width} device=cpu"
    job = f"`predict`, {len(images)} images of {job} each"
    yield Row(job, _WITHOUT, bench.time(f"{line} refine=False"), bench.time(line))


def second_stage(bench: Bench) -> Rows:
    """The command saves drawings, as it does by default."""
    sparse = [bench.mosaic(640, 480, 6 * index)[0].copy() for index in range(bench.count(50))]
    yield from _compare(bench, sparse)
    yield from _compare(bench, [_crowded_image(bench)] * bench.count(3))
