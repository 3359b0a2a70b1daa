"""Task-aligned assignment of objects to anchor points, over a list of candidate pairs instead of a dense matrix.

All shapes follow from the candidates, so a GPU never has to wait for the host.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from rstyolo.nn.candidates import Candidates

SCORE_POWER, IOU_POWER = 0.5, 3
LEAST_IOU = 0.01  # an object that no prediction touches yet is still learnt


class Assignment(NamedTuple):
    """M pairs of an object and an anchor."""

    objects: Tensor  # indices of the objects
    anchors: Tensor  # indices into the batch's anchors, flattened
    quality: Tensor  # target score: the object's best IoU at its best anchor, less at others, 0 if another has it


def _group_max(values: Tensor, groups: Tensor, count: int) -> Tensor:
    """Return, for each element, the largest of the non-negative floats in its group. MPS cannot do this to int64."""
    return values.new_zeros(count).scatter_reduce_(0, groups, values, "amax")[groups]


@torch.no_grad()
def assign(
    boxes: Tensor,
    logits: Tensor,
    targets: Tensor,
    classes: Tensor,
    candidates: Candidates,
    overlap: Callable[[Tensor, Tensor], Tensor],
) -> Assignment:
    """Give each object its TOP_K best anchors. An anchor that several objects want goes to the one it fits best.

    Args:
        boxes: (anchors, 5) predictions of the whole batch.
        logits: (anchors, classes) class scores.
        targets: (N, 5) objects, on the predictions' device.
        classes: (N,) their classes, likewise.
        candidates: the anchors inside each object, likewise.
        overlap: how well predictions fit objects, from 0 to 1.
    """
    objects, anchors, top = candidates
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
