"""The anchors that may be assigned to each object. They follow from the labels alone, so a data loader finds them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rstyolo.geometry.boxes import envelopes, to_box_frame
from rstyolo.geometry.iou import band_crossings

TOP_K = 10
LEAST_SIDE = 16.0  # pixels; thinner boxes are widened to this, so that they still cover some anchors
_EDGE = 1e-4  # pixels; an anchor on a box's outline is inside it, however the angle was rounded


class Level(NamedTuple):
    """One grid of anchor points."""

    height: int
    width: int
    stride: float


class Candidates(NamedTuple):
    """P pairs of an object and an anchor that lies inside it."""

    objects: Tensor  # indices of the objects
    anchors: Tensor  # indices into the batch's anchors, flattened
    top: Tensor  # where each object's first TOP_K pairs lie, once the pairs are sorted by object


def square_levels(side: int, strides: Sequence[float]) -> list[Level]:
    """Return the grids of a square input."""
    return [Level(round(side / stride), round(side / stride), stride) for stride in strides]


def anchors_per_image(levels: Sequence[Level]) -> int:
    """Return the number of points in all the grids."""
    return sum(level.height * level.width for level in levels)


def _ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return ranges of whole numbers, laid end to end."""
    offsets = counts.cumsum() - counts
    return np.repeat(starts - offsets, counts) + np.arange(counts.sum())


def _cells_between(low: np.ndarray, high: np.ndarray, stride: float, cells: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the first of an axis's cells whose centres lie between two coordinates, and how many do."""
    first, end = np.ceil(np.stack((low, high)) / stride - 0.5).clip(0, cells).astype(np.int64)
    return first, np.maximum(end - first, 0)


def _cells_inside(boxes: np.ndarray, level: Level) -> tuple[np.ndarray, np.ndarray]:
    """Return pairs of a box and a cell of the grid. In each row, the cells inside a box make one run."""
    _, top, _, bottom = envelopes(boxes).T
    first_rows, row_counts = _cells_between(top, bottom, level.stride, level.height)
    rows = _ranges(first_rows, row_counts)
    objects = np.repeat(np.arange(len(boxes)), row_counts)

    box = boxes[objects]
    u, v = to_box_frame(0, (rows + 0.5) * level.stride, box)
    enter_u, leave_u = band_crossings(u, np.cos(box[:, 4]), box[:, 2] / 2)
    enter_v, leave_v = band_crossings(v, -np.sin(box[:, 4]), box[:, 3] / 2)
    left, right = np.maximum(enter_u, enter_v), np.minimum(leave_u, leave_v)
    first_columns, column_counts = _cells_between(left, right, level.stride, level.width)
    return np.repeat(objects, column_counts), _ranges(rows * level.width + first_columns, column_counts)


def anchors_inside(boxes: np.ndarray, batch_idx: np.ndarray, levels: Sequence[Level]) -> tuple[np.ndarray, np.ndarray]:
    """Return all pairs of a box and an anchor of its image that lies inside it, as indices of objects and of anchors.

    Args:
        boxes: (N, 5) objects in input pixels.
        batch_idx: (N,) the image that each is in.
        levels: the grids of one image.
    """
    widened = boxes.astype(np.float64)
    widened[:, 2:4] = np.maximum(widened[:, 2:4], LEAST_SIDE) + 2 * _EDGE
    level_starts = batch_idx * anchors_per_image(levels)
    objects, anchors = [], []
    for level in levels:
        level_objects, cells = _cells_inside(widened, level)
        objects.append(level_objects)
        anchors.append(level_starts[level_objects] + cells)
        level_starts = level_starts + level.height * level.width
    return np.concatenate(objects), np.concatenate(anchors)


def to_candidates(objects: np.ndarray, anchors: np.ndarray) -> Candidates:
    """Prepare pairs from ``anchors_inside`` for the assignment."""
    counts = np.bincount(objects)
    top = _ranges(counts.cumsum() - counts, np.minimum(counts, TOP_K))
    return Candidates(torch.from_numpy(objects), torch.from_numpy(anchors), torch.from_numpy(top))
