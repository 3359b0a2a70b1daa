"""How far an exported graph's boxes are from the torch model's."""

import math
from typing import NamedTuple

import numpy as np

from rstyolo.backends.base import Backend
from rstyolo.data.synthetic.shapes import draw_sample
from rstyolo.geometry.boxes import align_to_angle
from rstyolo.imagery.resize import resize
from rstyolo.inference.frames import Frame
from rstyolo.inference.pipeline import Pipeline
from rstyolo.options.detect import DetectOptions

_BEST_ANCHORS = 50  # of each image; far from any object a box means nothing


class Gap(NamedTuple):
    """The largest differences."""

    pixels: float = 0.0
    degrees: float = 0.0
    score: float = 0.0

    def __str__(self) -> str:
        return f"{self.pixels:.2g} px, {self.degrees:.2g}° and {self.score:.2g} in score"


def drawn_images(height: int, width: int, count: int = 2) -> np.ndarray:
    """Return (count, height, width, 3) pictures of shapes, to compare on where there is no data."""
    return np.stack([resize(draw_sample(np.random.default_rng(seed))[0], width, height) for seed in range(count)])


def _gap(boxes: np.ndarray, wanted: np.ndarray, scores: np.ndarray) -> Gap:
    errors = abs(align_to_angle(boxes, wanted[:, 4]) - wanted)
    return Gap(errors[:, :4].max(initial=0), math.degrees(errors[:, 4].max(initial=0)), abs(scores).max(initial=0))


def raw_gap(original: Backend, exported: Backend, images: np.ndarray, least_score: float = 0) -> Gap:
    """Compare all scores, and the boxes of the best anchors that score at least ``least_score``."""
    wanted, found = original(images)[0].transpose(0, 2, 1), exported(images)[0].transpose(0, 2, 1)
    scores = wanted[..., 4:-1].max(2)
    best = scores >= np.sort(scores)[:, -_BEST_ANCHORS:][:, :1].clip(least_score)
    box = [0, 1, 2, 3, -1]
    return _gap(found[best][:, box], wanted[best][:, box], found[..., 4:-1] - wanted[..., 4:-1])


def final_gap(original: Backend, exported: Backend, images: np.ndarray, conf: float, iou: float) -> Gap:
    """Compare a graph's own final detections with those that the pipeline makes of the torch model's output."""
    keys = DetectOptions(conf=conf, iou=iou, imgsz=images.shape[1:3], tile=False)
    gaps = [Gap()]
    for image in images:
        wanted = Pipeline(original, keys).detect(Frame.of(image))
        found = exported(image[None])[0][0].T
        if len(found) != len(wanted):
            return Gap(math.inf, math.inf, math.inf)
        if len(found):
            found = found[[abs(found[:, :2] - box[:2]).sum(1).argmin() for box in wanted.xywhr]]
            gaps.append(_gap(found[:, [0, 1, 2, 3, -1]], wanted.xywhr, found[:, 4:-1].max(1) - wanted.conf))
    return Gap(*np.max(gaps, 0))
