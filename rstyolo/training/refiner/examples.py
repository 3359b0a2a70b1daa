"""Crops to learn from: round labels that were moved a little, and round the detector's own boxes, right or wrong."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rstyolo.data.records import Labels
from rstyolo.geometry.boxes import QUARTER_TURN, canonical, envelopes, symmetry_periods, wrap
from rstyolo.geometry.columns import Columns
from rstyolo.geometry.iou import box_iou
from rstyolo.geometry.neighbours import measure_pairs, overlapping_pairs
from rstyolo.geometry.roi import decode_deltas, roi_affines, roi_levels
from rstyolo.inference.pyramid import Pyramid, opencv_warps
from rstyolo.inference.refinement import FLIPS
from rstyolo.structures.metadata import ModelMetadata

_PROPOSAL_SHARE = 0.35  # of the examples; the rest come from labels, but for the next share
_BACKGROUND_SHARE = 0.08
_LABEL_JITTER = 0.03, 1.3  # the range of its standard deviation, in the units of the deltas
_PROPOSAL_JITTER = 0.2, 0.8
_SQUARISH = 1.3  # below this ratio of its sides, a detector may be far off in an object's angle
_SPUN_SHARE = 0.15  # so this share of such examples gets any angle
_POSITIVE_IOU = 0.3
_IGNORED_IOU = 0.1
_OTHER_LEVEL_SHARE = 0.15


class ExampleImage(NamedTuple):
    """An image in memory, with what is known of it."""

    pyramid: Pyramid
    labels: Labels
    proposals: np.ndarray  # (P, 5) boxes that the detector found in it


@dataclass(frozen=True)
class Examples(Columns):
    """N boxes to crop, and what to learn about each."""

    image: np.ndarray  # index of its image
    boxes: np.ndarray  # (N, 5)
    flips: np.ndarray  # (N, 2) signs along and across
    targets: np.ndarray  # (N, 5) the label, described by its direction nearest to the box's; else the box itself
    classes: np.ndarray  # of the label; −1 for background
    fronts: np.ndarray  # 0 to 3, the side of the flipped crop at which the front is; −1 for none
    genuine: np.ndarray  # whether the crop teaches class and front: a mirrored one does not, if mirrors are off


def nearest_equivalents(labels: np.ndarray, periods: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """Of all the boxes that describe each labelled object, return the one whose θ is nearest to ``angles``.

    A turn by the object's period keeps the sides, and a further quarter turn swaps them.
    """
    straight = wrap(labels[:, 4] - angles, periods)
    crossed = wrap(labels[:, 4] + QUARTER_TURN - angles, periods)
    swap = abs(crossed) < abs(straight) - 1e-9
    sides = np.where(swap[:, None], labels[:, 3:1:-1], labels[:, 2:4])
    return np.column_stack((labels[:, :2], sides, angles + np.where(swap, crossed, straight)))


def _jittered(boxes: np.ndarray, spreads: tuple[float, float], rng: np.random.Generator) -> np.ndarray:
    low, high = np.log(spreads)
    spread = np.exp(rng.uniform(low, high, (len(boxes), 1)))
    return decode_deltas(boxes, rng.standard_normal(boxes.shape) * spread)


class ExampleSampler:
    """Draws examples from some images."""

    def __init__(
        self, images: Sequence[ExampleImage], meta: ModelMetadata, round_classes: Sequence[int], mirrors: bool
    ) -> None:
        self.images, self.meta, self.mirrors = images, meta, mirrors
        labels = [image.labels for image in images]
        self.label_image = np.repeat(np.arange(len(images)), [len(each) for each in labels])
        self.label_boxes = np.concatenate([each.boxes for each in labels])
        self.label_classes = np.concatenate([each.classes for each in labels])
        self.label_headings = np.concatenate([each.headings for each in labels])
        self.ignored = np.concatenate([each.ignored for each in labels])
        self.periods = symmetry_periods(self.label_classes, meta.symmetry, self.label_boxes)
        square = self.label_boxes[:, 2] < 1.05 * self.label_boxes[:, 3]
        self.periods[square & np.isin(self.label_classes, round_classes)] = 1e-6  # any angle fits a disc
        self.proposal_image = np.repeat(np.arange(len(images)), [len(image.proposals) for image in images])
        self.proposals = np.concatenate([image.proposals for image in images])
        self.sizes = np.array([image.pyramid.level(0).shape[1::-1] for image in images])
        counts = np.bincount(self.label_classes[~self.ignored], minlength=len(meta.names))
        chances = ~self.ignored / np.sqrt(counts[self.label_classes].clip(1))  # rare classes come more often
        self.chances = chances / chances.sum()

    def _boxes(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return each example's image and box."""
        label = rng.choice(len(self.chances), count, p=self.chances)
        image = self.label_image[label]
        boxes = self.label_boxes[label]
        boxes[:, 4] += self.periods[label] * rng.integers(360, size=count)  # any of a symmetric object's equal boxes
        boxes = _jittered(boxes, _LABEL_JITTER, rng)

        spun = (boxes[:, 2] < _SQUARISH * boxes[:, 3]) & (rng.random(count) < _SPUN_SHARE)
        boxes[spun, 4] += rng.uniform(-0.5, 0.5, spun.sum()) * QUARTER_TURN

        source = rng.random(count)
        anywhere = source < _BACKGROUND_SHARE
        boxes[anywhere, :2] = rng.random((anywhere.sum(), 2)) * self.sizes[image[anywhere]]
        boxes[anywhere, 4] = rng.uniform(0, math.pi, anywhere.sum())

        if len(self.proposals):
            proposed = source > 1 - _PROPOSAL_SHARE
            chosen = rng.integers(len(self.proposals), size=proposed.sum())
            image[proposed] = self.proposal_image[chosen]
            boxes[proposed] = _jittered(self.proposals[chosen], _PROPOSAL_JITTER, rng)
        return image, canonical(boxes)

    def _best_labels(self, image: np.ndarray, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the label that each box overlaps most, and their IoU. In a crowd that need not be its source."""
        apart = 8.0 * self.sizes.max()  # each image gets a strip of the plane, so that one search serves them all
        bounds = envelopes(boxes) + image[:, None] * (apart, 0, apart, 0)
        label_bounds = envelopes(self.label_boxes) + self.label_image[:, None] * (apart, 0, apart, 0)
        i, j = overlapping_pairs(bounds, label_bounds)
        overlaps = measure_pairs(box_iou, boxes, self.label_boxes, i, j)
        iou = np.zeros(len(boxes))
        np.maximum.at(iou, i, overlaps)
        best = overlaps == iou[i]
        label = np.zeros(len(boxes), int)
        label[i[best]] = j[best]
        return label, iou

    def draw(self, count: int, rng: np.random.Generator) -> Examples:
        """Return so many examples. Boxes on ignored labels teach nothing, so others take their place."""
        image, boxes = self._boxes(count, rng)
        label, iou = self._best_labels(image, boxes)
        usable = np.resize(np.flatnonzero(~(self.ignored[label] & (iou > _IGNORED_IOU))), count)
        image, boxes, label, iou = image[usable], boxes[usable], label[usable], iou[usable]

        positive = iou > _POSITIVE_IOU
        classes = np.where(positive, self.label_classes[label], -1)
        targets = nearest_equivalents(self.label_boxes[label], self.periods[label], boxes[:, 4])
        flips = np.array(FLIPS)[rng.integers(len(FLIPS), size=count)]
        heading = self.label_headings[label] - boxes[:, 4]
        heading_in_crop = np.arctan2(np.sin(heading) * flips[:, 1], np.cos(heading) * flips[:, 0])
        has_front = positive & self.meta.heading & ~np.isin(classes, self.meta.frontless)
        return Examples(
            image=image,
            boxes=boxes,
            flips=flips,
            targets=np.where(positive[:, None], targets, boxes),
            classes=classes,
            fronts=np.where(has_front, np.rint(heading_in_crop / QUARTER_TURN) % 4, -1).astype(np.int64),
            genuine=(flips.prod(1) > 0) | self.mirrors,
        )

    def crops(self, examples: Examples, rng: np.random.Generator) -> np.ndarray:
        """Cut the crops. Some come from a neighbouring level of the pyramid, as if blurred or sharpened."""
        other_level = rng.choice((-1, 1), len(examples)) * (rng.random(len(examples)) < _OTHER_LEVEL_SHARE)
        levels = (roi_levels(examples.boxes) + other_level).clip(0)
        warps, indices = opencv_warps(roi_affines(examples.boxes, examples.flips), levels)
        pyramids = [self.images[index].pyramid for index in examples.image.tolist()]
        return np.array(list(map(Pyramid.crop, pyramids, warps, indices)))
