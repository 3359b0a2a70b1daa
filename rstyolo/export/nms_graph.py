"""The graph of ``nms=True``: one uint8 image in, final detections out, in standard operators.

Overlap, turning and corners are the functions that NumPy runs. Only the bookkeeping differs, since a graph cannot
loop cheaply over boxes.
"""

from typing import Any

import torch
from torch import Tensor, nn

from rstyolo.backends.base import STRIDE
from rstyolo.geometry.boxes import QUARTER_TURN, align_to_angle, canonical, corner_offsets, envelopes, snap_heading
from rstyolo.geometry.iou import box_iou
from rstyolo.geometry.nms import VOTING_IOU
from rstyolo.imagery.resize import PAD_VALUE
from rstyolo.inference.postprocess import VOTING_SHARE
from rstyolo.nn.phase import phase
from rstyolo.structures.metadata import ModelMetadata


def survivors(better: Tensor, worse: Tensor, everyone: Tensor) -> Tensor:
    """Return 1 for each box that greedy NMS keeps, given the pairs that clash, and ``everyone`` as ones.

    A box lives unless a living box beats it. Each round settles at least one more link of every chain of clashes.
    """
    alive, changed = everyone, everyone.sum()
    while bool(changed > 0):
        beaten = torch.zeros_like(everyone).scatter_add(0, worse, alive[better])
        now = (beaten == 0).float()
        alive, changed = now, (now - alive).abs().sum()
    return alive


def _interpolated(x: Tensor, knots: tuple[tuple[float, float], ...]) -> Tensor:
    total = torch.full_like(x, knots[0][1])
    for (x0, y0), (x1, y1) in zip(knots, knots[1:], strict=False):  # noqa: RUF007
        total = total + (y1 - y0) * ((x - x0) / max(x1 - x0, 1e-9)).clamp(0, 1)
    return total


class FinalDetections(nn.Module):
    """Letterboxes, runs the network, suppresses, votes, and returns to the image's pixels."""

    def __init__(
        self, network: nn.Module, meta: ModelMetadata, size: tuple[int, int], rect: bool, conf: float, iou: float
    ):
        super().__init__()
        self.network, self.meta, self.size, self.rect, self.conf, self.iou = network, meta, size, rect, conf, iou
        self.survivors = torch.jit.script(survivors)
        self.names = ["output0", "corners", "strength", *["heading"] * meta.heading]
        self.names += ["theta_error"] * bool(meta.calibration)

    def _letterboxed(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        sides, full = torch._shape_as_tensor(images)[1:3].float(), torch.tensor(self.size)
        fitted = (sides * (full / sides).min()).round().clamp(min=1).long()
        spare = (full - fitted) % (2 * STRIDE) if self.rect else full - fitted
        before = torch.div(spare, 2, rounding_mode="trunc")
        after = spare - before
        size: Any = fitted[0], fitted[1]  # tensors, so that the tracer does not fix them
        x = nn.functional.interpolate(images.permute(0, 3, 1, 2).float(), size, mode="bilinear")
        x = nn.functional.pad(x, (before[1], after[1], before[0], after[0]), value=PAD_VALUE)  # type: ignore[arg-type]
        return x / 255, before.flip(0).float(), (sides / fitted).flip(0)

    def _settled(self, rows: Tensor, scores: Tensor, classes: Tensor) -> tuple[Tensor, Tensor]:
        """Return which of the rows, best first, survive, and each row after its cluster's vote."""
        order, (x0, y0, x1, y1) = torch.ones_like(classes).cumsum(0) - 1, envelopes(rows).unbind(1)
        near = (x0[:, None] < x1) & (x0 < x1[:, None]) & (y0[:, None] < y1) & (y0 < y1[:, None])
        better, worse = (near & (classes[:, None] == classes) & (order[:, None] <= order)).nonzero().unbind(1)
        overlap = torch.where(better == worse, 1, box_iou(rows[better], rows[worse]))
        clash = ((overlap > self.iou) & (better != worse)).nonzero()[:, 0]
        alive = self.survivors(better[clash], worse[clash], torch.ones_like(scores))
        claims = torch.where((alive[better] > 0) & (overlap > self.iou), better, worse)
        owner = order.float().scatter_reduce(0, worse, claims.float(), "amin").long()
        weights = (box_iou(rows[owner], rows) > VOTING_IOU) * scores**2 + 1e-12 * alive
        voters = torch.cat((align_to_angle(rows, rows[owner, 4]), rows[:, 5:]), 1)
        shifts = torch.cat((voters - rows[owner], torch.ones_like(scores)[:, None]), 1) * weights[:, None]
        sums = torch.zeros_like(shifts).scatter_add(0, owner[:, None].expand_as(shifts), shifts)
        return alive > 0, rows + sums[:, :-1] / sums[:, -1:].clamp(min=1e-20)

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        """Take (1, H, W, 3) uint8 RGB; return what ``names`` lists."""
        canvas, margin, step = self._letterboxed(images)
        output, orientation = (x[0].T for x in self.network(canvas))
        scores, classes = output[:, 4:-1].max(1)
        chosen = (scores >= (scores.max().clamp(max=self.conf * VOTING_SHARE))).nonzero()[:, 0]  # never none at all
        chosen = chosen[scores[chosen].sort(descending=True).indices]
        scores, classes = scores[chosen], classes[chosen]
        alive, rows = self._settled(torch.cat((output[:, :4], output[:, -1:], orientation), 1)[chosen], scores, classes)
        centres, sides = (rows[:, :2] - margin) * step, rows[:, 2:4] * (step[0] * step[1]).sqrt()
        boxes = facing = canonical(torch.cat((centres, sides, rows[:, 4:5]), 1))
        extra = [rows[:, 5]]
        if self.meta.heading:
            heading = snap_heading(boxes, phase(rows[:, 6], rows[:, 7]))
            known = torch.tensor([index not in self.meta.frontless for index in range(len(self.meta.names))])[classes]
            extra.append(torch.where(known, heading, torch.nan))
            facing = align_to_angle(boxes, torch.where(known, heading + QUARTER_TURN, boxes[:, 4]))
        if self.meta.calibration:
            extra.append(_interpolated(rows[:, 5], self.meta.calibration))
        corners = torch.stack(corner_offsets(*facing[:, 2:].unbind(1)), 2).transpose(0, 1) + centres[:, None]
        table = torch.cat((boxes[:, :4], scores[:, None], classes[:, None].float(), boxes[:, 4:]), 1)
        kept = (alive & (scores >= self.conf)).nonzero()[:, 0]
        return tuple(x[kept][None] for x in (table, corners, *extra))
