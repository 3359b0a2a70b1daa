"""Batches of augmented images. Each depends only on the seed, the epoch and the image, whichever process makes it."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import psutil
import torch
from torch import Tensor

from rstyolo.data.records import Sample
from rstyolo.geometry.boxes import transform_boxes
from rstyolo.imagery.rasters import read_image
from rstyolo.imagery.resize import PAD_VALUE, resize
from rstyolo.options.train import TrainOptions
from rstyolo.structures.metadata import ModelMetadata
from rstyolo.training.augment import Objects, TrainImage, paint, random_placement, recolour, turning
from rstyolo.utils import console

_HEADROOM = 1.5  # images are kept this much larger than imgsz, so that a warped view is as sharp as one at prediction
_MIRRORED_PAIRS = 0.3


class Batch(NamedTuple):
    """B images and their N objects. All but the images stay on the processor."""

    images: Tensor  # (B, H, W, 3) uint8 BGR
    boxes: Tensor  # (N, 5) in input pixels
    classes: Tensor
    headings: Tensor  # NaN where there is no front
    ignored: Tensor
    owners: Tensor  # index of each object's image
    identities: Tensor  # the same number for two views of one object
    mirrored: Tensor  # (B,) whether a second view mirrors the first


class Request(NamedTuple):
    """Which batch to make."""

    epoch: int
    indices: list[int]
    mosaic: bool


class Batches(torch.utils.data.Dataset[Batch]):
    """Makes a whole batch for each ``Request``."""

    def __init__(self, samples: Sequence[Sample], meta: ModelMetadata, options: TrainOptions) -> None:
        self.samples, self.meta, self.options = samples, meta, options
        self.cached: list[TrainImage] = []

    def _kept_size(self, sample: Sample) -> tuple[int, int]:
        shrink = min(1, _HEADROOM * self.meta.imgsz / max(sample.width, sample.height))
        return max(1, round(sample.width * shrink)), max(1, round(sample.height * shrink))

    def _read(self, sample: Sample) -> TrainImage:
        pixels, labels = resize(read_image(sample.image, self.meta.imagery), *self._kept_size(sample)), sample.labels
        headings = np.where(np.isin(labels.classes, self.meta.frontless), np.nan, labels.headings)
        return TrainImage(pixels, (sample.width, sample.height), labels.boxes, labels.classes, headings, labels.ignored)

    def fill_cache(self, processes: int) -> None:
        """Read every image once, if asked to or if the copies of all processes fit in half of the free memory."""
        needed = processes * sum(3 * math.prod(self._kept_size(sample)) for sample in self.samples)
        if self.options.cache or (self.options.cache is None and needed < psutil.virtual_memory().available / 2):
            with ThreadPoolExecutor() as pool, console.progress("Reading images", len(self.samples)) as advance:
                for source in pool.map(self._read, self.samples):
                    self.cached.append(source)
                    advance()

    def _source(self, index: int) -> TrainImage:
        return self.cached[index] if self.cached else self._read(self.samples[index])

    def _plain(self, canvas: np.ndarray, index: int, mosaic: bool, rng: np.random.Generator) -> Objects:
        size = self.meta.imgsz
        cells = [(index, (0, 0, size, size))]
        if mosaic and rng.random() < self.options.mosaic:
            x, y = rng.integers(size // 4, 3 * size // 4, 2).tolist()
            windows = (0, 0, x, y), (x, 0, size, y), (0, y, x, size), (x, y, size, size)
            cells = list(zip([index, *rng.integers(len(self.samples), size=3).tolist()], windows, strict=True))
        found = []
        for chosen, window in cells:
            source, low, high = self._source(chosen), np.array(window[:2]), np.array(window[2:])
            centre = rng.uniform(high - size / 2, low + size / 2)  # anywhere that the image still covers the window
            found.append(paint(canvas, window, source, random_placement(source.size, size, centre, self.options, rng)))
        return Objects(*map(np.concatenate, zip(*found, strict=True)))

    def _pair(self, canvases: np.ndarray, index: int, rng: np.random.Generator) -> tuple[list[Objects], bool]:
        """Two views that differ by a turn. Their margins are reflected, since a grey frame would give the turn away."""
        size, source, mirror = self.meta.imgsz, self._source(index), rng.random() < _MIRRORED_PAIRS
        centre, (w, h) = (size / 2, size / 2), source.size
        first = random_placement(source.size, size, centre, self.options, rng)
        second = turning(rng.uniform(-math.pi, math.pi), centre, mirror) @ first
        far = 4 * max(w, h)  # the reflections hold objects with no labels, so four boxes round the image ignore them
        middles = (-far / 2, h / 2), (w + far / 2, h / 2), (w / 2, -far / 2), (w / 2, h + far / 2)
        margins = np.array([[x, y, far, far, 0] for x, y in middles])
        views = []
        for canvas, matrix in zip(canvases, (first, second), strict=True):
            seen = paint(canvas, (0, 0, size, size), source, matrix, reflect=True)
            around = (
                transform_boxes(margins, matrix[:2]),
                np.zeros(4, int),
                np.zeros(4),
                np.ones(4, bool),
                np.zeros(4, int),
            )
            views.append(Objects(*map(np.concatenate, zip(seen, around, strict=True))))
        return views, mirror

    def __getitem__(self, request: Request) -> Batch:
        each = 2 if self.options.supervision == "hbb" else 1
        images = np.full((len(request.indices), each, self.meta.imgsz, self.meta.imgsz, 3), PAD_VALUE, np.uint8)
        views: list[Objects] = []
        mirrored: list[bool] = []
        for canvases, index in zip(images, request.indices, strict=True):
            rng = np.random.default_rng((self.options.seed, request.epoch, index))
            if each == 2:
                pair, mirror = self._pair(canvases, index, rng)
                views, mirrored = [*views, *pair], [*mirrored, False, mirror]
            else:
                views, mirrored = [*views, self._plain(canvases[0], index, request.mosaic, rng)], [*mirrored, False]
            for canvas in canvases:
                canvas[:] = recolour(canvas, self.options, rng)
        objects = Objects(*map(np.concatenate, zip(*views, strict=True)))
        owners = np.repeat(np.arange(len(views)), [len(view.classes) for view in views])
        identities = objects.origins * len(images) + owners // each
        floats = objects.boxes.astype(np.float32), objects.classes, objects.headings.astype(np.float32)
        columns = np.concatenate(images), *floats, objects.ignored, owners, identities, np.array(mirrored)
        return Batch(*map(torch.from_numpy, columns))


class BatchSampler(torch.utils.data.Sampler[Request]):
    """One process's batches for an epoch. All are full: the last is topped up from the start of the order."""

    def __init__(self, images: int, batch: int, seed: int, rank: int, processes: int) -> None:
        self.images, self.batch, self.seed, self.rank, self.processes = images, batch, seed, rank, processes
        self.epoch, self.mosaic = 0, True

    def __len__(self) -> int:
        return math.ceil(self.images / (self.batch * self.processes))

    def __iter__(self) -> Iterator[Request]:
        order = np.random.default_rng((self.seed, self.epoch)).permutation(self.images)
        for indices in np.resize(order, (len(self), self.processes, self.batch))[:, self.rank]:
            yield Request(self.epoch, indices.tolist(), self.mosaic)
