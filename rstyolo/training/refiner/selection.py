"""Deciding, on the validation split, how much of the second stage each class uses. No class may get worse."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rstyolo.data.records import Dataset, Sample
from rstyolo.evaluation.angles import Matches
from rstyolo.evaluation.metrics import ClassMetrics, Metrics, evaluate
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


def is_no_worse(after: ClassMetrics, before: ClassMetrics) -> bool:
    """Tell whether neither mAP nor the angle error has suffered. Without labels to tell by, it is not known."""
    if after.map is None or before.map is None or after.map50 is None or before.map50 is None:
        return False
    angles_hold = before.mae_theta is None or (after.mae_theta or 0) <= before.mae_theta + _ROUNDING
    return angles_hold and after.map50 >= before.map50 - _ROUNDING and after.map >= before.map - _ROUNDING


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
        before = self.unrefined.classes
        labelled = [(index, name) for index, name in enumerate(self.dataset.names) if before[name].instances]
        return [index for index, name in labelled if not is_no_worse(metrics.classes[name], before[name])]

    def _choose_weights(self, views: tuple[int, ...], reclassify: bool) -> tuple[RefinerSettings, Metrics]:
        names = self.dataset.names
        weights, best = [UNREFINED] * len(names), [-1.0] * len(names)
        for choice in _CHOICES:
            classes = self.score(_settings(views, [choice] * len(names), reclassify)).classes
            for index, name in enumerate(names):
                after = classes[name]
                if is_no_worse(after, self.unrefined.classes[name]) and (after.map or 0) > best[index] + _CLEAR_GAIN:
                    weights[index], best[index] = choice, after.map or 0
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
