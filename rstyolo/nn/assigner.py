"""Task-aligned assignment of objects to anchor points, over a list of candidate pairs instead of a dense matrix.

Everything whose size depends on the labels is worked out from the labels alone, on the processor. The rest has fixed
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
    quality: Tensor  # the score to learn: the object's best IoU at its best anchor, less at others, 0 if outbid


def _positions(counts: Tensor) -> tuple[Tensor, Tensor]:
    """For groups of the given sizes laid end to end, return each element's group and its place in that group."""
    groups = torch.repeat_interleave(counts)
    return groups, torch.arange(len(groups)) - (counts.cumsum(0) - counts)[groups]


def anchors_inside(boxes: Tensor, images: Tensor, levels: Sequence[Level]) -> tuple[Tensor, Tensor]:
    """Return all pairs of an (N, 5) box and an anchor of its image that lies inside it, as two index tensors."""
    widened = torch.cat((boxes[:, :2], boxes[:, 2:4].clamp(min=LEAST_SIDE), boxes[:, 4:]), 1)
    bounds, total = envelopes(widened), sum(level.height * level.width for level in levels)
    objects, anchors, start = [], [], 0
    for height, width, stride in levels:
        cells = (bounds / stride - 0.5).ceil().long().clamp(min=0).minimum(torch.tensor([width, height] * 2))
        spans = cells[:, 2:] - cells[:, :2]
        owner, place = _positions(spans[:, 0] * spans[:, 1])
        first, columns, box = cells[owner], spans[owner, 0], widened[owner]
        x, y = first[:, 0] + place % columns, first[:, 1] + place // columns
        u, v = to_box_frame((x + 0.5) * stride, (y + 0.5) * stride, box)
        inside = (u.abs() <= box[:, 2] / 2) & (v.abs() <= box[:, 3] / 2)
        objects.append(owner[inside])
        anchors.append((images[owner] * total + start + y * width + x)[inside])
        start += height * width
    return torch.cat(objects), torch.cat(anchors)


def _largest(values: Tensor, groups: Tensor, count: int) -> Tensor:
    """Return, for each element, the largest of the non-negative values in its group."""
    return values.new_zeros(count).scatter_reduce(0, groups, values, "amax")[groups]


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
        candidates: pairs from ``anchors_inside``, on the processor.
        overlap: how well predictions fit objects, from 0 to 1.
    """
    _, rank = _positions(torch.bincount(candidates[0], minlength=len(targets)))
    objects, anchors, top = (
        x.to(boxes.device, non_blocking=boxes.is_cuda) for x in (*candidates, (rank < TOP_K).nonzero())
    )
    fit = overlap(boxes[anchors], targets[objects]).clamp(min=LEAST_IOU)
    alignment = logits[anchors, classes[objects]].sigmoid().clamp(min=1e-9) ** SCORE_POWER * fit**IOU_POWER
    order = alignment.argsort(descending=True, stable=True)
    chosen = order[objects[order].argsort(stable=True)][top[:, 0]]
    objects, anchors, fit, alignment = objects[chosen], anchors[chosen], fit[chosen], alignment[chosen]
    claim = (fit * 2**20).long() * len(targets) + objects  # the object's index settles ties
    won = claim == _largest(claim, anchors, len(boxes))
    alignment, fit = alignment * won, fit * won
    share = alignment / _largest(alignment, objects, len(targets)).clamp(min=1e-30)
    return Assignment(objects, anchors, share * _largest(fit, objects, len(targets)))
