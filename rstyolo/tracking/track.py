"""One tracked object: a Kalman filter on its centre, and a filter on its angle.

Positions are complex numbers x + iy, in the pixels of the latest frame. The camera's motion is taken out, so a parked
object has no velocity. Time is in frames.
"""

import cmath
import copy
import math
from dataclasses import dataclass
from typing import NamedTuple, Self

from rstyolo.tracking.angle_filter import AngleFilter

_BOX_NOISE = 0.03  # lengths
_LEAST_NOISE = 0.7  # pixels
_ACCELERATION = 0.002  # lengths a frame, by which the velocity wanders in one frame
_SPEED_CHANGE = 0.06  # the same, as a share of the speed
_SURPRISE = 3.0  # standard deviations, from which a detection shows that the motion has changed


class Box(NamedTuple):
    """One detection's box, in pixels and radians."""

    cx: float
    cy: float
    w: float
    h: float
    theta: float


@dataclass(eq=False)
class Track:
    """The state is that of the frame in which the object was last seen."""

    centre: complex
    shape: AngleFilter
    cls: int
    velocity: complex = 0j
    centre_variance: float = 0.0  # of x and of y alike
    covariance: float = 0.0
    velocity_variance: float = 0.0
    age: float = 0.0  # frames since it was last seen
    misses: int = 0  # processed frames since then
    hits: int = 1
    id: int | None = None  # given once the track is confirmed
    fallback: "Track | None" = None  # the track without its latest detection, if that one was a surprise

    @classmethod
    def start(cls, box: Box, class_index: int) -> Self:
        """Return a track whose velocity is still unknown."""
        track = cls(complex(box.cx, box.cy), AngleFilter(box.w, box.h, box.theta), class_index)
        track.centre_variance = track.noise_variance
        return track

    @property
    def size(self) -> float:
        """The longer side, in pixels."""
        return max(self.shape.length, self.shape.width, 1.0)

    @property
    def noise_variance(self) -> float:
        """Of a detection's centre."""
        return (_BOX_NOISE * self.size) ** 2 + _LEAST_NOISE**2

    @property
    def is_moving(self) -> bool:
        """Whether the velocity is known, and is more than its own error."""
        return self.hits > 1 and abs(self.velocity) ** 2 > 9 * self.velocity_variance

    def transform(self, centre: complex, factor: complex) -> None:
        """Move with the picture: to a new centre, turned and scaled by ``factor``."""
        if self.fallback:
            self.fallback.transform(centre + (self.fallback.centre - self.centre) * factor, factor)
        self.centre = centre
        self.velocity *= factor
        self.shape.transform(factor)

    def advance(self, frames: float) -> None:
        """Let time pass."""
        self.age += frames
        if self.fallback:
            self.fallback.age += frames

    def _turn(self) -> float:
        """Return by how much the velocity has turned since it was last seen: a vehicle goes where it points."""
        off_axis = math.sin(cmath.phase(self.velocity) - self.shape.angle)
        if not self.shape.is_long or self.hits < 4 or abs(off_axis) > 0.3:
            return 0.0
        return self.shape.expected(self.age) - self.shape.angle

    def _wander(self) -> float:
        return ((_ACCELERATION * self.size) ** 2 + (_SPEED_CHANGE * abs(self.velocity)) ** 2) * self.age

    def expected_centre(self) -> complex:
        """Return where it should be now."""
        return self.centre + self.velocity * self.age * cmath.rect(1, self._turn() / 2)

    def expected_variance(self) -> float:
        """Return the variance of ``expected_centre``."""
        drift = 2 * self.covariance * self.age + (self.velocity_variance + self._wander() / 3) * self.age**2
        return self.centre_variance + drift

    def update(self, box: Box) -> None:
        """Take in the detection that continues the track. If the one before now looks false, it is forgotten."""
        if self.fallback and self.fallback._surprise(box) < min(_SURPRISE, self._surprise(box) + 1):
            vars(self).update(vars(self.fallback), id=self.id)
        self.fallback = None
        if self._surprise(box) > _SURPRISE:
            self.fallback = copy.deepcopy(self)
        self._correct(box)

    def _surprise(self, box: Box) -> float:
        """Return how far a detection is from where it is expected, in standard deviations."""
        distance = abs(complex(box.cx, box.cy) - self.expected_centre())
        return distance / math.sqrt(self.expected_variance() + self.noise_variance)

    def _correct(self, box: Box) -> None:
        age, before = self.age, self.centre
        expected = self.expected_centre()
        error = complex(box.cx, box.cy) - expected
        variance = self.expected_variance()
        covariance = self.covariance + (self.velocity_variance + self._wander() / 2) * age
        velocity_variance = self.velocity_variance + self._wander()
        if self.hits == 1:
            unexplained = 100 * (variance + self.noise_variance)  # nothing was known of the velocity
        else:
            unexplained = max(abs(error) ** 2 / _SURPRISE**2 - variance - self.noise_variance, 0.0) * _SURPRISE**2
        variance += unexplained
        covariance += unexplained / age
        velocity_variance += unexplained / age**2

        total = variance + self.noise_variance
        self.velocity = self.velocity * cmath.rect(1, self._turn()) + error * covariance / total
        self.centre = expected + error * variance / total
        self.centre_variance = variance * self.noise_variance / total
        self.covariance = covariance * self.noise_variance / total
        self.velocity_variance = velocity_variance - covariance**2 / total
        self.shape.update(box.w, box.h, box.theta, self.centre - before, age)
        self.age, self.misses, self.hits = 0.0, 0, self.hits + 1
