"""torchvision's FCOS, taught rotated boxes by ``rstyolo.nn``. Run this file to train it on drawn shapes."""

import math
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torchvision.models import resnet18
from torchvision.models.detection import FCOS
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.backbone_utils import BackboneWithFPN
from torchvision.models.detection.fcos import FCOSClassificationHead
from torchvision.ops import sigmoid_focal_loss

from rstyolo.data.synthetic.shapes import NAMES, SIDE, draw_sample
from rstyolo.geometry.boxes import align_to_angle, envelopes, from_corners
from rstyolo.geometry.iou import box_iou
from rstyolo.geometry.nms import nms
from rstyolo.nn import decode_rst, encode_rst, piou_loss

WIDTH = 32
Tensors = dict[str, Tensor]


def decode(raw: Tensor, anchors: Tensor) -> Tensor:
    """Turn (..., 7) offsets, log sides and tensors into (..., 5) boxes. An anchor is one stride wide."""
    stride, centre = anchors[..., 2:3] - anchors[..., :1], (anchors[..., :2] + anchors[..., 2:]) / 2
    theta = decode_rst(raw[..., 4:])[..., None]
    return torch.cat((centre + raw[..., :2] * stride, raw[..., 2:4].exp() * 2 * stride, theta), -1)


class Head(nn.Module):
    """Two of FCOS's own towers: one for the classes, and one for a box and its structure tensor."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.classes = FCOSClassificationHead(WIDTH, 1, classes, num_convs=2)
        self.boxes = FCOSClassificationHead(WIDTH, 1, 7, num_convs=2, prior_probability=0.5)

    def forward(self, features: list[Tensor]) -> Tensors:
        return {"logits": self.classes(features), "raw": self.boxes(features)}

    def compute_loss(
        self, targets: list[Tensors], outputs: Tensors, anchors: list[Tensor], matches: list[Tensor]
    ) -> Tensors:
        """FCOS has matched each anchor to an object's upright envelope, or to −1."""
        positive = torch.stack(matches) >= 0
        true, labels = (
            torch.cat([target[key][match[match >= 0]] for target, match in zip(targets, matches, strict=True)])
            for key in ("rotated", "labels")
        )
        wanted = torch.zeros_like(outputs["logits"])
        wanted[(*positive.nonzero().T, labels)] = 1
        raw = outputs["raw"][positive]
        return {
            "class": sigmoid_focal_loss(outputs["logits"], wanted, reduction="sum") / len(true),
            "box": piou_loss(decode(raw, torch.stack(anchors)[positive]), true).mean(),
            "tensor": (raw[:, 4:] - encode_rst(true[:, 2:4] / true[:, 2:3], true[:, 4])).abs().sum(1).mean(),
        }


class RotatedFCOS(FCOS):
    """Takes square images of ``side`` pixels. Targets and results hold (N, 5) boxes under "rotated"."""

    def __init__(self, resnet: nn.Module, classes: int, side: int) -> None:
        backbone = BackboneWithFPN(resnet, {"layer2": "0", "layer3": "1"}, [128, 256], WIDTH)
        anchors = AnchorGenerator(((8,), (16,), (32,)), ((1.0,),) * 3)
        super().__init__(backbone, classes, side, side, anchor_generator=anchors, head=Head(classes))

    def postprocess_detections(self, outputs: Any, anchors: Any, image_shapes: Any) -> list[Tensors]:
        results = []
        for logits, raw, own in zip(
            torch.cat(outputs["logits"], 1), torch.cat(outputs["raw"], 1), anchors, strict=True
        ):
            scores, labels = logits.sigmoid().max(1)
            likely = scores > self.score_thresh
            boxes, scores, labels = decode(raw, torch.cat(own))[likely], scores[likely], labels[likely]
            kept = nms(boxes.numpy(), scores.numpy(), 0.3).kept
            found = {"rotated": boxes, "boxes": envelopes(boxes), "scores": scores, "labels": labels}
            results.append({name: values[kept] for name, values in found.items()})
        return results


def example(seed: int, side: int) -> tuple[Tensor, Tensors]:
    """Return a drawn image and its target."""
    pixels, classes, corners = draw_sample(np.random.default_rng(seed))
    boxes = torch.from_numpy(from_corners(corners * side / SIDE)).float()
    image = torch.from_numpy(cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA)).permute(2, 0, 1) / 255
    return image, {"rotated": boxes, "boxes": envelopes(boxes), "labels": torch.tensor(classes)}


def learn_shapes(resnet: nn.Module, side: int, steps: int, batch: int = 8) -> tuple[float, float]:
    """Train, then return the share of new objects that are found at IoU 0.5, and their mean angle error in degrees."""
    model = RotatedFCOS(resnet, len(NAMES), side)
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.004, steps, pct_start=0.1)
    for step in range(steps):
        images, targets = zip(*(example(step * batch + index, side) for index in range(batch)), strict=True)
        sum(model(images, targets).values()).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 5)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()

    images, targets = zip(*(example(steps * batch + index, side) for index in range(50)), strict=True)
    errors, objects = [], sum(len(target["labels"]) for target in targets)
    with torch.no_grad():
        for found, target in zip(model.eval()(images), targets, strict=True):
            pairs = torch.broadcast_tensors(found["rotated"][:, None], target["rotated"][None])
            boxes, true = (x[box_iou(*pairs) > 0.5] for x in pairs)
            errors += (align_to_angle(boxes, true[:, 4]) - true)[:, 4].abs().tolist()
    return len(errors) / objects, math.degrees(np.mean(errors))


if __name__ == "__main__":
    torch.manual_seed(0)
    recall, error = learn_shapes(resnet18(), side=128, steps=600)
    print(f"Found {recall:.0%} of the objects, with a mean angle error of {error:.1f}°")
