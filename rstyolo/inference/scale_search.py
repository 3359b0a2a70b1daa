"""Finding from an image's content at what scale a model should see it.

A large image is either more ground, or the same view in finer pixels. So a few windows are tried at each of a ladder
of scales, an octave apart. Near the right scale, the model is sure of most that it finds. At coarser ones it finds
little, and at finer ones it finds many things of which it is unsure.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from rstyolo.geometry.tiles import Window
from rstyolo.structures.detections import Detections

_SURE_POWER = 4  # scores are raised to it, so that many doubtful boxes count less than one sure box
_CLEAR = 0.25  # a clarity that wrong scales seldom reach
_PROOF, _STRICT_PROOF = 2.5, 6  # a level below that needs this many times the clarity of the default
_DEFAULT_FAVOUR = 1.5  # another scale must be this much clearer than the default one
_FINER, _HALF_FINER = 2.0, 0.9  # how well the next level must do on the same ground, for a whole or a half step
_CLEARER, _HALF_CLEARER = 1.15, 0.8  # and how clear it must be
_SLIGHT_MERIT = 0.1  # less than this says little about which of two levels is better
_RIVAL = 0.4  # levels with less than this share of the best clarity get no more windows
_LEAST_WINDOWS = 16
_COST_SHARE = 0.3  # of the windows that cover the image; tiles overlap, so it is about a sixth of those
_FEW_OBJECTS, _ENOUGH_OBJECTS = 5, 25  # as sums of scores
_POINTS_A_ROUND, _MOST_ROUNDS = 2, 40
_SPREAD = np.array([0.7548776662, 0.5698402910])  # the R2 sequence: each new point lies far from the earlier ones


class Sighting(NamedTuple):
    """What one window showed at one gain."""

    detections: Detections
    is_sharp: bool  # it has detail at that gain


Probe = Callable[[float, Sequence[Window]], dict[Window, Sighting]]
"""Detects at a gain, in input pixels for each pixel of the image. Windows that hold no data are left out."""


@dataclass
class Tally:
    """Sums over the scores of some detections."""

    found: float = 0.0
    sure: float = 0.0
    best: float = 0.0

    def add(self, scores: np.ndarray) -> None:
        """Count (N,) more scores."""
        self.found += float(scores.sum())
        self.sure += float((scores**_SURE_POWER).sum())
        self.best = float(scores.max(initial=self.best))

    @property
    def clarity(self) -> float:
        """How sure the model is of what it finds, from 0 to 1. It is low while there are few detections."""
        return self.sure / (self.found + 1)

    @property
    def merit(self) -> float:
        """How much the model finds, and how surely. Compare it only on the same ground."""
        return self.sure**2 / (self.found + 1e-9)


@dataclass
class Level:
    """One scale of the ladder, and what was found at it."""

    gain: float
    windows: int = 0
    blurred: int = 0  # of those windows
    tally: Tally = field(default_factory=Tally)
    paired: Tally = field(default_factory=Tally)  # of those windows that the next coarser level saw too
    coarser: Tally = field(default_factory=Tally)  # what that level found in them


@dataclass
class Ladder:
    """What the searches in some like images have shown, from the coarsest level to the finest."""

    levels: list[Level]
    default: float  # the gain that is used without a search
    side: int  # of a window, in input pixels
    may_be_usual: bool  # the model may have been trained on such images, and so at the default gain
    points_used: int = 0

    @classmethod
    def around(cls, default: float, least: float, most: float, side: int, may_be_usual: bool) -> Self:
        """Return a ladder of the gains from ``least`` to ``most`` that lie whole octaves from the default."""
        octaves = range(math.ceil(math.log2(least / default) - 1e-6), math.floor(math.log2(most / default)) + 1)
        return cls([Level(default * 2.0**octave) for octave in octaves], default, side, may_be_usual)

    def _is_eligible(self, level: Level) -> bool:
        """Tell whether a level may replace the default. A weak model is often a little surer where it is wrong."""
        clarity = level.tally.clarity
        if level.gain == self.default:
            return True
        at_default = next((each.tally.clarity for each in self.levels if each.gain == self.default), 0)
        is_next = level.gain == 2 * self.default
        if is_next and level.tally.found < _FEW_OBJECTS:  # one small object is surer there, in any photograph
            return False
        proof = _STRICT_PROOF if self.may_be_usual and is_next else _PROOF
        is_clear, is_far_clearer = clarity >= _CLEAR, clarity >= proof * at_default
        is_blurred = level.gain > self.default and level.blurred > level.windows / 2
        return (is_clear and is_far_clearer) if is_blurred else (is_clear or is_far_clearer)

    def _clarity(self, level: Level) -> float:
        if level.gain == self.default:
            return level.tally.clarity * _DEFAULT_FAVOUR
        return level.tally.clarity * self._is_eligible(level)

    @property
    def clearest(self) -> Level:
        """The level at which the model is most sure."""
        return max(self.levels, key=self._clarity)

    def gain(self) -> float:
        """Return the coarsest gain near the clearest level beyond which little more is found."""
        clearest = self.clearest
        start = self.levels.index(clearest)
        if clearest.gain != self.default:
            start = max(start - 1, 0)
        gain = self.levels[start].gain
        for level, finer in itertools.pairwise(self.levels[start:]):
            expected = 2 * _FINER if finer is clearest else _HALF_FINER / 2
            ratio = (finer.paired.merit + expected * _SLIGHT_MERIT) / (finer.coarser.merit + _SLIGHT_MERIT)
            clarity, before = self._clarity(finer), level.tally.clarity
            if ratio < _HALF_FINER or clarity < _HALF_CLEARER * before:
                return gain
            if ratio < _FINER or clarity < _CLEARER * before:
                return gain if clearest.gain == self.default == gain else gain * math.sqrt(2)
            gain = finer.gain
        return gain

    def window_at(self, point: np.ndarray, gain: float, size: tuple[int, int]) -> Window:
        """Return the cell of a level's grid that holds a point. Each cell lies within one of the next coarser level."""
        span = self.side / gain
        low = np.clip(point // span * span, 0, np.subtract(size, span).clip(0))
        x0, y0 = np.rint(low).astype(int).tolist()
        return x0, y0, min(x0 + round(span), size[0]), min(y0 + round(span), size[1])

    def next_points(self, bounds: Window, count: int) -> np.ndarray:
        """Return (count, 2) points within the bounds, away from those before."""
        numbers = self.points_used + np.arange(count)
        self.points_used += count
        shares = (0.4 + numbers[:, None] * _SPREAD) % 1
        return bounds[:2] + shares * np.subtract(bounds[2:], bounds[:2])

    def search(self, size: tuple[int, int], bounds: Window, probe: Probe) -> None:
        """Try windows within the ``bounds`` of one image of this width and height, until enough is known or spent."""
        seen: dict[float, dict[Window, Detections]] = {level.gain: {} for level in self.levels}
        for _ in range(_MOST_ROUNDS):
            points = self.next_points(bounds, _POINTS_A_ROUND)
            for level in self._contenders():
                windows = {self.window_at(point, level.gain, size): point for point in points}
                new = [window for window in windows if window not in seen[level.gain]]
                for window, sighting in probe(level.gain, new).items():
                    seen[level.gain][window] = sighting.detections
                    around = self.window_at(windows[window], level.gain / 2, size)
                    _count(level, window, sighting, seen.get(level.gain / 2, {}).get(around))
            if self.is_settled or sum(map(len, seen.values())) >= self._budget(bounds):
                return

    @property
    def has_found(self) -> bool:
        """Whether the model has found anything that it believes in."""
        clearest = self.clearest
        least_score = 0.25 if self.may_be_usual and clearest.gain == self.default else 0.5
        return clearest.tally.best >= least_score and self._is_eligible(clearest)

    @property
    def is_settled(self) -> bool:
        """Whether so many objects were seen that more would hardly change the answer."""
        return self.has_found and self.clearest.tally.found >= _ENOUGH_OBJECTS

    def _contenders(self) -> list[Level]:
        if not self.has_found:
            return self.levels
        clearest = self.clearest
        least_clarity = _RIVAL * clearest.tally.clarity
        neighbours = clearest.gain / 2, clearest.gain * 2
        return [level for level in self.levels if level.tally.clarity >= least_clarity or level.gain in neighbours]

    def _budget(self, bounds: Window) -> float:
        gain = self.gain() if self.has_found else self.levels[-1].gain / math.sqrt(2)
        covering = math.prod(math.ceil(extent * gain / self.side) for extent in np.subtract(bounds[2:], bounds[:2]))
        return max(_LEAST_WINDOWS, _COST_SHARE * covering)


def _count(level: Level, window: Window, sighting: Sighting, coarser: Detections | None) -> None:
    found = sighting.detections
    level.windows += 1
    level.blurred += not sighting.is_sharp
    level.tally.add(found.conf)
    if coarser is not None:
        centres = coarser.xywhr[:, :2]
        inside = ((centres >= window[:2]) & (centres < window[2:])).all(1)
        level.paired.add(found.conf)
        level.coarser.add(coarser.conf[inside])
