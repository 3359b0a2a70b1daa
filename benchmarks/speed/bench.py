"""The inputs and the stopwatch that the speed benchmarks share."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from benchmarks.machine import ROOT
from benchmarks.peer import offline_environment
from rstyolo.data.dataset import load_dataset
from rstyolo.data.formats.yolo import yolo_rows
from rstyolo.imagery.rasters import read_image
from rstyolo.imagery.resize import resize
from rstyolo.options.base import DataOptions

CELL = 256
"""The size at which both networks were trained."""


class Row(NamedTuple):
    """One comparison. In seconds and megabytes, less is better."""

    job: str
    peer: str
    theirs: float | None
    ours: float
    unit: str = "s"


Rows = Iterator[Row]


def timed(work: Callable[[], object], repeats: int = 1) -> float:
    """Return the least wall time, in seconds."""
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - started)
    return min(seconds)


class Bench:
    """A scratch folder that holds ``ours.pt`` and ``peer.pt``."""

    def __init__(self, data: Path, folder: Path, ours: Path, peer: Path) -> None:
        self.data, self.folder = data, folder
        shutil.copyfile(ours, folder / "ours.pt")
        shutil.copyfile(peer, folder / "peer.pt")
        self._environment = {k: v for k, v in os.environ.items() if k not in ("OMP_NUM_THREADS", "ULTRALYTICS_API_KEY")}
        self._environment |= offline_environment(folder / "config")
        self._environment |= {"RSTYOLO_CACHE": str(folder / "cache"), "PYTHONPATH": str(ROOT)}

    def output(self, line: str) -> str:
        """Run a command of this environment in the folder, and return what it printed."""
        program, *words = line.split()
        command = [Path(sys.executable).with_name(program), *words]
        done = subprocess.run(command, cwd=self.folder, env=self._environment, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{line}\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        return done.stdout

    def time(self, line: str, repeats: int = 1) -> float:
        """Return the seconds that a whole command takes."""
        return timed(lambda: self.output(line), repeats)

    @cached_property
    def cells(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The pixels and corners of hrsc's validation images, each on a square of the trained size."""
        cells = []
        for sample in load_dataset(DataOptions(data=str(self.data / "hrsc")), ("val",)).splits["val"]:
            gain = CELL / max(sample.width, sample.height)
            size = np.rint(np.multiply(gain, (sample.width, sample.height))).astype(int)
            (x, y), square = (CELL - size) // 2, np.full((CELL, CELL, 3), 114, np.uint8)
            square[y : y + size[1], x : x + size[0]] = resize(read_image(sample.image, None), *size)
            cells.append((square, sample.labels.corners * size / (sample.width, sample.height) + (x, y)))
        return cells

    def mosaic(self, width: int, height: int, first: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """Return a picture full of ships at the scale that the networks know, and their corners."""
        columns, rows = -(-width // CELL), -(-height // CELL)
        cells = [self.cells[(first + index) % len(self.cells)] for index in range(columns * rows)]
        image = np.vstack([np.hstack([c[0] for c in cells[row * columns :][:columns]]) for row in range(rows)])
        corners = np.concatenate([c[1] + np.multiply(divmod(i, columns)[::-1], CELL) for i, c in enumerate(cells)])
        return image[:height, :width], corners[(corners.mean(1) < (width, height)).all(1)]

    def data_set(self, name: str, width: int, height: int, **counts: int) -> None:
        """Write mosaics, with their labels and ``name/data.yaml``; ``counts`` gives each split's size."""
        root, step = self.folder / name, -(-width // CELL) * -(-height // CELL)
        for split, count in counts.items():
            for kind in ("images", "labels"):
                (root / kind / split).mkdir(parents=True)
            for index in range(count):
                image, corners = self.mosaic(width, height, index * step + index // 7 * (step > 1))
                cv2.imwrite(str(root / f"images/{split}/{index}.jpg"), image)
                rows = yolo_rows(np.zeros(len(corners), int), corners, (width, height))
                (root / f"labels/{split}/{index}.txt").write_text(rows)
        train = "train" if "train" in counts else "val"  # Ultralytics asks for the key even to validate
        (root / "data.yaml").write_text(f"path: {root}\ntrain: images/{train}\nval: images/val\nnames: [ship]\n")
