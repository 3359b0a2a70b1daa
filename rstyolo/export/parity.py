"""How far an export's boxes are from the torch model's."""

import math
from typing import NamedTuple

import numpy as np

from rstyolo.backends.base import Backend
from rstyolo.data.synthetic.shapes import draw_sample
from rstyolo.geometry.boxes import align_to_angle
from rstyolo.geometry.roi import decode_deltas, roi_affines, roi_levels, roi_log_sides
from rstyolo.imagery.resize import resize
from rstyolo.inference.frames import Frame
from rstyolo.inference.pipeline import Pipeline
from rstyolo.inference.pyramid import Pyramid
from rstyolo.options.detect import DetectOptions
from rstyolo.structures.detections import Detections

_BEST_ANCHORS = 50  # of each image; far from any object a box means nothing


class Gap(NamedTuple):
    """Differences between two sets of boxes."""

    pixels: float = 0.0
    degrees: float = 0.0
    score: float = 0.0

    def __str__(self) -> str:
        return f"{self.pixels:.2g} px, {self.degrees:.2g}° and {self.score:.2g} in score"

    def within(self, tolerance: "Gap") -> bool:
        """NaN is within no tolerance."""
        return bool(np.less_equal(self, tolerance).all())


def widest(gaps: list[Gap]) -> Gap:
    """Return the largest difference of each kind."""
    return Gap(*np.max(gaps, 0))


def drawn_images(height: int, width: int, count: int = 2) -> np.ndarray:
    """Return (count, height, width, 3) pictures of shapes, to compare on where there is no data."""
    return np.stack([resize(draw_sample(np.random.default_rng(seed))[0], width, height) for seed in range(count)])


def _box_errors(boxes: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    errors = abs(align_to_angle(boxes, wanted[:, 4]) - wanted)
    return errors[:, :4].max(1), np.degrees(errors[:, 4])


def raw_gap(original: Backend, exported: Backend, images: np.ndarray, least_score: float = 0) -> Gap:
    """Compare all scores, and the boxes of the best anchors that score at least ``least_score``, in both stages."""
    wanted, got = original(images), exported(images)
    scores = wanted.scores.max(2)
    threshold = np.sort(scores)[:, -_BEST_ANCHORS:][:, :1].clip(least_score)
    best = scores >= np.minimum(threshold, scores.max(1, keepdims=True))
    pixels, degrees = _box_errors(got.boxes[best], wanted.boxes[best])
    gaps = [Gap(pixels.max(), degrees.max(), abs(got.scores - wanted.scores).max())]
    if original.refiner and exported.refiner:
        boxes = wanted.boxes[0, best[0]].astype(float)
        crops = Pyramid(images[0]).crops(roi_affines(boxes, np.ones((len(boxes), 2))), roi_levels(boxes))
        got_boxes = decode_deltas(boxes, exported.refiner(crops, roi_log_sides(boxes)).deltas)
        wanted_boxes = decode_deltas(boxes, original.refiner(crops, roi_log_sides(boxes)).deltas)
        pixels, degrees = _box_errors(got_boxes, wanted_boxes)
        gaps.append(Gap(pixels.max(), degrees.max()))
    return widest(gaps)


def _nearest_errors(got: Detections, wanted: Detections) -> np.ndarray:
    """Return a row of pixels, degrees and score for each wanted detection, against the nearest that was got."""
    if not len(got):
        return np.full((len(wanted), 3), math.inf)
    distances = abs(wanted.xywhr[:, None, :4] - got.xywhr[:, :4]).sum(2) + 1e3 * (wanted.cls[:, None] != got.cls)
    nearest = got[distances.argmin(1)]
    return np.column_stack((*_box_errors(nearest.xywhr, wanted.xywhr), abs(nearest.conf - wanted.conf)))


def final_gap(original: Backend, exported: Backend, images: np.ndarray, options: DetectOptions) -> Gap | None:
    """Compare a graph's own final detections with the pipeline's; None if neither finds anything.

    The figures are those that three quarters of the boxes keep to: rounding may tip a single box over a threshold.
    """
    errors = [np.zeros((0, 3))]
    for image in images:
        wanted = Pipeline(original, options, quiet=True).detect(Frame.of(image))
        got = Pipeline(exported, options, quiet=True).detect(Frame.of(image))
        errors += [_nearest_errors(got, wanted), _nearest_errors(wanted, got)]
    rows = np.concatenate(errors)
    return Gap(*np.quantile(rows, 0.75, axis=0, method="higher")) if len(rows) else None
