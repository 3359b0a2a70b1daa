"""Which detection continues which track.

Overlap alone loses an object that moves by its own length. So a pair costs the negative logarithm of how likely the
detection's place, sides, angle and class are for that track, and one assignment finds the cheapest pairs.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import lap
import numpy as np

from rstyolo.geometry.boxes import align_to_angle, envelopes, wrap
from rstyolo.geometry.iou import box_iou
from rstyolo.geometry.neighbours import measure_pairs, overlapping_pairs
from rstyolo.structures.detections import Detections
from rstyolo.tracking.settings import TrackerSettings
from rstyolo.tracking.track import Track

_MOST_COST = 8.0  # a dearer pair is less likely than a new object
_OTHER_CLASS_COST = 1.5
_WEAK_COST = 1.5
_UNCONFIRMED_COST = 1.0
_LOST_COST = 1.0  # times the logarithm of the frames missed
_SIDE_NOISE = 0.1  # of the logarithm of a side
_ANGLE_NOISE = 0.08  # radians
_TURN_RATE = 0.015  # radians a frame that may come unforeseen
_SWERVE = 1.2  # lengths by which a track may leave its path
_WEAK_IOU = 0.4  # that lets a weak detection match in any case
_WEAK_MISSES = 2  # a track that was lost for longer needs a strong detection
_VOTERS = 40  # tracks that are asked for a common shift


@dataclass(frozen=True)
class Forecast:
    """Where N tracks should be now. Positions are complex numbers x + iy."""

    centre: np.ndarray
    boxes: np.ndarray  # (N, 5)
    variance: np.ndarray  # of a detection's centre about `centre`
    noise: np.ndarray  # the part of that variance that is the detector's
    travel: np.ndarray  # from where it was last seen to `centre`
    fallback: np.ndarray  # where it should be if its latest detection was false
    fallback_variance: np.ndarray
    size: np.ndarray
    velocity: np.ndarray
    age: np.ndarray
    misses: np.ndarray
    cls: np.ndarray
    is_long: np.ndarray
    is_new: np.ndarray  # seen once, so its velocity is unknown
    is_young: np.ndarray  # seen at most twice, so its velocity may rest on a false detection
    is_moving: np.ndarray
    is_confirmed: np.ndarray

    @classmethod
    def of(cls, tracks: Sequence[Track]) -> Self:
        """Gather the tracks' states."""
        centre = np.array([track.expected_centre() for track in tracks], complex)
        shapes = [(track.shape.length, track.shape.width, track.shape.expected(track.age)) for track in tracks]
        fallbacks = [track.fallback or track for track in tracks]
        return cls(
            centre=centre,
            boxes=np.column_stack((centre.real, centre.imag, np.reshape(shapes, (-1, 3)))),
            variance=np.array([track.expected_variance() + track.noise_variance for track in tracks]),
            noise=np.array([track.noise_variance for track in tracks]),
            travel=centre - np.array([track.centre for track in tracks], complex),
            fallback=np.array([track.expected_centre() for track in fallbacks], complex),
            fallback_variance=np.array([track.expected_variance() + track.noise_variance for track in fallbacks]),
            size=np.array([track.size for track in tracks]),
            velocity=np.array([track.velocity for track in tracks], complex),
            age=np.array([track.age for track in tracks]),
            misses=np.array([track.misses for track in tracks], int),
            cls=np.array([track.cls for track in tracks], int),
            is_long=np.array([track.shape.is_long for track in tracks], bool),
            is_new=np.array([track.hits == 1 for track in tracks], bool),
            is_young=np.array([track.hits <= 2 for track in tracks], bool),
            is_moving=np.array([track.is_moving for track in tracks], bool),
            is_confirmed=np.array([track.id is not None for track in tracks], bool),
        )


def _centres(found: Detections) -> np.ndarray:
    return found.xywhr[:, 0] + 1j * found.xywhr[:, 1]


