"""The inputs and the stopwatch that the speed benchmarks share."""

import math
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from benchmarks.machine import ROOT
from benchmarks.peer import offline_environment
from benchmarks.runs import Run
from benchmarks.speed.avx2 import avx2_environment
from rstyolo.data.dataset import load_dataset
from rstyolo.data.formats.yolo import yolo_rows
from rstyolo.imagery.rasters import read_image
from rstyolo.imagery.resize import PAD_VALUE, resize, scaled_size
from rstyolo.options.base import DataOptions

_ROUNDS = 3
CELL = 256
"""The size at which both networks were trained."""


class Row(NamedTuple):
    """One comparison. In seconds and megabytes, less is better."""

    job: str
    baseline: str
    theirs: float | None
    ours: float
    unit: str = "s"


Rows = Iterator[Row]


class Cell(NamedTuple):
    """A validation image on a square of the trained size."""

    image: np.ndarray
    corners: np.ndarray  # (N, 4, 2) of its ships


def timed(work: Callable[[], object], repeats: int = 1) -> float:
    """Return the least wall time, in seconds."""
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - started)
    return min(seconds)


def in_turn(measure: Callable[[str], Any], lines: Sequence[str]) -> list[Any]:
    """Return the median of each command's figure, or figures. They take turns, since the machine's speed drifts."""
    rounds = [list(map(measure, lines)) for _ in range(_ROUNDS)]
    return np.median(rounds, 0).tolist()


class Bench:
    """A scratch folder that holds ``ours.pt`` and, if it is given, ``baseline.pt``."""

    def __init__(
        self, data: Path, folder: Path, ours: Path, baseline: Path | None, work: Path, fraction: float
    ) -> None:
        self.data, self.folder, self._fraction = data, folder, fraction
        self._work = work  # where the accuracy benchmark made its runs
        shutil.copyfile(ours, folder / "ours.pt")
        if baseline:
            shutil.copyfile(baseline, folder / "baseline.pt")
        self._environment = {k: v for k, v in os.environ.items() if k not in ("OMP_NUM_THREADS", "ULTRALYTICS_API_KEY")}
        self._environment |= offline_environment(folder / "config")
        self._environment |= {"RSTYOLO_CACHE": str(folder / "cache"), "PYTHONPATH": str(ROOT)}

    def count(self, full: int) -> int:
        """Return how many images or frames to use, of a job's ``full`` number."""
        return math.ceil(full * self._fraction)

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

    def hide_wide_instructions(self) -> None:
        """From now on, run commands as on a CPU with only AVX2."""
        self._environment |= avx2_environment(self.folder)

    def weights_of(self, run: Run) -> Path:
        """Return the model that the accuracy benchmark trained in one of its runs."""
        return self._work / run.name / "train/weights/best.pt"

    def export_int8(self, model: Path | str, data: Path) -> Path:
        """Export a model with 8-bit convolutions, for inputs of any size."""
        self.output(f"rstyolo export model={model} int8=True dynamic=True data={data} out=int8.onnx")
        return self.folder / "int8.onnx"

    @cached_property
    def cells(self) -> list[Cell]:
        """All of hrsc's validation images."""
        cells = []
        for sample in load_dataset(DataOptions(data=str(self.data / "hrsc")), ("val",)).splits["val"]:
            width, height = scaled_size(sample.width, sample.height, CELL / max(sample.width, sample.height))
            left, top = (CELL - width) // 2, (CELL - height) // 2
            square = np.full((CELL, CELL, 3), PAD_VALUE, np.uint8)
            square[top : top + height, left : left + width] = resize(read_image(sample.image), width, height)
            corners = sample.labels.corners * (width / sample.width, height / sample.height) + (left, top)
            cells.append(Cell(square, corners))
        return cells

    def mosaic(self, width: int, height: int, first: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """Return a picture full of ships at the scale that the networks know, and their corners."""
        columns, rows = math.ceil(width / CELL), math.ceil(height / CELL)
        image = np.empty((rows * CELL, columns * CELL, 3), np.uint8)
        parts = []
        for index, (row, column) in enumerate(np.ndindex(rows, columns)):
            cell = self.cells[(first + index) % len(self.cells)]
            left, top = column * CELL, row * CELL
            image[top : top + CELL, left : left + CELL] = cell.image
            parts.append(cell.corners + np.array([left, top]))
        corners = np.concatenate(parts)
        in_view = (corners.mean(1) < (width, height)).all(1)
        return image[:height, :width], corners[in_view]

    def write_dataset(self, name: str, width: int, height: int, classes: int = 1, **counts: int) -> None:
        """Write mosaics, labels of random classes and ``name/data.yaml``; ``counts`` gives each split's size."""
        root, rng = self.folder / name, np.random.default_rng(0)
        cells_per_image = math.ceil(width / CELL) * math.ceil(height / CELL)
        for split, count in counts.items():
            for kind in ("images", "labels"):
                (root / kind / split).mkdir(parents=True)
            for index in range(count):
                shift = index // 7 if cells_per_image > 1 else 0  # so that the mosaics do not repeat
                image, corners = self.mosaic(width, height, index * cells_per_image + shift)
                cv2.imwrite(str(root / f"images/{split}/{index}.jpg"), image)
                rows = yolo_rows(rng.integers(classes, size=len(corners)), corners, (width, height))
                (root / f"labels/{split}/{index}.txt").write_text(rows)
        train = "train" if "train" in counts else "val"  # Ultralytics asks for the key even to validate
        names = ["ship", *(f"ship {index}" for index in range(1, classes))]
        (root / "data.yaml").write_text(f"path: {root}\ntrain: images/{train}\nval: images/val\nnames: {names}\n")
