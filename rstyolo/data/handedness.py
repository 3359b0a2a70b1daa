"""Which classes a mirror would mislabel: left- and right-handed parts, and others that are unlike their reflection."""

import itertools
from collections.abc import Sequence

import numpy as np

from rstyolo.data.chips import ANGLES, LEAST_CHIPS, Chips, cut_chips
from rstyolo.data.records import Sample
from rstyolo.geometry.boxes import wrap
from rstyolo.structures.imagery import Imagery

_MOST = 0.88  # share of a class's objects that must agree
_ONE_SHAPE = 0.8  # correlation with their mean from which a class's objects have one shape; ships and cars stay below
_LEAST_GAP = 0.2  # share of a reflection's misfit that its object does not have
_NOISE = 0.02  # misfit that even exact drawings are allowed
_SAME_DIRECTION = np.radians(12)
_LEAST_DIRECTIONS = 4
_MOST_PAIRED_CLASSES = 50  # the search for mirror pairs grows with the square of their number


def _group_directions(angles: np.ndarray) -> np.ndarray:
    """Return, for each of (N,) boxes, the index of the first one that lies about as it does."""
    return (abs(wrap(angles[:, None] - angles)) < _SAME_DIRECTION).argmax(1)


class _Shape:
    """A class's objects, unrolled and turned to fit one another."""

    def __init__(self, chips: Chips) -> None:
        self._any_turn = chips.near_square
        self._directions = _group_directions(chips.angles)
        self.objects = chips.unrolled(reach=1.1 if chips.near_square else 1.3)
        typical = max(self.objects, key=lambda rings: np.median(self.fit(self.objects, rings)))
        self._align(typical)
        self._align(self.objects.mean(0))
        self.mean = self.objects.mean(0)
        self.reflections = np.roll(self.objects[..., ::-1], 1, -1)
        others = self.objects.sum(0) - self.objects  # an object always resembles a mean that it is part of
        self.own_fit = self.fit(self.objects, others)
        self.reflected_fit = self.fit(self.reflections, others)

    def _correlations(self, objects: np.ndarray, templates: np.ndarray) -> np.ndarray:
        """Return the (N, ANGLES) correlation of each object with its template, at each turn that its box allows."""
        spectra = (np.fft.rfft(objects) * np.fft.rfft(templates).conj()).sum(-2)
        norms = np.linalg.norm(templates, axis=(-2, -1)).clip(1e-6)
        correlations = np.fft.irfft(spectra, ANGLES) / norms[..., None]
        if not self._any_turn:
            correlations[:, np.arange(ANGLES) % (ANGLES // 2) > 0] = 0
        return correlations

    def fit(self, objects: np.ndarray, templates: np.ndarray) -> np.ndarray:
        """Return each object's best correlation, 0 to 1. Dark on bright is the same shape as bright on dark."""
        return abs(self._correlations(objects, templates)).max(1)

    def _align(self, template: np.ndarray) -> None:
        for index, correlations in enumerate(self._correlations(self.objects, template)):
            turn = abs(correlations).argmax()
            self.objects[index] = np.sign(correlations[turn]) * np.roll(self.objects[index], -turn, 1)

    def is_unlike_its_reflection(self) -> bool:
        """Objects that lie alike, as in a car park, have their shadows on one side, so each direction counts once."""
        each_gap = (self.own_fit - self.reflected_fit) / (1 + _NOISE - self.reflected_fit)
        gaps = np.array([np.median(each_gap[self._directions == each]) for each in np.unique(self._directions)])
        if len(gaps) < _LEAST_DIRECTIONS:
            return False
        has_one_shape = np.median(self.own_fit) > _ONE_SHAPE
        return bool(has_one_shape and np.mean(gaps > 0) >= _MOST and np.median(gaps) > _LEAST_GAP)

    def reflects_into(self, other: "_Shape") -> bool:
        """Tell whether its objects look like their own class, and like the other class in a mirror."""
        stays = self.own_fit > self.fit(self.objects, other.mean)
        changes = self.fit(self.reflections, other.mean) > self.reflected_fit
        return bool(np.mean(stays) >= _MOST and np.mean(changes) >= _MOST)


def handed_among(chips: dict[int, Chips]) -> list[int]:
    """Return the classes that are unlike their reflection, or are the reflection of another class."""
    shapes = {index: _Shape(own) for index, own in chips.items() if len(own.pixels) >= LEAST_CHIPS}
    handed = {index for index, shape in shapes.items() if shape.is_unlike_its_reflection()}
    by_asymmetry = sorted(shapes, key=lambda index: np.median(shapes[index].reflected_fit - shapes[index].own_fit))
    for first, second in itertools.combinations(by_asymmetry[:_MOST_PAIRED_CLASSES], 2):
        if shapes[first].reflects_into(shapes[second]) and shapes[second].reflects_into(shapes[first]):
            handed |= {first, second}
    return sorted(handed)


def handed_classes(samples: Sequence[Sample], names: Sequence[str], imagery: Imagery | None = None) -> list[str]:
    """Return the classes for which mirrored training images would teach wrong labels. It reads only a few images."""
    return [names[index] for index in handed_among(cut_chips(samples, imagery))]
