"""Deciding, on the validation split, how much of the second stage each class uses. No class may get worse."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rstyolo.data.records import Dataset, Sample
from rstyolo.evaluation.angles import Matches
from rstyolo.evaluation.metrics import Metrics, evaluate
from rstyolo.imagery.rasters import read_image
from rstyolo.imagery.resize import resize
from rstyolo.inference.frames import Frame
from rstyolo.inference.ground import unstretched
from rstyolo.inference.pipeline import Pipeline
from rstyolo.inference.refinement import Reading
from rstyolo.inference.second_stage import join_readings, read_frames, refine
from rstyolo.structures.detections import Detections
from rstyolo.structures.metadata import RefinerSettings
from rstyolo.structures.refiner_output import RefinerNetwork
from rstyolo.training.calibration import calibrate
from rstyolo.utils.errors import UserError
from rstyolo.utils.threads import parallel_map

_VIEWS: tuple[tuple[int, ...], ...] = ((1, 1), (1, 1, 2), (1, 1, 1, 4, 4))
"""Schedules of passes, the quickest first. A slower one is used only if it clearly gains."""

_CLEAR_ANGLE_GAIN = 0.85  # it leaves at most this share of the median angle error
_CLEAR_GAIN = 0.01  # in mAP50-95; a smaller gain over an earlier choice may be chance
_ROUNDING = 1e-9
_MOST_LABELS = 2**32  # in one image


class Blend(NamedTuple):
    """How much of the second stage one class uses."""

    box: float
    angle: float
    score: float


UNREFINED = Blend(0, 0, 0)
_CHOICES = (
    *(Blend(1, angle, score) for angle in (1, 0.5, 0) for score in (0.5, 0)),
    Blend(0.5, 0.5, 0.5),
    Blend(0, 0, 0.5),
)
"""In order of preference."""


def _settings(views: tuple[int, ...], weights: Sequence[Blend], reclassify: bool = False) -> RefinerSettings:
    box, angle, score = zip(*weights, strict=True)
    return RefinerSettings(views, box, angle, score, front_scales=(1.0,) * len(weights), reclassify=reclassify)


def _added_angle_error(after: Matches, before: Matches) -> float:
    """Return how much the sum of angle errors has grown on the objects that both found."""
    objects = (matches.image * _MOST_LABELS + matches.label for matches in (after, before))
    _, in_after, in_before = np.intersect1d(*objects, return_indices=True)
    return float(np.nansum(after.angle_error[in_after] - before.angle_error[in_before]))


def is_no_worse(after: Metrics, before: Metrics, index: int) -> bool:
    """Tell whether a class has lost neither in mAP nor in its angles. Without labels to tell by, it is not known."""
    new, old = (list(metrics.classes.values())[index] for metrics in (after, before))
    if new.map is None or old.map is None or new.map50 is None or old.map50 is None:
        return False
    matches = after.matches[after.matches.classes == index]
    angles_hold = old.mae_theta is None or _added_angle_error(matches, before.matches) <= _ROUNDING
    return angles_hold and new.map50 >= old.map50 - _ROUNDING and new.map >= old.map - _ROUNDING


def _clearly_better(after: Metrics, before: Metrics) -> bool:
    tighter = (after.map or 0) > (before.map or 0) + _CLEAR_GAIN
    return tighter or (after.median_theta or math.inf) < _CLEAR_ANGLE_GAIN * (before.median_theta or 0)


class Selection:
    """Holds the detector's proposals on the validation split, and scores ways to refine them."""

    def __init__(self, pipeline: Pipeline, dataset: Dataset) -> None:
        self.pipeline, self.dataset = pipeline, dataset
        self.samples: list[Sample] = []
        self.frames: list[Frame] = []  # without their pixels
        self.proposals: list[Detections] = []
        for sample in dataset.splits["val"]:
            with suppress(UserError):  # the detector's validation has reported a damaged image
                frame = replace(Frame.read(sample.image, pipeline.imagery), area=sample.area)
                frame, proposals = pipeline.propose(frame)
                self.samples.append(sample)
                self.frames.append(replace(frame, pixels=None))
                self.proposals.append(proposals)
        self.readings: dict[tuple[int, ...], Reading | None] = {}
        self.unrefined = self._evaluate(self.proposals)

    def _with_pixels(self, frame: Frame) -> Frame:
        if frame.scene or frame.path is None:
            return frame
        return replace(frame, pixels=resize(read_image(frame.path, self.pipeline.imagery), frame.width, frame.height))

    def _evaluate(self, detections: list[Detections]) -> Metrics:
        in_images = (each for _, each in map(unstretched, self.frames, detections))
        kept = [each[each.conf >= self.pipeline.options.conf] for each in in_images]
        return evaluate(self.dataset, self.samples, kept)

    def score(self, settings: RefinerSettings) -> Metrics:
        """Return what ``val`` would give with these settings."""
        meta = replace(self.pipeline.meta, refiner=settings)
        return self._evaluate(refine(self.proposals, self.readings[settings.views], meta, self.pipeline.options))

    def _choose_views(self, network: RefinerNetwork) -> tuple[int, ...]:
        by_frame: dict[tuple[int, ...], list[Reading | None]] = {views: [] for views in _VIEWS}
        for frame, proposals in zip(parallel_map(self._with_pixels, self.frames), self.proposals, strict=True):
            for views, readings in by_frame.items():
                readings.append(read_frames([frame], [proposals], network, views))
        self.readings = {views: join_readings(readings) for views, readings in by_frame.items()}
        full = [_CHOICES[0]] * len(self.dataset.names)
        scores = {views: self.score(_settings(views, full)) for views in _VIEWS}
        chosen = _VIEWS[0]
        for views in _VIEWS[1:]:
            if _clearly_better(scores[views], scores[chosen]):
                chosen = views
        return chosen

    def _worse_classes(self, metrics: Metrics) -> list[int]:
        labelled = [index for index, name in enumerate(self.dataset.names) if self.unrefined.classes[name].instances]
        return [index for index in labelled if not is_no_worse(metrics, self.unrefined, index)]

    def _choose_weights(self, views: tuple[int, ...], reclassify: bool) -> tuple[RefinerSettings, Metrics]:
        names = self.dataset.names
        weights, best = [UNREFINED] * len(names), [-1.0] * len(names)
        for choice in _CHOICES:
            metrics = self.score(_settings(views, [choice] * len(names), reclassify))
            for index, name in enumerate(names):
                score = metrics.classes[name].map or 0
                if score > best[index] + _CLEAR_GAIN and is_no_worse(metrics, self.unrefined, index):
                    weights[index], best[index] = choice, score
        while True:  # classes suppress each other, so the mixture is checked too
            settings = _settings(views, weights, reclassify)
            metrics = self.score(settings)
            worse = [index for index in self._worse_classes(metrics) if weights[index] != UNREFINED]
            if not worse:
                return settings, metrics
            for index in worse:
                weights[index] = UNREFINED

    def choose(self, network: RefinerNetwork) -> tuple[RefinerSettings, Metrics]:
        """Return the calibrated settings with which a second stage does best, and its scores with them."""
        views = self._choose_views(network)
        settings, metrics = self._choose_weights(views, reclassify=False)
        if len(self.dataset.names) > 1:
            other, other_metrics = self._choose_weights(views, reclassify=True)
            if (other_metrics.map or 0) >= (metrics.map or 0) and not self._worse_classes(other_metrics):
                settings, metrics = other, other_metrics
        # With a calibration that changes nothing, the matches carry the second stage's own estimates.
        matches = self.score(replace(settings, calibration=((0.0, 0.0), (math.pi, math.pi)))).matches
        turned = matches[(np.array(settings.angle_weights)[matches.classes] > 0) & ~np.isnan(matches.theta_error)]
        knots = calibrate(-turned.theta_error, turned.angle_error)
        scales = (_front_scale(matches[matches.classes == index]) for index in range(len(self.dataset.names)))
        rising = tuple((-x, y) for x, y in reversed(knots))
        return replace(settings, calibration=rising, front_scales=tuple(scales)), metrics


def _front_scale(matches: Matches) -> float:
    """Return the factor that brings a class's stated chances down to the share of its fronts that were right."""
    judged = matches[~np.isnan(matches.heading_error) & ~np.isnan(matches.heading_conf)]
    right = np.count_nonzero(judged.heading_error < math.pi / 4)
    return min(1.0, float((right + 0.5) / (judged.heading_conf.sum() + 1)))  # one more, even case tempers few matches
