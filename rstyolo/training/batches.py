"""Batches of augmented images. Each depends only on the seed, the epoch and the image, whichever process makes it."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from rstyolo.data.areas import read_for_training
from rstyolo.data.records import Sample
from rstyolo.geometry.boxes import fold_angles, transform_boxes
from rstyolo.imagery.resize import resize
from rstyolo.nn.candidates import square_levels
from rstyolo.options.train import TrainOptions
from rstyolo.structures.metadata import ModelMetadata
from rstyolo.training.augment import (
    Instances,
    TrainImage,
    concatenate,
    jitter_colour,
    random_affine,
    random_focus,
    turning,
    warp_into,
)
from rstyolo.training.cache import ImageCache
from rstyolo.training.targets import Targets, make_targets, pair_views
from rstyolo.utils import console

_HEADROOM = 1.5  # images are kept this much larger than imgsz, so that a warped view is as sharp as one at prediction
_MIRRORED_PAIRS = 0.3
_MIXUP_BETA = 32.0  # as in Ultralytics: both images keep about half their contrast, so all labels stay visible


class Batch(NamedTuple):
    """B images, their N objects as the views show them, and what the loss needs of those."""

    images: Tensor  # (B, H, W, 3) uint8 BGR
    instances: Instances
    batch_idx: np.ndarray  # index of each object's image
    targets: Targets


class BatchIndices(NamedTuple):
    """Which samples make a batch, and what else its augmentation depends on."""

    epoch: int
    indices: list[int]
    mosaic: bool  # whether images may be joined, by mosaic or mixup


class _View(NamedTuple):
    image: np.ndarray
    instances: Instances
    mirrored: bool = False


def _ignored_margins(size: tuple[int, int], matrix: np.ndarray) -> Instances:
    """Return four ignored boxes round an image: its reflections hold objects that have no labels."""
    width, height = size
    far = 4 * max(size)
    centres = (
        (-far / 2, height / 2),
        (width + far / 2, height / 2),
        (width / 2, -far / 2),
        (width / 2, height + far / 2),
    )
    boxes = np.array([[x, y, far, far, 0] for x, y in centres])
    return Instances(
        boxes=transform_boxes(boxes, matrix[:2]),
        classes=np.zeros(4, int),
        headings=np.zeros(4),
        ignored=np.ones(4, bool),
        label_idx=np.zeros(4, int),
    )


class AugmentedDataset(torch.utils.data.Dataset[Batch]):
    """Makes a whole batch for each ``BatchIndices``."""

    def __init__(
        self, samples: Sequence[Sample], meta: ModelMetadata, options: TrainOptions, strides: Sequence[float]
    ) -> None:
        """``strides`` are those of the network's anchor grids."""
        self.samples, self.meta, self.options = samples, meta, options
        self.sizes = [self._kept_size(sample) for sample in samples]
        self.cache: ImageCache | None = None
        self.side = meta.crop or meta.imgsz  # of a view
        self.levels = square_levels(self.side, strides)

    def __len__(self) -> int:
        """Return the views in an epoch: of each image, as many crops as have its area."""
        if not self.meta.crop:
            return len(self.samples)
        areas = [sample.width * sample.height * self._gain(sample.width, sample.height) ** 2 for sample in self.samples]
        return len(self.samples) * max(1, round(float(np.mean(areas)) / self.side**2))

    @property
    def cache_bytes(self) -> int:
        """The memory that ``fill_cache`` takes."""
        return sum(3 * width * height for width, height in self.sizes)

    def fill_cache(self, shared: bool) -> None:
        """Read every image once. ``shared`` is for workers that are spawned, not forked."""
        cache = ImageCache(self.sizes, shared)

        def store(index: int) -> None:
            cache[index][:] = self._read(index)

        with ThreadPoolExecutor() as pool, console.progress("Reading images", len(self.samples)) as advance:
            for _ in pool.map(store, range(len(self.samples))):
                advance()
        self.cache = cache

    def __getitem__(self, key: BatchIndices) -> Batch:
        views_per_sample = 2 if self._is_paired else 1
        images = np.empty((views_per_sample * len(key.indices), self.side, self.side, 3), np.uint8)
        parts: list[Instances] = []
        mirrored = []
        for index in key.indices:
            rng = np.random.default_rng((self.options.seed, key.epoch, index))
            for view in self._views(index % len(self.samples), key.mosaic, rng):
                jitter_colour(view.image, self.options, rng, out=images[len(parts)])
                parts.append(view.instances)
                mirrored.append(view.mirrored)
        instances = concatenate(parts)
        batch_idx = np.repeat(np.arange(len(parts)), [len(part.classes) for part in parts])
        pairing = pair_views(instances.label_idx, batch_idx, np.array(mirrored)) if self._is_paired else None
        targets = make_targets(instances, batch_idx, len(images), self.levels, pairing)
        return Batch(torch.from_numpy(images), instances, batch_idx, targets)

    @property
    def _is_paired(self) -> bool:
        return self.options.supervision == "hbb"

    def _views(self, index: int, mosaic: bool, rng: np.random.Generator) -> list[_View]:
        return self._paired_views(index, rng) if self._is_paired else [self._mixed_view(index, mosaic, rng)]

    def _gain(self, width: int, height: int) -> float:
        return self.meta.imgsz / max(width, height)

    def _random_placement(self, source: TrainImage, centre: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        gain = self._gain(*source.size)
        focus = random_focus(source, self.side / gain, rng) if self.meta.crop else np.divide(source.size, 2)
        return random_affine(focus, gain, centre, self.side, self.options, rng)

    def _kept_size(self, sample: Sample) -> tuple[int, int]:
        shrink = min(1, _HEADROOM * self._gain(sample.width, sample.height))
        return max(1, round(sample.width * shrink)), max(1, round(sample.height * shrink))

    def _read(self, index: int) -> np.ndarray:
        size = self.sizes[index]
        return resize(read_for_training(self.samples[index], self.meta.imagery, least_size=size), *size)

    def _source(self, index: int) -> TrainImage:
        sample = self.samples[index]
        labels = sample.labels
        return TrainImage(
            pixels=self._read(index) if self.cache is None else self.cache[index],
            size=(sample.width, sample.height),
            boxes=labels.boxes,
            classes=labels.classes,
            headings=np.where(np.isin(labels.classes, self.meta.frontless), np.nan, labels.headings),
            ignored=labels.ignored,
        )

    def _canvas(self) -> np.ndarray:
        return np.empty((self.side, self.side, 3), np.uint8)  # the warps write every pixel

    def _view(self, index: int, mosaic: bool, rng: np.random.Generator) -> _View:
        size = self.side
        indices = [index]
        windows = [(0, 0, size, size)]
        if mosaic and rng.random() < self.options.mosaic:
            x, y = rng.integers(size // 4, 3 * size // 4, 2).tolist()
            windows = [(0, 0, x, y), (x, 0, size, y), (0, y, x, size), (x, y, size, size)]
            indices += rng.integers(len(self.samples), size=3).tolist()
        canvas = self._canvas()
        parts = []
        for chosen, window in zip(indices, windows, strict=True):
            source = self._source(chosen)
            low, high = np.array(window[:2]), np.array(window[2:])
            centre = rng.uniform(high - size / 2, low + size / 2)  # anywhere that the image still covers the window
            matrix = self._random_placement(source, centre, rng)
            parts.append(warp_into(canvas, window, source, matrix))
        instances = concatenate(parts)
        boxes = fold_angles(instances.boxes, instances.classes, self.meta.symmetry)  # one answer for one appearance
        return _View(canvas, instances._replace(boxes=boxes))

    def _mixed_view(self, index: int, mosaic: bool, rng: np.random.Generator) -> _View:
        """A view that, by the chance ``mixup``, is blended with one of a random image and has the labels of both."""
        view = self._view(index, mosaic, rng)
        if not (mosaic and self.options.mixup) or rng.random() >= self.options.mixup:
            return view
        other = self._view(int(rng.integers(len(self.samples))), mosaic, rng)
        share = rng.beta(_MIXUP_BETA, _MIXUP_BETA)
        image = cv2.addWeighted(view.image, share, other.image, 1 - share, 0)
        return _View(image, concatenate([view.instances, other.instances]))

    def _paired_views(self, index: int, rng: np.random.Generator) -> list[_View]:
        """Two views that differ by a turn. Their margins are reflected, since a grey frame would give the turn away."""
        size = self.side
        centre = (size / 2, size / 2)
        source = self._source(index)
        mirror = bool(rng.random() < _MIRRORED_PAIRS)
        first = self._random_placement(source, np.array(centre), rng)
        second = turning(rng.uniform(-math.pi, math.pi), centre, mirror) @ first
        views = []
        for matrix, mirrored in ((first, False), (second, mirror)):
            canvas = self._canvas()
            visible = warp_into(canvas, (0, 0, size, size), source, matrix, reflect=True)
            margins = _ignored_margins(source.size, matrix)
            views.append(_View(canvas, concatenate([visible, margins]), mirrored))
        return views
