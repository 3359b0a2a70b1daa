"""NMS and voting in standard operators.

Overlap and turning are the functions that NumPy runs. Only the bookkeeping differs, since a graph cannot loop cheaply
over boxes.
"""

import torch
from torch import Tensor

from rstyolo.geometry.boxes import align_to_angle, envelopes
from rstyolo.geometry.iou import box_iou
from rstyolo.geometry.nms import VOTING_IOU, suppresses


def _survivors(better: Tensor, worse: Tensor, ones: Tensor) -> Tensor:
    """Return 1 for each box that greedy NMS keeps, given the pairs in which the better box suppresses the worse.

    A box lives unless a living box beats it. Each round settles at least one more link of every chain of pairs.
    """
    alive, changed = ones, ones.sum()
    while bool(changed > 0):
        beaten = torch.zeros_like(ones).scatter_add(0, worse, alive[better])
        now = (beaten == 0).float()
        alive, changed = now, (now - alive).abs().sum()
    return alive


def nms(boxes: Tensor, classes: Tensor, threshold: float) -> tuple[Tensor, Tensor]:
    """For (N, 5) boxes that come best first, return which are kept, and the index of the kept box that owns each."""
    rank = torch.ones_like(classes).cumsum(0) - 1
    x0, y0, x1, y1 = envelopes(boxes).unbind(1)
    near = (x0[:, None] < x1) & (x0 < x1[:, None]) & (y0[:, None] < y1) & (y0 < y1[:, None])
    pairs = (near & (rank[:, None] < rank)) | (rank[:, None] == rank)  # a box with itself, so that there is a pair
    better, worse = pairs.nonzero().unbind(1)
    overlap = box_iou(boxes[better], boxes[worse])
    beats = suppresses(overlap, classes[better] == classes[worse], threshold) & (better != worse)
    clashes = beats.nonzero()[:, 0]
    kept = torch.jit.script(_survivors)(better[clashes], worse[clashes], torch.ones_like(x0)) > 0
    claims = torch.where(kept[better] & beats, better, worse)
    owner = rank.float().scatter_reduce(0, worse, claims.float(), "amin").long()
    return kept, owner


def vote(rows: Tensor, scores: Tensor, kept: Tensor, owner: Tensor) -> Tensor:
    """Return the weighted mean of each kept row's cluster, for (N, 5 or more) rows that start with a box."""
    leaders = rows[owner]
    weights = ((box_iou(leaders, rows) > VOTING_IOU) * scores**2 + 1e-12 * kept)[:, None]
    voters = torch.cat((align_to_angle(rows, leaders[:, 4]), rows[:, 5:]), 1)
    shifts = torch.cat(((voters - leaders) * weights, weights), 1)
    sums = torch.zeros_like(shifts).scatter_add(0, owner[:, None].expand_as(shifts), shifts)
    return rows + sums[:, :-1] / sums[:, -1:].clamp(min=1e-20)
