"""Score detections against labels."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np

from rstyolo.data.records import Dataset, Sample
from rstyolo.evaluation.angles import Matches, error_figures, mean, measure_matches
from rstyolo.evaluation.images import ImageCounts
from rstyolo.evaluation.matching import (
    THRESHOLDS,
    GroundTruth,
    MatchingRules,
    Outcomes,
    RankedDetections,
    best_overlaps,
    confusion_matrix,
)
from rstyolo.evaluation.precision_recall import PrecisionRecall, best_threshold, mean_at, threshold_for_precision
from rstyolo.options.detect import DetectOptions
from rstyolo.structures.detections import Detections

WANTED_PRECISION = 0.95
_JSON_NAMES = {"map50": "mAP50", "map75": "mAP75", "map": "mAP50-95"}
_IOU_50, _IOU_75 = 0, 5  # places in THRESHOLDS


@dataclass(frozen=True, kw_only=True)
class ClassMetrics:
    """The scores of one class, or of all. Angles are in radians; an undefined figure is None."""

    map50: float | None
    map75: float | None
    map: float | None  # the mean over IoU 0.5, 0.55 … 0.95
    precision: float | None  # at IoU 0.5 and `Metrics.conf`
    recall: float | None
    false_positives: int  # likewise
    false_per_empty_image: float | None  # likewise: the mean over the images without labels
    conf_for_precision: float | None  # the score threshold that reaches `Metrics.wanted_precision`
    recall_at_precision: float | None  # at that threshold
    mae_theta: float | None
    rmse_theta: float | None
    median_theta: float | None
    p95_theta: float | None
    mae_theta_folded: float | None  # as mae_theta, but modulo π/2 where the label is near-square
    mae_theta_square: float | None  # modulo π/2, over near-square labels alone
    centre_error: float | None  # mean distance in pixels
    p95_centre_error: float | None
    mae_heading: float | None
    heading_accuracy: float | None
    matched: int
    matched_angles: int  # the matches outside round classes, over which the angle errors are taken
    matched_squares: int
    swapped_squares: int  # near-square labels whose long side was taken for the short one
    instances: int  # without the difficult ones
    images: int

    def to_json(self) -> dict[str, Any]:
        """Return the figures under their names in ``metrics.json``."""
        return {_JSON_NAMES.get(each.name, each.name): getattr(self, each.name) for each in fields(ClassMetrics)}


@dataclass(frozen=True, kw_only=True)
class Metrics(ClassMetrics):
    """The figures over all classes, with each class's own and what they were worked out from."""

    ap: str  # "area" or "voc07"
    conf: float  # the score threshold of precision, recall and the counts of false positives
    best_conf: float | None  # the score threshold with the best mean F1
    wanted_precision: float
    by_image: ImageCounts = field(repr=False)  # at IoU 0.5 and `conf`
    classes: dict[str, ClassMetrics] = field(repr=False)
    curves: dict[str, PrecisionRecall] = field(repr=False)  # at IoU 0.5, of the classes that have instances
    aps: dict[str, np.ndarray] = field(repr=False)  # of the same classes, at each IoU threshold
    matches: Matches = field(repr=False)  # without round classes
    rules: MatchingRules = field(repr=False)
    ground_truth: GroundTruth = field(repr=False)
    detections: RankedDetections = field(repr=False)  # those that score at least `conf`

    @cached_property
    def confusion(self) -> np.ndarray:
        """Counts by predicted (row) and true (column) class, at ``conf`` and IoU 0.5. Background is last."""
        return confusion_matrix(self.ground_truth, self.detections, self.rules)

    @property
    def symmetry(self) -> dict[str, int]:
        """The order of symmetry of each class that has one."""
        return {name: int(order) for name, order in zip(self.classes, self.rules.symmetry, strict=True) if order > 1}

    def to_json(self) -> dict[str, Any]:
        """Return the content of ``metrics.json``."""
        return super().to_json() | {
            "ap": self.ap,
            "protocol": self.rules.protocol,
            "symmetry": self.symmetry,
            "conf": self.conf,
            "best_conf": self.best_conf,
            "wanted_precision": self.wanted_precision,
            "empty_images": int(self.by_image.is_empty.sum()),
            "false_in_empty_images": self.by_image.false_in_empty_images(),
            "classes": {name: figures.to_json() for name, figures in self.classes.items()},
        }


