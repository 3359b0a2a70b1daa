"""What the second stage does to boxes. It is written once, for the pipeline's NumPy and for the ``nms=True`` graph."""

from collections.abc import Callable
from typing import NamedTuple

from rstyolo.geometry.arrays import Array, constant, interpolate, namespace, repeat_rows
from rstyolo.geometry.boxes import QUARTER_TURN, align_to_angle, canonical, snap_heading
from rstyolo.geometry.iou import box_iou
from rstyolo.geometry.roi import (
    decode_deltas,
    flip_deltas,
    roi_affines,
    roi_levels,
    roi_log_sides,
    turn_unit,
)
from rstyolo.inference.postprocess import VOTING_SHARE
from rstyolo.structures.metadata import RefinerSettings
from rstyolo.structures.refiner_output import RefinerNetwork

FLIPS = ((1.0, 1.0), (1.0, -1.0), (-1.0, -1.0), (-1.0, 1.0))
"""Signs along and across a box. A mirror cancels the network's bias in the turn, so the first mirror comes second."""

LEAST_SCORE = 0.03
"""Weaker detections are many, and hardly ever objects, so they stay as the detector gave them."""

_LEAST_OVERLAP = 0.25  # a box that moves farther than this from the detector's has left its object
_SIDE_MARGIN = 0.01  # pixels, so that rounding cannot swap the sides
_OVERRULING = 3.0  # another class wins when its quality is this many times that of the detector's class

Cropper = Callable[[Array, Array], Array]
"""From (N, 2, 3) maps and (N,) pyramid levels to crops."""


class Proposals(NamedTuple):
    """N detections, as arrays that the second stage may change."""

    boxes: Array  # (N, 5) canonical
    scores: Array
    classes: Array
    theta_error: Array
    heading: Array  # any number, where there is none
    heading_conf: Array


class Reading(NamedTuple):
    """What the second stage makes of N boxes."""

    boxes: Array  # (N, 5) canonical
    quality: Array  # (N, classes) expected IoU with an object of each class
    front_logits: Array  # (N, 4) for the directions ``front_origin`` + 0°, 90°, 180° and 270°
    front_origin: Array  # (N,)
    error: Array  # (N,) its own estimate of the angle error, in radians


def read_boxes(boxes: Array, crop: Cropper, network: RefinerNetwork, views: tuple[int, ...]) -> Reading:
    """Correct (N, 5) boxes in several passes. Each pass reads the boxes of the one before, in so many flips."""
    xp = namespace(boxes)
    for count in views:
        seen = boxes
        repeated = repeat_rows(seen, count)
        flips = (xp.ones_like(seen[:, None, :2]) * constant(FLIPS[:count], boxes)).reshape(-1, 2)
        output = network(crop(roi_affines(repeated, flips), roi_levels(repeated)), roi_log_sides(repeated))
        deltas = flip_deltas(output.deltas, flips).reshape(-1, count, 5).mean(1)
        boxes = canonical(decode_deltas(seen, deltas))

    # A mirror may change an object's class or front, so only the crop itself and its half turn say those.
    quality = (1 / (1 + xp.exp(-output.quality_logits.clip(-20, 20)))).reshape(
        -1, count, output.quality_logits.shape[1]
    )
    fronts = output.front_logits.reshape(-1, count, 4)
    front_logits = fronts[:, 0]
    if count > 2:
        front_logits = (front_logits + xp.concatenate((fronts[:, 2, 2:], fronts[:, 2, :2]), 1)) / 2
    error = xp.exp(output.log_error.reshape(-1, count).mean(1).clip(-10, 3)) * turn_unit(seen)
    return Reading(boxes, quality[:, ::2].mean(1), front_logits, seen[:, 4], error)


def _of_class(values: Array, classes: Array) -> Array:
    """Pick one column of each row."""
    return (values * (constant(range(values.shape[1]), values) == classes[:, None])).sum(1)


def _reclassified(classes: Array, quality: Array) -> Array:
    xp = namespace(quality)
    best = quality.argmax(1)
    return xp.where(_of_class(quality, best) > _OVERRULING * _of_class(quality, classes) + 0.3, best, classes)


def _front(proposals: Proposals, reading: Reading, boxes: Array) -> tuple[Array, Array]:
    """Return the heading and the chance that it is right. The detector's own front tips an even choice."""
    xp = namespace(boxes)
    directions = reading.front_origin[:, None] + constant([n * QUARTER_TURN for n in range(4)], boxes)
    logits = reading.front_logits + 0.5 * xp.cos(directions - proposals.heading[:, None])
    best = logits.argmax(1)
    chance = 1 / xp.exp(logits - _of_class(logits, best)[:, None]).sum(1)
    return snap_heading(boxes, _of_class(directions, best)), chance


def _with_long_side_kept(boxes: Array) -> Array:
    """Make a square of each box whose w has become its shorter side, so that its θ does not jump by 90°."""
    xp = namespace(boxes)
    shortfall = (boxes[:, 3:4] - boxes[:, 2:3] + _SIDE_MARGIN).clip(0, None) / 2
    return xp.concatenate((boxes[:, :2], boxes[:, 2:3] + shortfall, boxes[:, 3:4] - shortfall, boxes[:, 4:]), 1)


def is_unrefined(proposals: Proposals, settings: RefinerSettings) -> Array:
    """Tell which boxes are of a class that keeps the detector's boxes. The NMS after the second stage spares those."""
    return constant(settings.box_weights, proposals.boxes)[proposals.classes] == 0


def apply_reading(proposals: Proposals, reading: Reading, settings: RefinerSettings) -> Proposals:
    """Take over as much of the second stage's reading as validation allowed for each class."""
    xp = namespace(proposals.boxes)
    before = proposals.boxes
    classes = _reclassified(proposals.classes, reading.quality) if settings.reclassify else proposals.classes

    def for_class(values: tuple[float, ...]) -> Array:
        return constant(values, before)[classes]

    stayed = box_iou(reading.boxes, before) > _LEAST_OVERLAP
    change = (align_to_angle(reading.boxes, before[:, 4]) - before) * stayed[:, None]
    box_weight, angle_weight = for_class(settings.box_weights), for_class(settings.angle_weights)
    change = xp.concatenate((change[:, :4] * box_weight[:, None], change[:, 4:] * angle_weight[:, None]), 1)
    boxes = before + change
    keeps_long_side = (angle_weight < 1) & (box_weight > 0)
    boxes = canonical(xp.where(keeps_long_side[:, None], _with_long_side_kept(boxes), boxes))

    power = for_class(settings.score_weights)
    scores = proposals.scores ** (1 - power) * _of_class(reading.quality, classes) ** power
    scores = xp.minimum(scores, proposals.scores / VOTING_SHARE)  # so that no box depends on the threshold

    theta_error = proposals.theta_error
    if settings.calibration:
        theta_error = xp.where(
            stayed & (angle_weight > 0), interpolate(reading.error, settings.calibration), theta_error
        )
    heading, chance = _front(proposals, reading, boxes)
    return Proposals(boxes, scores, classes, theta_error, heading, chance * for_class(settings.front_scales))
