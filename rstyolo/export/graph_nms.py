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


def _indices(like: Tensor) -> Tensor:
    """Return 0, 1, 2 … for the entries of a vector, so that tracing does not fix their number."""
    return torch.ones_like(like, dtype=torch.int64).cumsum(0) - 1


def _pairs_along_x(starts: Tensor, ends: Tensor) -> tuple[Tensor, Tensor]:
    """Return the pairs of (N,) intervals that overlap, each once, and every interval with itself.

    It sweeps from left to right. A table of all pairs would take gigabytes for the candidates of a crowded scene.
    """
    starts, order = starts.sort()
    index = _indices(starts)
    events = torch.cat((starts, ends[order])).sort().indices
    started = (events <= index[-1]).long().cumsum(0)
    started_before_end = torch.zeros_like(events).scatter(0, events, started)[index + index[-1] + 1]
    counts = (started_before_end - index).clamp(min=1)
    first_pair = counts.cumsum(0) - counts
    pairs = counts.new_zeros(counts.sum())  # type: ignore[call-overload]
    left = pairs.scatter(0, first_pair, torch.ones_like(counts)).cumsum(0) - 1
    right = left + _indices(left) - first_pair[left]
    return order[left], order[right]


def _near_pairs(boxes: Tensor) -> tuple[Tensor, Tensor]:
    """Return the lower and higher index of the boxes whose envelopes meet. A box meets itself, so there is a pair."""
    x0, y0, x1, y1 = envelopes(boxes).unbind(1)
    one, other = _pairs_along_x(x0, x1)
    near = ((y0[one] <= y1[other]) & (y0[other] <= y1[one])).nonzero()[:, 0]
    one, other = one[near], other[near]
    return torch.minimum(one, other), torch.maximum(one, other)


def nms(boxes: Tensor, classes: Tensor, threshold: float) -> tuple[Tensor, Tensor]:
    """For (N, 5) boxes that come best first, return which are kept, and the index of the kept box that owns each."""
    better, worse = _near_pairs(boxes)
    overlap = box_iou(boxes[better], boxes[worse])
    beats = suppresses(overlap, classes[better] == classes[worse], threshold) & (better != worse)
    clashes = beats.nonzero()[:, 0]
    kept = torch.jit.script(_survivors)(better[clashes], worse[clashes], torch.ones_like(boxes[:, 0])) > 0
    claims = torch.where(kept[better] & beats, better, worse)
    owner = _indices(classes).float().scatter_reduce(0, worse, claims.float(), "amin").long()
    return kept, owner


def vote(rows: Tensor, scores: Tensor, kept: Tensor, owner: Tensor) -> Tensor:
    """Return the weighted mean of each kept row's cluster, for (N, 5 or more) rows that start with a box."""
    leaders = rows[owner]
    weights = ((box_iou(leaders, rows) > VOTING_IOU) * scores**2 + 1e-12 * kept)[:, None]
    voters = torch.cat((align_to_angle(rows, leaders[:, 4]), rows[:, 5:]), 1)
    shifts = torch.cat(((voters - leaders) * weights, weights), 1)
    sums = torch.zeros_like(shifts).scatter_add(0, owner[:, None].expand_as(shifts), shifts)
    return rows + sums[:, :-1] / sums[:, -1:].clamp(min=1e-20)
