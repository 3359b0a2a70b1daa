"""Learning rotated boxes from upright labels, as H2RBox-v2 does (Yu et al., NeurIPS 2023).

A label says only what a box's envelope is. The angle comes from symmetry: when the image is turned or mirrored, the
predicted axis must turn or mirror with it, and only an axis of symmetry of the object can do that.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from rstyolo.data.records import Sample
from rstyolo.geometry.boxes import wrap
from rstyolo.nn.phase import phase, to_circle
from rstyolo.training.loss import DetectionLoss, Positives
from rstyolo.training.targets import Targets

SNAP_GAIN, STRENGTH_GAIN = 2.0, 0.5


def without_angles(sample: Sample) -> Sample:
    """Replace each label by its upright envelope, with the corners in a fixed order."""
    corners = sample.labels.corners
    bounds = np.concatenate((corners.min(1), corners.max(1)), 1)
    return replace(sample, labels=replace(sample.labels, corners=bounds[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]))


class UprightLoss(DetectionLoss):
    """The loss on batches of paired views, whose labels are envelopes that turned with the image."""

    def comparable(self, boxes: Tensor, targets: Tensor) -> Tensor:
        """Return each prediction's envelope along the label's axes. No gradient reaches θ: a label cannot teach it."""
        turn = (boxes[:, 4] - targets[:, 4]).detach()
        cos, sin, w, h = turn.cos().abs(), turn.sin().abs(), boxes[:, 2], boxes[:, 3]
        return torch.stack((boxes[:, 0], boxes[:, 1], w * cos + h * sin, w * sin + h * cos, targets[:, 4]), 1)

    def angle_loss(self, positives: Positives, targets: Targets) -> Tensor:
        """Ask that each object's angle to its envelope is the same in both views, or the opposite in a mirror."""
        assert targets.pairing is not None
        slots = targets.pairing.slots[positives.objects]  # one slot for each object in each view
        slot_count = 2 * len(targets.boxes)
        angles = targets.pairing.signs[positives.objects] * (positives.boxes[:, 4] - positives.targets[:, 4])

        weights = positives.weights
        slot_weights = weights.new_zeros(slot_count).index_add(0, slots, weights)
        axes = to_circle(2 * angles) * weights[:, None]
        mean_axes = axes.new_zeros(slot_count, 2).index_add(0, slots, axes) / slot_weights[:, None].clamp(min=1e-12)
        mean_angles = phase(mean_axes[:, 0], mean_axes[:, 1]) / 2

        other_slots = slots ^ 1
        in_both_views = (slot_weights[slots] > 0) & (slot_weights[other_slots] > 0)
        gap = wrap(angles - mean_angles[other_slots])
        snap = torch.nn.functional.smooth_l1_loss(gap, torch.zeros_like(gap), reduction="none", beta=0.1)
        _, strength = self.orientation.decode(positives.code)
        return (SNAP_GAIN * snap * in_both_views + STRENGTH_GAIN * (strength - 1) ** 2) @ weights
