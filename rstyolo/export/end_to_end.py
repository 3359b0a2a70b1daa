"""The graph of ``nms=True``: one uint8 image in, final detections out, in standard operators."""

import torch
from torch import Tensor, nn

from rstyolo.export.conversion import Conversion
from rstyolo.export.graph_candidates import image_candidates
from rstyolo.export.graph_input import sides_of
from rstyolo.export.graph_nms import nms, vote
from rstyolo.export.graph_reading import box_reader
from rstyolo.export.graph_top_view import GraphTopView
from rstyolo.geometry.arrays import interpolate
from rstyolo.geometry.boxes import QUARTER_TURN, align_to_angle, canonical, corner_offsets, fold_angles, snap_heading
from rstyolo.inference.layout import Layout
from rstyolo.inference.postprocess import VOTING_SHARE
from rstyolo.inference.refinement import LEAST_SCORE, Proposals, apply_reading, is_unrefined
from rstyolo.nn.phase import phase
from rstyolo.options.detect import DetectOptions


def _corners(boxes: Tensor, headings: Tensor) -> Tensor:
    """Return (N, 4, 2) corners, with the front edge first where the heading is not NaN."""
    facing = align_to_angle(boxes, torch.where(headings.isnan(), boxes[:, 4], headings + QUARTER_TURN))
    x, y = corner_offsets(*facing[:, 2:].unbind(1))
    return torch.stack((x, y), 2).transpose(0, 1) + boxes[:, None, :2]


class EndToEnd(nn.Module):
    """Does what ``inference.pipeline`` does: top view, letterbox or tiles, detector, NMS, voting and second stage."""

    def __init__(self, conversion: Conversion) -> None:
        super().__init__()
        self.exported = conversion.exported
        self.meta, self.settings = self.exported.model, self.exported.settings
        layout = Layout.choose(self.meta, self.exported.shape, DetectOptions())
        self.candidates = image_candidates(conversion.detector(), layout, self.settings.conf * VOTING_SHARE)
        if self.meta.refiner:
            assert conversion.model.refiner is not None
            refiner = conversion.model.refiner.for_inference()
            self.read = box_reader(refiner, self.meta.refiner.views, len(self.meta.names))

    def _nms(self, boxes: Tensor, classes: Tensor) -> tuple[Tensor, Tensor]:
        return nms(boxes, torch.zeros_like(classes) if self.settings.agnostic_nms else classes, self.settings.iou)

    def _first_stage(self, image: Tensor) -> tuple[Proposals, Tensor]:
        """Return one proposal for each object, best first, and the strengths of their angle codes."""
        found = self.candidates(image)
        found = found.take(found.scores.sort(descending=True).indices)
        kept, owner = self._nms(found.boxes, found.classes)
        votes = torch.cat((found.boxes, found.strength[:, None], found.front), 1)
        boxes, strength, front = vote(votes, found.scores, kept, owner).split((5, 1, 2), 1)
        found = found._replace(boxes=canonical(boxes), strength=strength[:, 0], front=front).take(kept.nonzero()[:, 0])
        proposals = Proposals(
            boxes=found.boxes,
            scores=found.scores,
            classes=found.classes,
            theta_error=interpolate(found.strength, self.meta.calibration or ((0, torch.nan),)),
            heading=snap_heading(found.boxes, phase(*found.front.unbind(1))),
            heading_conf=torch.full_like(found.scores, torch.nan),
        )
        return proposals, found.strength

    def _second_stage(self, image: Tensor, proposals: Proposals, strength: Tensor) -> tuple[Proposals, Tensor]:
        """Return the proposals after the second stage, best first, and their strengths."""
        assert self.meta.refiner
        refined = apply_reading(proposals, self.read(image, proposals.boxes), self.meta.refiner)
        is_strong = proposals.scores >= LEAST_SCORE

        def if_strong(new: Tensor, old: Tensor) -> Tensor:
            return torch.where(is_strong[:, None] if new.ndim > 1 else is_strong, new, old)

        refined = Proposals(*map(if_strong, refined, proposals))
        order = refined.scores.sort(descending=True).indices
        kept, _ = self._nms(refined.boxes[order], refined.classes[order])
        kept = kept | is_unrefined(refined, self.meta.refiner)[order]
        order = order[kept.nonzero()[:, 0]]
        return Proposals(*(field[order] for field in refined)), strength[order]

    def _has_front(self, classes: Tensor) -> Tensor:
        each_class = [self.meta.heading and index not in self.meta.frontless for index in range(len(self.meta.names))]
        return torch.tensor(each_class)[classes]

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        """Take (1, H, W, 3) uint8 RGB; return what ``ExportMetadata.final_outputs`` lists."""
        image = images.permute(0, 3, 1, 2).float()
        view = GraphTopView(self.exported.calibration, sides_of(image)) if self.exported.calibration else None
        if view:
            image = view.rectify(image)
        found, strength = self._first_stage(image)
        if self.meta.refiner:
            found, strength = self._second_stage(image, found, strength)

        has_front = self._has_front(found.classes)
        boxes = fold_angles(found.boxes, found.classes, self.meta.symmetry)
        headings = torch.where(has_front, found.heading, torch.nan)
        outputs = {}
        if view:
            outputs["world"] = view.locate(boxes, headings)
            boxes, headings = view.boxes_to_image(boxes, headings)
        cx, cy, w, h, theta = boxes.unbind(1)
        outputs |= {
            "output0": torch.stack((cx, cy, w, h, found.scores, found.classes.float(), theta), 1),
            "corners": _corners(boxes, headings),
            "strength": strength,
            "heading": headings,
            "heading_conf": torch.where(has_front, found.heading_conf, torch.nan),
            "theta_error": found.theta_error,
        }
        wanted = (found.scores >= self.settings.conf).nonzero()[: self.settings.max_det, 0]
        return tuple(outputs[name][wanted][None] for name in self.exported.final_outputs())
