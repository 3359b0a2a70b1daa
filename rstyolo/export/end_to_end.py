"""The graph of ``nms=True``: one uint8 image in, final detections out, in standard operators."""

import torch
from torch import Tensor, nn

from rstyolo.export.graph_candidates import image_candidates
from rstyolo.export.graph_input import GraphPyramid
from rstyolo.export.graph_nms import nms, vote
from rstyolo.geometry.arrays import interpolate
from rstyolo.geometry.boxes import (
    QUARTER_TURN,
    align_to_angle,
    canonical,
    corner_offsets,
    fold_angles,
    snap_heading,
)
from rstyolo.inference.layout import Layout
from rstyolo.inference.postprocess import BOX, CLASS, FRONT, SCORE, STRENGTH, VOTING_SHARE
from rstyolo.inference.refinement import LEAST_SCORE, Proposals, apply_reading, read_boxes
from rstyolo.nn.phase import phase
from rstyolo.structures.export_metadata import GraphSettings
from rstyolo.structures.metadata import ModelMetadata


def _take(proposals: Proposals, rows: Tensor) -> Proposals:
    return Proposals(*(column[rows] for column in proposals))


class EndToEnd(nn.Module):
    """Letterboxes or tiles, runs the detector, suppresses, votes, and runs the second stage."""

    def __init__(
        self,
        network: nn.Module,
        refiner: nn.Module | None,
        meta: ModelMetadata,
        layout: Layout,
        settings: GraphSettings,
    ) -> None:
        super().__init__()
        self.candidates = image_candidates(network, layout, settings.conf * VOTING_SHARE)
        self.refiner, self.meta, self.settings = refiner, meta, settings

    def output_shapes(self) -> dict[str, list[int | str]]:
        """Return the names of the outputs, in order, with their shapes."""
        each: list[int | str] = [1, "detections"]
        shapes = {"output0": [*each, 7], "corners": [*each, 4, 2], "strength": each}
        if self.meta.heading:
            shapes["heading"] = each
        if self.meta.heading and self.refiner is not None:
            shapes["heading_conf"] = each
        if self.meta.calibration:
            shapes["theta_error"] = each
        return shapes

    def _first_stage(self, image: Tensor) -> tuple[Proposals, Tensor]:
        """Return one proposal for each object, best first, and the strengths of their angle codes."""
        rows = self.candidates(image)
        rows = rows[rows[:, SCORE].sort(descending=True).indices]
        kept, owner = nms(rows[:, BOX], rows[:, CLASS].long(), self.settings.iou)
        rows = torch.cat((vote(rows[:, :SCORE], rows[:, SCORE], kept, owner), rows[:, SCORE:]), 1)
        rows = rows[kept.nonzero()[:, 0]]
        boxes, strength = canonical(rows[:, BOX]), rows[:, STRENGTH]
        theta_error = interpolate(strength, self.meta.calibration or ((0, 0),))
        heading = snap_heading(boxes, phase(*rows[:, FRONT].unbind(1)))
        unknown = torch.full_like(strength, torch.nan)
        return Proposals(boxes, rows[:, SCORE], rows[:, CLASS].long(), theta_error, heading, unknown), strength

    def _second_stage(self, image: Tensor, proposals: Proposals, strength: Tensor) -> tuple[Proposals, Tensor]:
        assert self.meta.refiner and self.refiner is not None
        reading = read_boxes(proposals.boxes, GraphPyramid(image).crops, self.refiner, self.meta.refiner.views)
        refined = apply_reading(proposals, reading, self.meta.refiner)
        strong = proposals.scores >= LEAST_SCORE
        columns = zip(refined, proposals, strict=True)
        refined = Proposals(
            *(torch.where(strong[:, None] if new.ndim > 1 else strong, new, old) for new, old in columns)
        )
        order = refined.scores.sort(descending=True).indices
        kept, _ = nms(refined.boxes[order], refined.classes[order], self.settings.iou)
        order = order[kept.nonzero()[:, 0]]
        return _take(refined, order), strength[order]

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        """Take (1, H, W, 3) uint8 RGB; return what ``output_shapes`` lists."""
        image = images.permute(0, 3, 1, 2).float()
        proposals, strength = self._first_stage(image)
        if self.refiner is not None:
            proposals, strength = self._second_stage(image, proposals, strength)
        boxes = facing = fold_angles(proposals.boxes, proposals.classes, self.meta.symmetry)
        outputs = {"strength": strength, "theta_error": proposals.theta_error}
        if self.meta.heading:
            has_front = torch.tensor([index not in self.meta.frontless for index in range(len(self.meta.names))])
            has_front = has_front[proposals.classes]
            outputs["heading"] = torch.where(has_front, proposals.heading, torch.nan)
            outputs["heading_conf"] = torch.where(has_front, proposals.heading_conf, torch.nan)
            facing = align_to_angle(boxes, torch.where(has_front, proposals.heading + QUARTER_TURN, boxes[:, 4]))
        offsets = torch.stack(corner_offsets(*facing[:, 2:].unbind(1)), 2).transpose(0, 1)
        outputs["corners"] = offsets + boxes[:, None, :2]
        columns = boxes[:, :4], proposals.scores[:, None], proposals.classes[:, None].float(), boxes[:, 4:]
        outputs["output0"] = torch.cat(columns, 1)
        sure = (proposals.scores >= self.settings.conf).nonzero()[:, 0]
        return tuple(outputs[name][sure][None] for name in self.output_shapes())
