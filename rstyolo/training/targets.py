"""What the loss needs of a batch's labels. The loader works it out, and a step only copies it to the device."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from rstyolo.geometry.boxes import canonical
from rstyolo.nn.candidates import Candidates, Level, anchors_inside, anchors_per_image, to_candidates
from rstyolo.training.augment import Instances

_LEAST_SIDE = 0.5  # pixels; the logarithm of a thinner label's side would swamp the loss


class Pairing(NamedTuple):
    """Which of N objects are two views of one."""

    slots: Tensor  # below 2N; the two views' differ only in the last bit
    signs: Tensor  # −1 in a view that mirrors the other, and otherwise 1


class Targets(NamedTuple):
    """N objects in the form that the network learns, and the anchors that may learn them."""

    boxes: Tensor  # (N, 5) in input pixels
    classes: Tensor
    headings: Tensor  # NaN where there is no front
    candidates: Candidates
    counted: Tensor  # (all anchors of the batch,) 0 in an ignored region, and otherwise 1
    pairing: Pairing | None  # only with upright labels

    def to(self, device: torch.device) -> "Targets":
        """Copy to the device. Only on CUDA is it safe not to wait for the copy."""
        return tree_map_only(Tensor, lambda x: x.to(device, non_blocking=device.type == "cuda"), self)


def pair_views(label_idx: np.ndarray, batch_idx: np.ndarray, mirrored: np.ndarray) -> Pairing:
    """Pair the objects of views 0 and 1, 2 and 3, and so on. ``mirrored`` has one entry for each view."""
    _, pair_idx = np.unique(label_idx * len(mirrored) + batch_idx // 2, return_inverse=True)
    signs = np.where(mirrored[batch_idx], -1.0, 1.0)
    return Pairing(slots=torch.from_numpy(2 * pair_idx + batch_idx % 2), signs=torch.from_numpy(signs).float())


def make_targets(
    instances: Instances, batch_idx: np.ndarray, images: int, levels: Sequence[Level], pairing: Pairing | None = None
) -> Targets:
    """Return the targets of a batch of ``images``, each of which has the anchor grids ``levels``."""
    boxes = instances.boxes.astype(np.float32)
    boxes[:, 2:4] = np.maximum(boxes[:, 2:4], _LEAST_SIDE)
    if pairing is None:  # an envelope keeps its own axis, which is the same line in both views
        boxes = canonical(boxes)
    objects, anchors = anchors_inside(instances.boxes, batch_idx, levels)
    ignored = instances.ignored[objects]
    counted = np.ones(images * anchors_per_image(levels), np.float32)
    counted[anchors[ignored]] = 0
    return Targets(
        boxes=torch.from_numpy(boxes),
        classes=torch.from_numpy(instances.classes),
        headings=torch.from_numpy(instances.headings).float(),
        candidates=to_candidates(objects[~ignored], anchors[~ignored]),
        counted=torch.from_numpy(counted),
        pairing=pairing,
    )