def _class_curves(
    found: RankedDetections, outcomes: Sequence[Outcomes], index: int, instances: int
) -> list[PrecisionRecall]:
    """Return one class's curve at each IoU threshold."""
    rows = np.flatnonzero(found.classes == index)
    curves = []
    for outcome in outcomes:
        counted = rows[outcome.true_positive[rows] | outcome.false_positive[rows]]
        curves.append(PrecisionRecall(found.conf[counted], outcome.true_positive[counted], instances))
    return curves


def _detection_figures(
    curves: list[PrecisionRecall], aps: list[np.ndarray], conf: float, wanted_precision: float
) -> dict[str, Any]:
    """Average over classes their AP at each IoU threshold, and their precision and recall at ``conf``."""
    points = [curve.at(conf) for curve in curves]
    reaching = threshold_for_precision(curves, wanted_precision)
    return {
        "map50": mean([row[_IOU_50] for row in aps]),
        "map75": mean([row[_IOU_75] for row in aps]),
        "map": mean(aps),
        "precision": mean([point.precision for point in points]),
        "recall": mean([point.recall for point in points]),
        "conf_for_precision": reaching,
        "recall_at_precision": None if reaching is None else float(mean_at(curves, reaching).recall),
        "instances": sum(curve.instances for curve in curves),
    }


def _false_positive_figures(images: np.ndarray, is_empty: np.ndarray) -> dict[str, Any]:
    """Count false positives, given the image of each, and which images have no labels."""
    per_image = np.bincount(images, minlength=len(is_empty))
    return {"false_positives": len(images), "false_per_empty_image": mean(per_image[is_empty])}


def evaluate(
    dataset: Dataset,
    samples: Sequence[Sample],
    detections: Sequence[Detections],
    conf: float | None = None,
    wanted_precision: float = WANTED_PRECISION,
) -> Metrics:
    """Score each sample's detections by the rules that ``dataset`` sets.

    Args:
        dataset: gives the class names, which the detections' classes index, and the rules.
        samples: the images and their labels.
        detections: those of each sample.
        conf: the score threshold of precision and recall; the one with the best F1 if None.
        wanted_precision: the precision, from 0 to 1, for which to find a score threshold.
    """
    if len(samples) != len(detections):
        raise ValueError(f"{len(samples)} samples, but detections for {len(detections)}")
    truth = GroundTruth.gather(samples)
    found = RankedDetections.gather(samples, detections)
    rules = MatchingRules.of(dataset)
    best = best_overlaps(truth, found, rules)
    outcomes = [best.outcomes(threshold) for threshold in THRESHOLDS]

    counted = truth[~truth.ignored]
    curves, aps = {}, {}
    for index, instances in enumerate(np.bincount(counted.classes).tolist()):
        if instances:
            by_threshold = _class_curves(found, outcomes, index, instances)
            curves[dataset.names[index]] = by_threshold[_IOU_50]
            aps[dataset.names[index]] = np.array([curve.average_precision(dataset.ap) for curve in by_threshold])
    best_conf = best_threshold(list(curves.values()))
    if conf is None:
        conf = DetectOptions.conf if best_conf is None else best_conf

    matches = measure_matches(dataset, truth, found, best, np.flatnonzero(outcomes[_IOU_50].true_positive))
    is_round = np.array([name in dataset.round for name in dataset.names], bool)
    oriented = matches[~is_round[matches.classes]]
    false_positives = found[outcomes[_IOU_50].false_positive & (found.conf >= conf)]
    by_image = ImageCounts.of(samples, matches.image[matches.conf >= conf], false_positives.image)

    classes = {}
    for index, name in enumerate(dataset.names):
        own_curves, own_aps = ([curves[name]], [aps[name]]) if name in curves else ([], [])
        classes[name] = ClassMetrics(
            **_detection_figures(own_curves, own_aps, conf, wanted_precision),
            **_false_positive_figures(false_positives.image[false_positives.classes == index], by_image.is_empty),
            **error_figures(matches[matches.classes == index], oriented[oriented.classes == index]),
            images=len(np.unique(counted.image[counted.classes == index])),
        )
    return Metrics(
        **_detection_figures(list(curves.values()), list(aps.values()), conf, wanted_precision),
        **_false_positive_figures(false_positives.image, by_image.is_empty),
        **error_figures(matches, oriented),
        images=len(samples),
        ap=dataset.ap,
        conf=conf,
        best_conf=best_conf,
        wanted_precision=wanted_precision,
        by_image=by_image,
        classes=classes,
        curves=curves,
        aps=aps,
        matches=oriented,
        rules=rules,
        ground_truth=truth,
        detections=found[found.conf >= conf],
    )