def common_shift(forecast: Forecast, found: Detections) -> complex:
    """Return the shift that brings most tracks onto detections, or 0 if most are on one as they are.

    It shows a jolt where the background is plain, and the first step of things on a belt.
    """
    voters = np.flatnonzero((forecast.misses == 0) & forecast.is_confirmed)
    if len(voters) < 3 or len(found) < 3:
        return 0j
    voters = voters[:: math.ceil(len(voters) / _VOTERS)]
    shifts = _centres(found) - forecast.centre[voters, None]  # (voters, detections)
    tolerance = 0.1 * forecast.size[voters, None] + 2
    in_place = (abs(shifts) < np.maximum(tolerance, 3 * np.sqrt(forecast.variance[voters, None]))).any(axis=1)
    if in_place.mean() > 0.5:
        return 0j
    shifts = np.take_along_axis(shifts, np.argsort(abs(shifts), axis=1)[:, :16], axis=1)
    candidates = shifts.ravel()
    agreeing = abs(shifts - candidates[:, None, None]) < tolerance  # (candidates, voters, nearest detections)
    votes = agreeing.any(axis=2).sum(axis=1)
    if votes.max() < max(3, 0.6 * len(voters)):
        return 0j
    shortest = np.where(votes >= 0.8 * votes.max(), abs(candidates), np.inf).argmin()  # rows of like objects fit many
    return complex(shifts[agreeing[shortest]].mean())


def _neighbours_velocity(forecast: Forecast) -> np.ndarray:
    """Return for each young track the velocity of the nearest moving track that goes along its axis; else 0."""
    velocity = np.zeros(len(forecast.centre), complex)
    new, moving = np.flatnonzero(forecast.is_young), np.flatnonzero(forecast.is_moving)
    if len(new) and len(moving):
        last_seen = forecast.centre[moving] - forecast.velocity[moving] * forecast.age[moving]
        direction = forecast.velocity[moving] / abs(forecast.velocity[moving])
        offset = (forecast.centre[new, None] - last_seen) / direction / forecast.size[new, None]
        turned = abs(wrap(forecast.boxes[new, 4, None] - forecast.boxes[moving, 4]))
        distance = abs(offset.real) + 10 * abs(offset.imag) + 20 * turned  # the same lane counts as near
        distance[new[:, None] == moving] = np.inf
        velocity[new] = forecast.velocity[moving[distance.argmin(axis=1)]]
    return velocity


def _density(offset: np.ndarray, along: np.ndarray, across: np.ndarray) -> np.ndarray:
    """Return the normal density at complex offsets, given the variances of their real and imaginary parts."""
    return np.exp(-(offset.real**2 / along + offset.imag**2 / across) / 2) / (math.tau * np.sqrt(along * across))


def _place_cost(
    forecast: Forecast, rows: np.ndarray, offset: np.ndarray, jump: np.ndarray, shift: complex
) -> np.ndarray:
    """Return the cost of detections at ``offset`` from where the tracks in ``rows`` are expected.

    An object may be on course, at rest, moving like its neighbour, or up to ``jump`` away, most likely along its axis.
    """
    variance, size, age = forecast.variance[rows], forecast.size[rows], forecast.age[rows]
    spread = variance + (jump[rows] / 3) ** 2
    on_course = _density(offset, variance, variance)
    anywhere = _density(offset, spread, spread)
    along_axis = _density(offset * np.exp(-1j * forecast.boxes[rows, 4]), spread, variance + spread / 100)
    along_axis = np.where(forecast.is_long[rows], along_axis, anywhere)
    step = _neighbours_velocity(forecast)[rows] * age
    neighbour_variance = variance + abs(step) ** 2 / 25
    with_neighbour = _density(offset + forecast.travel[rows] - step, neighbour_variance, neighbour_variance)
    at_rest = _density(offset + forecast.travel[rows], 2 * forecast.noise[rows], 2 * forecast.noise[rows])
    crowd = np.bincount(rows)[rows]  # among many objects, one that is near by chance is no sign of a jump
    along_axis, anywhere = along_axis / np.sqrt(crowd), anywhere / crowd**2
    if_new = 0.3 * on_course + 0.3 * with_neighbour + 0.3 * along_axis + 0.1 * anywhere
    if_known = np.where(forecast.is_moving[rows], on_course, 0.7 * at_rest + 0.3 * on_course)
    if_known += 0.02 * along_axis + 0.01 * anywhere
    if_known += 0.1 * np.where(forecast.is_young[rows], with_neighbour, 0)
    fallback_offset = offset + forecast.centre[rows] - forecast.fallback[rows]
    if_known += 0.3 * _density(fallback_offset, forecast.fallback_variance[rows], forecast.fallback_variance[rows])
    likelihood = np.where(forecast.is_new[rows], if_new, if_known)
    if shift:
        likelihood = 0.2 * likelihood + 0.8 * _density(offset - shift, variance, variance)
    return -np.log(likelihood * size**2 + 1e-12)


