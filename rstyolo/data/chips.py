"""A few objects of each class, cut from their images and unrolled round their centres, to judge their shapes by."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from rstyolo.data.records import Sample
from rstyolo.geometry.boxes import envelopes
from rstyolo.imagery.crops import straight_crop
from rstyolo.imagery.rasters import Raster, open_raster
from rstyolo.structures.imagery import Imagery

ANGLES, RADII = 120, 20
"""The size of an unrolled chip."""

LEAST_CHIPS = 6
"""Fewer objects say too little about their class."""

_SIDE = 64
_CONTEXT = 1.25  # a chip's sides, as a multiple of its box's
_NEAR_SQUARE = 1.3  # the longest ratio of sides at which an object may fit its box in more than two ways
_LEAST_WIDTH = 10  # pixels; a thinner object shows no shape
_CHIPS_A_CLASS, _CHIPS_AN_IMAGE = 24, 3  # objects of one image share their light and shadows
_MOST_IMAGES = 200


@dataclass(frozen=True)
class Chips:
    """Objects of one class, turned so that each box's long side is level."""

    pixels: np.ndarray  # (N, side, side) grey; a long box is squeezed to a square, and a near-square one is not
    near_square: bool
    angles: np.ndarray  # (N,) θ of the boxes in their images

    def unrolled(self, reach: float, centres: np.ndarray | None = None) -> np.ndarray:
        """Return (N, RADII, ANGLES) rings out to ``reach`` times half the long side, round (N, 2) points of the chips.

        Each has its mean taken off, and its rings are weighted so that a sum of products is one over the area.
        """
        radii = (np.arange(RADII) + 0.5) / RADII * reach * _SIDE / 2 / _CONTEXT
        points = radii[:, None] * np.exp(2j * np.pi * np.arange(ANGLES) / ANGLES)
        centres = np.full((len(self.pixels), 2), (_SIDE - 1) / 2) if centres is None else centres
        rings = []
        for chip, (x, y) in zip(self.pixels, centres, strict=True):
            map_x, map_y = (points.real + x).astype(np.float32), (points.imag + y).astype(np.float32)
            ring = cv2.remap(chip, map_x, map_y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            ring = (ring - np.average(ring.mean(1), weights=radii)) * np.sqrt(radii)[:, None]
            rings.append(ring / max(np.linalg.norm(ring), 1e-6))
        return np.array(rings)


def _cut(raster: Raster, box: np.ndarray, near_square: bool) -> np.ndarray:
    cx, cy, length, width, theta = box
    wider = np.array([cx, cy, _CONTEXT * length, _CONTEXT * (length if near_square else width), theta])
    window = envelopes(wider).clip(0, (raster.width, raster.height) * 2).round().astype(int)
    grey = cv2.cvtColor(raster.read(window), cv2.COLOR_BGR2GRAY)
    wider[:2] -= window[:2]
    crop = straight_crop(grey, wider).astype(np.float32)
    return cv2.GaussianBlur(cv2.resize(crop, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA), (0, 0), 0.8)


def _clear_rows(sample: Sample) -> np.ndarray:
    """Return the labels that are large enough to show a shape, and lie wholly in the image."""
    boxes = sample.labels.boxes
    bounds = envelopes(boxes)
    inside = (bounds[:, :2] >= 0).all(1) & (bounds[:, 2:] <= (sample.width, sample.height)).all(1)
    return np.flatnonzero(inside & (boxes[:, 3] >= _LEAST_WIDTH) & ~sample.labels.ignored)


def _choose(samples: Sequence[Sample]) -> dict[int, list[tuple[int, int]]]:
    """Return the image and row of some objects of each class, from few images spread over the dataset."""
    chosen: dict[int, list[tuple[int, int]]] = defaultdict(list)
    images_used = 0
    for number in np.random.default_rng(0).permutation(len(samples)).tolist():
        classes = samples[number].labels.classes
        wanted = {index for index in classes.tolist() if len(chosen[index]) < _CHIPS_A_CLASS}
        if not wanted:
            continue
        rows = _clear_rows(samples[number])
        per_image = max(_CHIPS_AN_IMAGE, math.ceil(_CHIPS_A_CLASS / len(samples)))
        picks = {index: rows[classes[rows] == index][:per_image].tolist() for index in wanted}
        for index, own in picks.items():
            chosen[index] += [(number, row) for row in own]
        images_used += any(picks.values())
        if images_used == _MOST_IMAGES:
            break
    return {index: own for index, own in chosen.items() if own}


def cut_chips(samples: Sequence[Sample], imagery: Imagery | None = None) -> dict[int, Chips]:
    """Return about two dozen objects of each class that has any large enough, by the class's index."""
    chosen = _choose(samples)
    boxes = {index: np.array([samples[n].labels.boxes[row] for n, row in own]) for index, own in chosen.items()}
    near_square = {index: bool(np.median(own[:, 2] / own[:, 3]) < _NEAR_SQUARE) for index, own in boxes.items()}
    pixels = {index: np.zeros((len(own), _SIDE, _SIDE), np.float32) for index, own in chosen.items()}
    by_image = defaultdict(list)
    for index, own in chosen.items():
        for place, (number, _) in enumerate(own):
            by_image[number].append((index, place))
    for number, objects in by_image.items():
        with open_raster(samples[number].image, imagery) as raster:
            for index, place in objects:
                pixels[index][place] = _cut(raster, boxes[index][place], near_square[index])
    return {index: Chips(pixels[index], near_square[index], boxes[index][:, 4]) for index in sorted(chosen)}
