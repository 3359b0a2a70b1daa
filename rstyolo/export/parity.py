"""How far an export's boxes are from the torch model's."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rstyolo.backends.base import Backend
from rstyolo.data.synthetic.shapes import draw_sample
from rstyolo.geometry.boxes import align_to_angle
from rstyolo.geometry.roi import decode_deltas, roi_affines, roi_levels, roi_log_sides
from rstyolo.geometry.world import World
from rstyolo.imagery.resize import resize
from rstyolo.inference.pyramid import Pyramid, cut_crops
from rstyolo.structures.detections import Detections
from rstyolo.structures.refiner_output import RefinerNetwork

_BEST_ANCHORS = 50  # of each image; far from any object a box means nothing
_AGREEING_SHARE = 0.75  # of final detections: rounding may tip a single box over a threshold of NMS
_NEAR_THRESHOLD = 0.02  # a box that scores this little more than conf may rightly be lost


class Gap(NamedTuple):
    """Differences between two sets of boxes."""

    pixels: float = 0.0
    degrees: float = 0.0
    score: float = 0.0  # and in the other outputs of about that range

    def __str__(self) -> str:
        return f"{self.pixels:.2g} px, {self.degrees:.2g}° and {self.score:.2g} in score"

    def within(self, tolerance: "Gap") -> bool:
        """NaN is within no tolerance."""
        return bool(np.less_equal(self, tolerance).all())


_UNRELATED = Gap(math.inf, math.inf, math.inf)


def widest(gaps: list[Gap]) -> Gap:
    """Return the largest difference of each kind."""
    return Gap(*np.max(gaps, 0))


def drawn_images(height: int, width: int, count: int = 2) -> np.ndarray:
    """Return (count, height, width, 3) pictures of shapes, to compare on where there is no data."""
    return np.stack([resize(draw_sample(np.random.default_rng(seed))[0], width, height) for seed in range(count)])


def _box_gaps(boxes: np.ndarray, wanted: np.ndarray) -> list[Gap]:
    """Compare (N, 5) boxes pair by pair."""
    errors = abs(align_to_angle(boxes, wanted[:, 4]) - wanted)
    return [Gap(pixels=row[:4].max(), degrees=math.degrees(row[4])) for row in errors]


def _refiner_gap(original: RefinerNetwork, exported: RefinerNetwork, image: np.ndarray, boxes: np.ndarray) -> Gap:
    """Compare two second stages on the same crops."""
    unflipped = np.ones((len(boxes), 2))
    crops = cut_crops([Pyramid(image)], roi_affines(boxes, unflipped), roi_levels(boxes))
    wanted, got = original(crops, roi_log_sides(boxes)), exported(crops, roi_log_sides(boxes))
    return widest(_box_gaps(decode_deltas(boxes, got.deltas), decode_deltas(boxes, wanted.deltas)))


def _best_anchors(scores: np.ndarray, least_score: float) -> np.ndarray:
    """Pick among the (A,) scores of an image the best few that reach ``least_score``, and always the very best."""
    best = np.argsort(-scores)[:_BEST_ANCHORS]
    return best[scores[best] >= min(least_score, scores[best[0]])]


def raw_gap(original: Backend, exported: Backend, images: np.ndarray, least_score: float = 0) -> Gap:
    """Compare all scores, and the boxes of the best anchors that score at least ``least_score``, in both stages."""
    wanted, got = original(images), exported(images)
    if any(np.shape(ours) != np.shape(theirs) for ours, theirs in zip(wanted, got, strict=True)):  # type: ignore[arg-type]
        return _UNRELATED
    gaps = [Gap(score=abs(got.scores - wanted.scores).max())]
    for index, image in enumerate(images):
        anchors = _best_anchors(wanted.scores[index].max(1), least_score)
        boxes = wanted.boxes[index, anchors].astype(float)
        gaps += _box_gaps(got.boxes[index, anchors], boxes)
        gaps.append(Gap(score=abs(got.strength - wanted.strength)[index, anchors].max()))
        if wanted.front is not None:
            gaps.append(Gap(score=abs(got.front - wanted.front)[index, anchors].max()))
        if original.refiner:
            assert exported.refiner
            gaps.append(_refiner_gap(original.refiner, exported.refiner, image, boxes))
    return widest(gaps)


def _world_boxes(world: World, pixels_per_unit: np.ndarray) -> np.ndarray:
    lengths = np.column_stack((world.x, world.y, world.length, world.width))
    return np.column_stack((lengths * pixels_per_unit[:, None], world.theta))


def _detection_gap(got: Detections, wanted: Detections) -> Gap:
    """Compare one wanted detection with the nearest of its class that was got."""
    rivals = got[got.cls == wanted.cls[0]]
    if not len(rivals):
        return _UNRELATED
    nearest = rivals[abs(rivals.xywhr - wanted.xywhr)[:, :4].sum(1).argmin()]
    gaps = [Gap(score=abs(nearest.conf - wanted.conf)[0]), *_box_gaps(nearest.xywhr, wanted.xywhr)]
    if wanted.world and nearest.world:
        scale = wanted.xywhr[:, 2] / wanted.world.length
        gaps += _box_gaps(_world_boxes(nearest.world, scale), _world_boxes(wanted.world, scale))
    return widest(gaps)


def final_gap(wanted: Sequence[Detections], got: Sequence[Detections], conf: float) -> Gap | None:
    """Return the gap that most detections of some images keep to; None if none scores clearly more than ``conf``."""
    gaps = []
    for ours, theirs in [*zip(wanted, got, strict=True), *zip(got, wanted, strict=True)]:
        gaps += [_detection_gap(theirs, ours[index]) for index in np.flatnonzero(ours.conf > conf + _NEAR_THRESHOLD)]
    return Gap(*np.quantile(gaps, _AGREEING_SHARE, axis=0, method="higher")) if gaps else None
