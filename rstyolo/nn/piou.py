"""Pixels-IoU (Chen et al., ECCV 2020) at a fixed cost for each pair, with no pixel grid.

The paper sums, over pixels, the product of two soft masks, sigmoid(k(w/2 − |u|))·sigmoid(k(h/2 − |v|)). A mask is
separable in its own frame and integrates to a soft clamp Φ, so the overlap is the integral of Φ(u) dΦ(v) round the
other box's outline. That takes the other box as hard; its softness is moved into the first mask, as k·ln 2, the
steepness at which two coinciding edges lose as much as they do in the paper.
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import softplus

from rstyolo.geometry.iou import band_crossings, edge_steps, outline_in_frame

_STEPS = (0.0, 0.07, 0.5, 0.93)  # within each stretch of an edge; Φ bends near the ends, where the mask's edges are
_FLOOR = 0.02  # keeps the logarithm, and its gradient, finite for boxes that barely touch


def _soft_clamp(values: Tensor, half: Tensor, k: float) -> Tensor:
    """Return the integral of sigmoid(k(half − |x|)) from 0 to ``values``."""
    sign = torch.ones_like(values).copysign(values.detach())
    return sign * (softplus(half, k) - softplus(half - sign * values, k))


@torch.no_grad()  # the integral does not depend on where it is split
def _sample_points(corners: Tensor, edges: Tensor, half_sides: Tensor) -> Tensor:
    """Return (T, 4, 1, ...) rising t from 0 to 1 along an outline's edges, dense where it meets the mask's edges."""
    crossings = torch.cat(band_crossings(corners, edges, half_sides), 1).clamp(0, 1)
    crossings = crossings.movedim(1, 0).unsqueeze(2)
    start, end = torch.zeros_like(crossings[:1]), torch.ones_like(crossings[:1])
    knots = torch.cat((start, crossings.sort(0).values, end))
    between_knots = torch.stack([knots[:-1].lerp(knots[1:], step) for step in _STEPS], 1)
    return torch.cat((between_knots.flatten(0, 1), end))


def _soft_overlap(a: Tensor, b: Tensor, k: float) -> Tensor:
    corners = torch.stack(outline_in_frame(a, b), 1)  # (4, 2, ...): u and v share every step
    edges = edge_steps(corners)
    half_sides = torch.stack((b[..., 2], b[..., 3])) / 2  # a transposed view would slow the CPU's kernels
    t = _sample_points(corners, edges, half_sides)
    u, v = _soft_clamp(torch.addcmul(corners, t, edges), half_sides, k).unbind(2)
    doubled_trapezoids = (u[1:] + u[:-1]) * (v[1:] - v[:-1])
    return doubled_trapezoids.sum((0, 1)).clamp(min=0) / 2


def piou(predicted: Tensor, target: Tensor, k: float = 10, hard_union: bool = False) -> Tensor:
    """Return the PIoU of (..., 5) boxes in pixels and radians, pair by pair.

    Args:
        predicted: boxes (cx, cy, w, h, θ); sides are positive and in either order.
        target: boxes of a shape that broadcasts with ``predicted``.
        k: steepness of the masks' edges, for each pixel.
        hard_union: take the areas as w·h, the paper's HPIoU, rather than as the masks' own integrals.
    """
    dtype = torch.promote_types(predicted.dtype, torch.float32)
    predicted, target = torch.broadcast_tensors(predicted.to(dtype), target.to(dtype))
    overlap = _soft_overlap(predicted, target, k * math.log(2))
    sides = torch.stack((predicted[..., 2:4], target[..., 2:4]))
    if not hard_union:
        sides = 2 * softplus(sides / 2, k)
    widths, heights = sides.unbind(-1)
    union = (widths * heights).sum(0) - overlap
    return overlap / union.clamp(min=1e-9)


def piou_loss(predicted: Tensor, target: Tensor, k: float = 10, hard_union: bool = False) -> Tensor:
    """Return −ln PIoU of (..., 5) boxes, pair by pair; arguments as for ``piou``.

    The masks' tails underflow a pixel or two from their edges, so boxes that do not touch also pay for the distance
    between their centres, over the target's long side. That term fades to nothing as they come to overlap.
    """
    overlap = piou(predicted, target, k, hard_union)
    long_side = target[..., 2:4].amax(-1).clamp(min=1e-6)
    distance = (predicted[..., :2] - target[..., :2]).abs().sum(-1) / long_side
    distance_weight = (1 - overlap.detach() / _FLOOR).clamp(min=0)
    overlap_loss = math.log(1 + _FLOOR) - (overlap + _FLOOR).log()
    return overlap_loss + distance_weight * distance.log1p()
