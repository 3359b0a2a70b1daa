"""Task-aligned assignment of objects to anchor points, over a list of candidate pairs instead of a dense matrix.

Everything whose size depends on the labels is worked out from the labels alone, on the CPU. The rest has fixed
shapes, so a GPU never has to wait for the host.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from rstyolo.geometry.boxes import envelopes, to_box_frame

TOP_K = 10
SCORE_POWER, IOU_POWER = 0.5, 3
LEAST_SIDE = 16.0  # pixels; thinner boxes are widened to this, so that they still cover some anchors
LEAST_IOU = 0.01  # an object that no prediction touches yet is still learnt


class Level(NamedTuple):
    """One grid of anchor points."""

    height: int
    width: int
    stride: float


class Assignment(NamedTuple):
    """M pairs of an object and an anchor."""

    objects: Tensor  # indices of the objects
    anchors: Tensor  # indices into the batch's anchors, flattened
    quality: Tensor  # target score: the object's best IoU at its best anchor, less at others, 0 if another has it


def _positions(counts: Tensor) -> tuple[Tensor, Tensor]:
    """For groups of the given sizes laid end to end, return each element's group and its position in that group."""
    groups = torch.repeat_interleave(counts)
    starts = counts.cumsum(0) - counts
    return groups, torch.arange(len(groups)) - starts[groups]


def anchors_inside(boxes: Tensor, batch_idx: Tensor, levels: Sequence[Level]) -> tuple[Tensor, Tensor]:
    """Return all pairs of a box and an anchor of its image that lies inside it, as indices of objects and of anchors.

    Args:
        boxes: (N, 5) objects in input pixels, on the CPU.
        batch_idx: (N,) the image that each is in.
        levels: the grids of one image.
    """
    widened = torch.cat((boxes[:, :2], boxes[:, 2:4].clamp(min=LEAST_SIDE), boxes[:, 4:]), 1)
    bounds = envelopes(widened)
    anchors_per_image = sum(level.height * level.width for level in levels)
    objects, anchors = [], []
    level_start = 0
    for height, width, stride in levels:
        cells = (bounds / stride - 0.5).ceil().long()
        cells = cells.clamp(min=0).minimum(torch.tensor([width, height, width, height]))
        left, top, right, bottom = cells.unbind(1)
        columns = right - left
        index, position = _positions(columns * (bottom - top))
        x = left[index] + position % columns[index]
        y = top[index] + position // columns[index]
        box = widened[index]
        along, across = to_box_frame((x + 0.5) * stride, (y + 0.5) * stride, box)
        inside = (along.abs() <= box[:, 2] / 2) & (across.abs() <= box[:, 3] / 2)
        anchor = batch_idx[index] * anchors_per_image + level_start + y * width + x
        objects.append(index[inside])
        anchors.append(anchor[inside])
        level_start += height * width
    return torch.cat(objects), torch.cat(anchors)


def _group_max(values: Tensor, groups: Tensor, count: int) -> Tensor:
    """Return, for each element, the largest of the non-negative floats in its group. MPS cannot do this to int64."""
    return values.new_zeros(count).scatter_reduce(0, groups, values, "amax")[groups]


def send(values: Tensor, device: torch.device) -> Tensor:
    """Copy a CPU tensor to the device. Only on CUDA is it safe not to wait for the copy."""
    return values.to(device, non_blocking=device.type == "cuda")


@torch.no_grad()
def assign(
    boxes: Tensor,
    logits: Tensor,
    targets: Tensor,
    classes: Tensor,
    candidates: tuple[Tensor, Tensor],
    overlap: Callable[[Tensor, Tensor], Tensor],
) -> Assignment:
    """Give each object its TOP_K best anchors. An anchor that several objects want goes to the one it fits best.

    Args:
        boxes: (anchors, 5) predictions of the whole batch.
        logits: (anchors, classes) class scores.
        targets: (N, 5) objects, on the predictions' device.
        classes: (N,) their classes, likewise.
        candidates: pairs from ``anchors_inside``, on the CPU.
        overlap: how well predictions fit objects, from 0 to 1.
    """
    objects, anchors = candidates
    _, rank = _positions(torch.bincount(objects, minlength=len(targets)))
    # Once the pairs are sorted by object and then by alignment, each object's best lie at these places.
    top = send((rank < TOP_K).nonzero()[:, 0], boxes.device)
    objects, anchors = send(objects, boxes.device), send(anchors, boxes.device)

    iou = overlap(boxes[anchors], targets[objects]).clamp(min=LEAST_IOU)
    scores = logits[anchors, classes[objects]].sigmoid().clamp(min=1e-9)
    alignment = scores**SCORE_POWER * iou**IOU_POWER
    by_alignment = alignment.argsort(descending=True, stable=True)
    by_object = by_alignment[objects[by_alignment].argsort(stable=True)]
    chosen = by_object[top]
    objects, anchors, iou, alignment = objects[chosen], anchors[chosen], iou[chosen], alignment[chosen]

    fits_best = iou == _group_max(iou, anchors, len(boxes))
    priority = fits_best * (objects + 1.0)  # the object's index breaks ties
    is_assigned = priority == _group_max(priority, anchors, len(boxes))
    alignment, iou = alignment * is_assigned, iou * is_assigned
    best_alignment = _group_max(alignment, objects, len(targets)).clamp(min=1e-30)
    best_iou = _group_max(iou, objects, len(targets))
    return Assignment(objects, anchors, alignment / best_alignment * best_iou)
