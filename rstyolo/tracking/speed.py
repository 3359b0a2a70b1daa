"""The speeds of tracks, from their recent positions."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

SPEED_SECONDS = 1.0  # the positions of this last stretch of time give a speed
_LEAST_FRAMES = 3  # where frames are further apart than that
_CUT_WEIGHT = 1e-5  # a box that the frame's edge cuts moves at half the object's speed
_SIGNIFICANT = 3.0  # standard errors, from which a change of speed is believed


@dataclass(frozen=True)
class _Sighting:
    time: float
    ids: np.ndarray  # sorted
    points: np.ndarray  # complex x + iy
    weights: np.ndarray


def _weighted_mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return (values * weights).sum(axis=0) / weights.sum(axis=0)


def _fit_speeds(times: np.ndarray, points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the (N,) speeds at time 0 of (T, N) complex points at (T, 1) times; NaN with one point.

    A straight line gives a steady speed. A parabola corrects it for a bend, and for a clear change of speed.
    """
    middle = _weighted_mean(times, weights)
    linear = times - middle
    spread = _weighted_mean(linear**2, weights)
    points = points - _weighted_mean(points, weights)
    velocity = _weighted_mean(linear * points, weights) / spread

    skew = _weighted_mean(linear**3, weights) / spread
    square = linear**2 - skew * linear - spread  # at right angles to the constant and the line
    square_spread = _weighted_mean(square**2, weights)
    curve = _weighted_mean(square * points, weights) / square_spread
    count = weights.sum(axis=0)
    noise = _weighted_mean(abs(points - velocity * linear - curve * square) ** 2, weights) / (2 * (count - 3))
    speed = abs(velocity)
    acceleration = 2 * curve * velocity.conjugate() / speed  # real along the path, imaginary across it
    least_square = _SIGNIFICANT**2 * 4 * noise / square_spread
    gained = acceleration.real * (1 - least_square / acceleration.real**2).clip(0) * (-middle - skew / 2)
    bend = (acceleration.imag**2 * 12 * spread / speed**2).clip(0, 2)  # the square of the angle turned in the window
    bend = np.where(count > 2.5, np.nan_to_num(bend), 0)
    gained = np.where(count > 5.5, np.nan_to_num(gained), 0)  # fewer points do not show their own noise
    return (speed * (1 + bend / 40) + gained).clip(0)


class Speedometer:
    """Remembers where the tracks of one video were."""

    def __init__(self) -> None:
        self._history: deque[_Sighting] = deque()

    def transform(self, mapping: Callable[[np.ndarray], np.ndarray]) -> None:
        """Carry the remembered complex points into the next frame's pixels."""
        self._history = deque(replace(seen, points=mapping(seen.points)) for seen in self._history)

    def update(self, time: float, ids: np.ndarray, points: np.ndarray, is_cut: np.ndarray) -> np.ndarray:
        """Return the (N,) speeds, in the unit of the complex ``points`` a second; NaN for a track's first frame."""
        if self._history and time <= self._history[-1].time:
            self._history.clear()
        order = np.argsort(ids)
        self._history.append(_Sighting(time, ids[order], points[order], np.where(is_cut, _CUT_WEIGHT, 1.0)[order]))
        while len(self._history) > _LEAST_FRAMES and self._history[0].time < time - SPEED_SECONDS - 1e-6:
            self._history.popleft()
        paths = np.zeros((len(self._history), len(ids)), complex)
        weights = np.zeros(paths.shape)
        for row, seen in enumerate(self._history):
            if len(seen.ids):
                index = np.searchsorted(seen.ids, ids).clip(0, len(seen.ids) - 1)
                was_seen = (seen.ids[index] == ids) & np.isfinite(seen.points[index])
                paths[row] = np.where(was_seen, seen.points[index] - points, 0)
                weights[row] = np.where(was_seen, seen.weights[index], 0)
        times = np.array([[seen.time - time] for seen in self._history])
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            return _fit_speeds(times, paths, weights)
