"""Which way one tracked object lies and faces, from frame to frame."""

import cmath
import math

from rstyolo.geometry.boxes import QUARTER_TURN

_LEAST_ANGLE_GAIN = 0.4  # for a step of one frame, once a track is a few frames old
_LEAST_RATE_GAIN = 0.1
_MOST_RATE_GAIN = 0.7
_SIDE_GAIN = 0.2
_LONGEST_TURN = 10  # frames; a lost object is not taken to spin on for ever
_CLEARLY_LONG = 1.5  # length over width
_LEAST_TRAVEL = 0.5  # lengths; less may be the jitter of a parked object
_VOTE_MEMORY = 0.95


class AngleFilter:
    """Follows one axis of the object without a jump, whichever of its four directions a detection names.

    Angles are in radians. Steps are in frames, and directions are complex numbers x + iy.
    """

    def __init__(self, length: float, width: float, angle: float) -> None:
        self.length, self.width = length, width  # along the axis and across it
        self.angle = angle
        self.rate = 0.0  # radians a frame
        self._updates = 1
        self._travel = 0j  # in the object's own frame, as are the votes
        self._votes = 0j
        self._vote_weight = 0.0

    @property
    def is_long(self) -> bool:
        """Whether the axis is plainly the object's long side."""
        return self.length > _CLEARLY_LONG * self.width

    def transform(self, factor: complex) -> None:
        """Turn and scale with the picture."""
        self.angle += cmath.phase(factor)
        self.length *= abs(factor)
        self.width *= abs(factor)
        self._travel *= abs(factor)

    def expected(self, frames: float) -> float:
        """Return the angle after so many frames."""
        return self.angle + self.rate * min(frames, _LONGEST_TURN)

    def update(self, w: float, h: float, theta: float, moved: complex, frames: float) -> None:
        """Take in a detection's sides and angle, ``frames`` after the last, and how far the object ``moved`` since."""
        expected = self.expected(frames)
        quarter_turns = round((expected - theta) / QUARTER_TURN)
        surprise = theta + quarter_turns * QUARTER_TURN - expected
        length, width = (h, w) if quarter_turns % 2 else (w, h)

        self._updates = count = self._updates + 1
        steady_gain = (4 * count - 2) / (count * count + count)  # these two fit a steady turn exactly
        steady_rate_gain = 6 / (count * count + count)
        gain = max(steady_gain, 1 - (1 - _LEAST_ANGLE_GAIN) ** frames)
        rate_gain = max(steady_rate_gain, min(_LEAST_RATE_GAIN * frames, _MOST_RATE_GAIN))
        mixed_tensor = 1 - gain + cmath.rect(gain, 2 * surprise)
        self.angle = expected + cmath.phase(mixed_tensor) / 2
        self.rate += rate_gain * surprise / frames
        side_gain = max(1 / count, 1 - (1 - _SIDE_GAIN) ** min(frames, 3))
        self.length += side_gain * (length - self.length)
        self.width += side_gain * (width - self.width)
        self._travel += moved * cmath.rect(1, -self.angle)
        if self.width > _CLEARLY_LONG * self.length:  # the track began on a fragment at the frame's edge
            self._follow_other_axis()

    def _follow_other_axis(self) -> None:
        self.angle += QUARTER_TURN
        self.length, self.width = self.width, self.length
        self._votes *= -1j
        self._travel *= -1j

    def add_vote(self, heading: float, confidence: float) -> None:
        """Count one detection's heading, which is right with the chance ``confidence``. NaN is no vote."""
        if math.isnan(heading):
            return
        lead = 1.0 if math.isnan(confidence) else max(2 * confidence - 1, 0.01)
        self._votes = _VOTE_MEMORY * self._votes + cmath.rect(lead, heading - self.angle)
        self._vote_weight = _VOTE_MEMORY * self._vote_weight + 1

    def heading(self) -> float:
        """Return the front, in [0, 2π), by the votes or else by the way it has travelled; NaN if it has not."""
        forward = self._votes
        if not forward:
            forward = complex(self._travel.real) if self.is_long else self._travel
            if abs(forward) < _LEAST_TRAVEL * max(self.length, self.width):
                return math.nan
        return (self.angle + QUARTER_TURN * round(cmath.phase(forward) / QUARTER_TURN)) % math.tau

    def heading_conf(self) -> float:
        """Return the mean chance that the recent votes give to ``heading``; NaN without votes."""
        return (1 + abs(self._votes) / self._vote_weight) / 2 if self._vote_weight else math.nan
