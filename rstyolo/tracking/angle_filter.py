"""Which way one tracked object lies and faces, from frame to frame."""

import cmath
import math

from rstyolo.geometry.boxes import QUARTER_TURN

_LEAST_GAINS = 0.4, 0.1  # of the angle and its rate, once a track is a few frames old
_SIDE_GAIN = 0.2
_CLEARLY_LONG = 1.5
_LEAST_TRAVEL = 0.5  # lengths; less may be the jitter of a parked object


class AngleFilter:
    """Follows one axis of the object without a jump, whichever of its four directions a detection names."""

    def __init__(self, box: list[float]) -> None:
        self.centre, self.sides, self.angle = complex(box[0], box[1]), (box[2], box[3]), box[4]
        self.rate, self._seen = 0.0, 1
        self._fronts = self._travel = 0j  # sums, in the object's own frame

    def aligned(self, box: list[float], frames: int = 1) -> list[float]:
        """Describe a box by the direction that is nearest to where the axis is expected after so many frames."""
        turns = round((self.expected(frames) - box[4]) / QUARTER_TURN)
        return [*box[:2], *(box[2:4][::-1] if turns % 2 else box[2:4]), box[4] + turns * QUARTER_TURN]

    def expected(self, frames: int) -> float:
        """Return the angle after so many frames. A lost object is not taken to spin on for ever."""
        return self.angle + self.rate * min(frames, 10)

    def update(self, box: list[float], frames: int) -> None:
        """Take in an ``aligned`` box. The angle is mixed as a tensor, with gains that fit a steady turn exactly."""
        self._seen = n = self._seen + 1
        gain, rate_gain = max((4 * n - 2) / (n * n + n), _LEAST_GAINS[0]), max(6 / (n * n + n), _LEAST_GAINS[1])
        expected = self.expected(frames)
        surprise = box[4] - expected
        self.angle = expected + cmath.phase(1 - gain + cmath.rect(gain, 2 * surprise)) / 2
        self.rate += rate_gain * surprise / frames
        w, h = (old + _SIDE_GAIN * (new - old) for old, new in zip(self.sides, box[2:4], strict=True))
        centre = complex(box[0], box[1])
        self._travel += (centre - self.centre) * cmath.rect(1, -self.angle)
        self.centre, self.sides = centre, (w, h)
        if h > _CLEARLY_LONG * w:  # the track began on a stub at the frame's edge, and has followed the short axis
            self.angle, self.sides = self.angle + QUARTER_TURN, (h, w)
            self._fronts, self._travel = self._fronts * -1j, self._travel * -1j

    def add_front(self, heading: float) -> None:
        """Count one detection's vote on which end is the front; NaN has none."""
        if not math.isnan(heading):
            self._fronts = 0.95 * self._fronts + cmath.rect(1, heading - self.angle)

    def heading(self) -> float:
        """Return the front by the votes so far or, without any, by the way it has travelled; NaN if it has not."""
        forward = self._fronts
        if not forward:
            forward = complex(self._travel.real) if self.sides[0] > _CLEARLY_LONG * self.sides[1] else self._travel
            if abs(forward) < _LEAST_TRAVEL * max(self.sides):
                return math.nan
        return (self.angle + QUARTER_TURN * round(cmath.phase(forward) / QUARTER_TURN)) % math.tau
