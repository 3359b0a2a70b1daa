"""Finding from an image's content at what scale a model should see it.

A large image is either more ground, or the same view in finer pixels. So a few windows are tried at each of a ladder
of scales, an octave apart. Near the right scale, the model is sure of most that it finds. At coarser ones it finds
little, and at finer ones it finds many things of which it is unsure. The windows are the very tiles that each scale
would run, so those of the chosen scale cost nothing.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rstyolo.geometry.tiles import Window
from rstyolo.structures.detections import Detections

_SURE_POWER = 4  # scores are raised to it, so that many doubtful boxes count less than one sure box
_CLEAR = 0.25  # a clarity that wrong scales seldom reach
_PROOF, _STRICT_PROOF = 2.5, 6  # a level below that needs this many times the clarity of the default
_DEFAULT_FAVOUR = 1.5  # another scale must be this much clearer than the default one
_FINER, _HALF_FINER = 2.0, 0.9  # how well the next level must do on the same ground, for a whole or a half step
_CLEARER, _HALF_CLEARER = 1.15, 0.8  # and how clear it must be
_RICHER = 1.4  # there is no half step from the default: the next level must do this well
_NEAR = 1.45  # gains within this ratio, a little over a half step, count as one
_SLIGHT_MERIT = 0.1  # less than this says little about which of two levels is better
_RIVAL = 0.4  # levels with less than this share of the best clarity get no more windows
_UNBEATEN = 0.2  # no blurred level is _PROOF times as clear as a default of this clarity
_FIRST_WINDOWS, _COMPARED_WINDOWS = 2, 3  # that every level gets, and those next to the clearest
_COST_SHARE = 0.2  # of the tiles that cover the image, for runs that are not used again
_DOUBTFUL_RUNS = 16  # or so many, while the answer is in doubt
_SEVERAL_OBJECTS, _FEW_OBJECTS, _ENOUGH_OBJECTS = 3.5, 5, 25  # as sums of scores
_MOST_POINTS = 80
_SPREAD = np.array([0.7548776662, 0.5698402910])  # the R2 sequence: each new point lies far from the earlier ones


class Sighting(NamedTuple):
    """One window at one gain."""

    is_sharp: bool  # it has detail at that gain
    detect: Callable[[], Detections]  # runs the network


Sight = Callable[[float, Window], Sighting | None]
"""Reads a window for a gain, in input pixels for each pixel of the image; None if it holds no data."""


def _are_near(gain: float, other: float) -> bool:
    return 1 / _NEAR < gain / other < _NEAR


def octaves(default: float, least: float, most: float, trained: float | None) -> list[float]:
    """Return the gains from ``least`` to ``most`` that lie whole octaves from the trained one, and the default."""
    anchor = trained or default
    steps = range(math.ceil(math.log2(least / anchor) - 1e-6), math.floor(math.log2(most / anchor)) + 1)
    gains = [gain for step in steps if not _are_near(gain := anchor * 2.0**step, default)]
    return sorted([*gains, default] if default >= least else gains)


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


@dataclass(eq=False)
class ScaleLevel:
    """One scale of the ladder, and what was found at it."""

    gain: float
    tiles: np.ndarray  # (N, 4) the windows that cover an image at this gain
    windows: int = 0  # that were looked at
    blurred: int = 0  # of those
    objects: float = 0.0  # as a sum of scores, in which an object that several tiles hold counts once
    tally: Tally = field(default_factory=Tally)
    paired: Tally = field(default_factory=Tally)  # on the ground that the next coarser level saw too
    coarser: Tally = field(default_factory=Tally)  # what that level found there

    @cached_property
    def centres(self) -> np.ndarray:
        """The (N, 2) centres of the tiles."""
        return (self.tiles[:, :2] + self.tiles[:, 2:]) / 2

    def window_at(self, point: np.ndarray) -> Window:
        """Return the tile whose centre is nearest to a point."""
        x0, y0, x1, y1 = self.tiles[abs(self.centres - point).sum(1).argmin()].tolist()
        return x0, y0, x1, y1


_Seen = dict[ScaleLevel, dict[Window, Detections | None]]
"""What was found in the windows of one image; None for those that were not run."""


@dataclass
class Ladder:
    """What the searches in some like images have shown, from the coarsest level to the finest."""

    levels: list[ScaleLevel]
    default: float  # the gain that is used without a search
    trained: float | None  # the gain at which the model saw its training images
    may_be_usual: bool  # the model may have been trained on such images, and so at the default gain
    points_used: int = 0

    def nearest(self, gain: float) -> ScaleLevel:
        """Return the level that is nearest to a gain."""
        return min(self.levels, key=lambda level: abs(math.log(level.gain / gain)))

    @property
    def _default_clarity(self) -> float:
        return next((level.tally.clarity for level in self.levels if level.gain == self.default), 0)

    def _is_eligible(self, level: ScaleLevel) -> bool:
        """Tell whether a level may replace the default. A weak model is often a little surer where it is wrong."""
        clarity = level.tally.clarity
        if level.gain == self.default:
            return True
        is_next = level.gain > self.default and level is self.nearest(2 * self.default)
        if is_next and level.objects < _SEVERAL_OBJECTS:  # one small object is surer there, in any photograph
            return False
        proof = _STRICT_PROOF if self.may_be_usual and is_next else _PROOF
        is_clear, is_far_clearer = clarity >= _CLEAR, clarity >= proof * self._default_clarity
        on_the_way = [each for each in self.levels if self.default < each.gain <= level.gain]
        if any(each.blurred > each.windows / 2 for each in on_the_way):
            return is_clear and is_far_clearer
        return is_clear or is_far_clearer or not self.may_be_usual  # then nothing speaks for the default

    def _clarity(self, level: ScaleLevel) -> float:
        if level.gain == self.default:
            return level.tally.clarity * _DEFAULT_FAVOUR
        return level.tally.clarity * self._is_eligible(level)

    @property
    def clearest(self) -> ScaleLevel:
        """The level at which the model is most sure."""
        return max(self.levels, key=self._clarity)

    def gain(self) -> float:
        """Return the coarsest gain near the clearest level beyond which little more is found, or the trained one."""
        clearest, trained = self.clearest, self.trained
        start = self.levels.index(clearest)
        gain = self._climbed(start if clearest.gain == self.default else max(start - 1, 0))
        if trained and gain != self.default and _are_near(gain, trained):
            return trained
        return gain

    def _climbed(self, start: int) -> float:
        """Return the gain that is reached by going finer from a level, for as long as that finds more."""
        clearest = self.clearest
        for level, finer in itertools.pairwise(self.levels[start:]):
            expected = 2 * _FINER if finer is clearest else _HALF_FINER / 2
            ratio = (finer.paired.merit + expected * _SLIGHT_MERIT) / (finer.coarser.merit + _SLIGHT_MERIT)
            clarity, before = self._clarity(finer), level.tally.clarity
            if ratio < _HALF_FINER or clarity < _HALF_CLEARER * before:
                return level.gain
            if ratio >= _FINER and clarity >= _CLEARER * before:
                continue
            if level is not clearest or level.gain != self.default:
                return math.sqrt(level.gain * finer.gain)
            return finer.gain if ratio >= _RICHER and not self.may_be_usual else level.gain
        return self.levels[-1].gain

    def next_points(self, bounds: Window, count: int) -> np.ndarray:
        """Return (count, 2) points within the bounds, away from those before."""
        numbers = self.points_used + np.arange(count)
        self.points_used += count
        shares = (0.4 + numbers[:, None] * _SPREAD) % 1
        return bounds[:2] + shares * np.subtract(bounds[2:], bounds[:2])

    def search(self, bounds: Window, sight: Sight) -> None:
        """Try windows within the ``bounds`` of one image, until enough is known or spent."""
        seen: _Seen = {level: {} for level in self.levels}
        for _ in range(_MOST_POINTS):
            (point,) = self.next_points(bounds, 1)
            self._try_point(point, sight, seen)
            is_compared = all(len(seen[each]) >= min(_COMPARED_WINDOWS, len(each.tiles)) for each in self._neighbours())
            if is_compared and (self.is_settled or self._is_spent(seen, bounds)):
                return

    def _try_point(self, point: np.ndarray, sight: Sight, seen: _Seen) -> None:
        """Look at the tile round a point at each level that may still win, and compare it with the coarser one."""
        contenders = self._contenders()
        around: Window | None = None
        found_around: Detections | None = None
        for level in self.levels:
            window = level.window_at(point)
            if level in contenders and window not in seen[level]:
                found = self._look(level, sight(level.gain, window))
                if found is not None:
                    level.objects += _new_scores(found, seen[level]).sum()
                seen[level][window] = found
                if around and found is not None and found_around is not None:
                    level.paired.add(found.conf[_are_within(found.xywhr[:, :2], around)])
                    level.coarser.add(found_around.conf[_are_within(found_around.xywhr[:, :2], window)])
            around, found_around = window, seen[level].get(window)

    def _look(self, level: ScaleLevel, sighting: Sighting | None) -> Detections | None:
        """Count what one window shows. A blurred one cannot beat a clear default, so it is not run."""
        if sighting is None:
            return None
        level.windows += 1
        level.blurred += not sighting.is_sharp
        if level.gain > self.default and not sighting.is_sharp and self._default_clarity >= _UNBEATEN:
            return None
        found = sighting.detect()
        level.tally.add(found.conf)
        return found

    @property
    def has_found(self) -> bool:
        """Whether the model has found anything that it believes in."""
        clearest = self.clearest
        least_score = 0.25 if self.may_be_usual and clearest.gain == self.default else 0.5
        return clearest.tally.best >= least_score and self._is_eligible(clearest)

    @property
    def is_likely(self) -> bool:
        """Whether the answer rests on more than a chance object."""
        return self.has_found and self.clearest.tally.found >= _FEW_OBJECTS

    @property
    def is_settled(self) -> bool:
        """Whether so many objects were seen that more would hardly change the answer."""
        return self.has_found and self.clearest.tally.found >= _ENOUGH_OBJECTS

    def _contenders(self) -> list[ScaleLevel]:
        if not self.has_found:
            return self.levels
        clearest = self.clearest
        least_clarity = _RIVAL * clearest.tally.clarity
        return [
            level
            for level in self.levels
            if level.tally.clarity >= least_clarity or level in self._neighbours() or level.windows < _FIRST_WINDOWS
        ]

    def _neighbours(self) -> list[ScaleLevel]:
        index = self.levels.index(self.clearest)
        return self.levels[max(index - 1, 0) : index + 2]

    def _is_spent(self, seen: _Seen, bounds: Window) -> bool:
        """Tell whether one more point would cost too much. Runs at the gain that is chosen are used again."""
        gain = self.gain() if self.has_found else self.levels[-1].gain / math.sqrt(2)
        nearest = self.nearest(gain)
        tiles = _are_within(nearest.centres, bounds).sum() * (gain / nearest.gain) ** 2
        wasted = sum(found is not None for level in seen if level.gain != gain for found in seen[level].values())
        is_doubtful = not self.is_likely or gain < (self.trained or 0)  # too coarse a choice loses most objects
        allowed = max(_COST_SHARE * tiles, _DOUBTFUL_RUNS if is_doubtful else 0)
        return wasted + len(self._contenders()) - 1 > allowed


def _new_scores(found: Detections, earlier: dict[Window, Detections | None]) -> np.ndarray:
    """Return the scores of the detections that lie outside the windows that were run before."""
    is_new = np.ones(len(found), bool)
    for window, before in earlier.items():
        if before is not None:
            is_new &= ~_are_within(found.xywhr[:, :2], window)
    return found.conf[is_new]


def _are_within(points: np.ndarray, window: Window) -> np.ndarray:
    return np.all((points >= window[:2]) & (points < window[2:]), axis=1)