def _shape_cost(expected: np.ndarray, boxes: np.ndarray, is_long: np.ndarray, age: np.ndarray) -> np.ndarray:
    """Return the cost of (N, 5) boxes' sides and angles. It grows slowly: the frame's edge cuts boxes short."""
    aligned = align_to_angle(boxes, expected[:, 4])
    side_errors = np.log(aligned[:, 2:4].clip(1) / expected[:, 2:4].clip(1)) / _SIDE_NOISE
    angle_error = (aligned[:, 4] - expected[:, 4]) / (_ANGLE_NOISE + _TURN_RATE * age)
    return np.log1p(side_errors**2 / 2).sum(axis=1) + np.where(is_long, 1.0, 0.3) * np.log1p(angle_error**2 / 2)


def _assign(rows: np.ndarray, columns: np.ndarray, cost: np.ndarray) -> np.ndarray:
    """Return the indices of the pairs that together cost least. Only contested pairs go to the solver."""
    is_alone = (np.bincount(rows)[rows] == 1) & (np.bincount(columns)[columns] == 1)
    contested = np.flatnonzero(~is_alone)
    if not len(contested):
        return np.arange(len(rows))
    row = np.unique(rows[contested], return_inverse=True)[1]
    column = np.unique(columns[contested], return_inverse=True)[1]
    gain = np.zeros((max(row.max(), column.max()) + 1,) * 2)
    gain[row, column] = _MOST_COST - cost[contested]
    chosen_column = lap.lapjv(gain.max() - gain)[1]
    return np.concatenate((np.flatnonzero(is_alone), contested[chosen_column[row] == column]))


@dataclass(frozen=True)
class Association:
    """Pairs of a track and a detection."""

    tracks: np.ndarray
    detections: np.ndarray
    overlaps: np.ndarray  # whether the detection overlaps the track's expected box


def associate(forecast: Forecast, found: Detections, settings: TrackerSettings, shift: complex = 0j) -> Association:
    """Pair tracks with detections. ``shift`` is a step that most tracks seem to have made together."""
    new_jump = settings.max_jump * np.sqrt(forecast.age).clip(1, 2)
    bounce = np.where(forecast.misses == 0, 2 * abs(forecast.travel), 0)
    jump = np.where(forecast.is_new, new_jump * forecast.size, _SWERVE * forecast.size + bounce)
    reach = np.maximum(jump + 3 * np.sqrt(forecast.variance), forecast.size) + abs(shift)
    reach += abs(forecast.fallback - forecast.centre)
    areas = forecast.boxes[:, [0, 1, 0, 1]] + reach[:, None] * (-1, -1, 1, 1)
    rows, columns = overlapping_pairs(areas, envelopes(found.xywhr))

    conf, misses = found.conf[columns], forecast.misses[rows]
    is_weak = conf < settings.track_high_thresh
    cost = _place_cost(forecast, rows, _centres(found)[columns] - forecast.centre[rows], jump, shift)
    cost += _shape_cost(forecast.boxes[rows], found.xywhr[columns], forecast.is_long[rows], forecast.age[rows])
    cost += _OTHER_CLASS_COST * (found.cls[columns] != forecast.cls[rows]) + _WEAK_COST * is_weak
    cost += _UNCONFIRMED_COST * ~forecast.is_confirmed[rows] + _LOST_COST * np.log1p(misses)

    iou = measure_pairs(box_iou, forecast.boxes, found.xywhr, rows, columns)
    strong_iou = iou * conf if settings.fuse_score else iou  # as in ByteTrack, a weak detection counts by IoU alone
    overlaps = np.where(is_weak, iou > _WEAK_IOU, strong_iou > 1 - settings.match_thresh)
    cost = np.where(overlaps, np.minimum(cost, _MOST_COST - iou), cost)
    allowed = (cost < _MOST_COST) & (overlaps | (settings.max_jump > 0))
    allowed &= ~is_weak | (forecast.is_confirmed[rows] & (misses <= _WEAK_MISSES))
    pairs = np.flatnonzero(allowed)
    pairs = pairs[_assign(rows[pairs], columns[pairs], cost[pairs])]
    return Association(rows[pairs], columns[pairs], overlaps[pairs])
