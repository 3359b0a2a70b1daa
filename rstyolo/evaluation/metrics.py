"""Score detections against labels."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np

from rstyolo.data.records import Dataset, Sample
from rstyolo.evaluation.angles import Matches, mean, measure, summarise
from rstyolo.evaluation.matching import THRESHOLDS, GroundTruth, RankedDetections, claims, outcomes
from rstyolo.evaluation.precision_recall import PrecisionRecall, best_threshold
from rstyolo.structures.detections import Detections

_JSON_NAMES = {"map50": "mAP50", "map75": "mAP75", "map": "mAP50-95"}


@dataclass(frozen=True, kw_only=True)
class ClassMetrics:
    """The scores of one class, or of all. Angles are in radians; an undefined figure is None."""

    map50: float | None
    map75: float | None
    map: float | None  # the mean over IoU 0.5, 0.55 … 0.95
    precision: float | None  # at IoU 0.5 and the score threshold with the best mean F1
    recall: float | None
    mae_theta: float | None
    rmse_theta: float | None
    median_theta: float | None
    p95_theta: float | None
    mae_theta_square: float | None  # modulo π/2, over near-square labels
    centre_error: float | None  # mean distance in pixels
    mae_heading: float | None
    heading_accuracy: float | None
    matched: int
    matched_angles: int  # the matches outside round classes, over which the angle errors are taken
    matched_squares: int
    instances: int  # without the difficult ones
    images: int

    def to_json(self) -> dict[str, Any]:
        """Return the figures under their names in ``metrics.json``."""
        return {_JSON_NAMES.get(each.name, each.name): getattr(self, each.name) for each in fields(ClassMetrics)}


@dataclass(frozen=True, kw_only=True)
class Metrics(ClassMetrics):
    """The figures over all classes, with each class's own and what they were worked out from."""

    ap: str  # "area" or "voc07"
    best_conf: float | None  # the score threshold of precision and recall
    classes: dict[str, ClassMetrics] = field(repr=False)
    curves: dict[str, PrecisionRecall] = field(repr=False)  # at IoU 0.5, of the classes that have instances
    matches: Matches = field(repr=False)  # without round classes

    def to_json(self) -> dict[str, Any]:
        """Return the content of ``metrics.json``."""
        classes = {name: figures.to_json() for name, figures in self.classes.items()}
        return {**super().to_json(), "ap": self.ap, "best_conf": self.best_conf, "classes": classes}

    # Ultralytics' names, so that `metrics.box.map50` and the like go on working.

    @property
    def box(self) -> Self:
        return self

    @property
    def mp(self) -> float | None:
        return self.precision

    @property
    def mr(self) -> float | None:
        return self.recall

    @property
    def maps(self) -> np.ndarray:
        """Each class's mAP50-95; NaN where it has no instances."""
        return np.array([figures.map for figures in self.classes.values()], float)

    @property
    def results_dict(self) -> dict[str, float | None]:
        values = {"precision": self.precision, "recall": self.recall, "mAP50": self.map50, "mAP50-95": self.map}
        return {**{f"metrics/{name}(B)": value for name, value in values.items()}, "fitness": self.map}


def _detection_figures(curves: list[PrecisionRecall], aps: list[list[float]], conf: float | None) -> dict[str, Any]:
    """Average over classes their precision and recall at ``conf``, and their AP at each IoU threshold."""
    points = [curve.at(np.array([np.inf if conf is None else conf])) for curve in curves]
    return {
        "map50": mean([row[0] for row in aps]),
        "map75": mean([row[5] for row in aps]),
        "map": mean(aps),
        "precision": mean([point[0] for point in points]),
        "recall": mean([point[1] for point in points]),
        "instances": sum(curve.instances for curve in curves),
    }


def evaluate(dataset: Dataset, samples: Sequence[Sample], detections: Sequence[Detections]) -> Metrics:
    """Score each sample's detections, whose classes index ``dataset.names``, by the rules that ``dataset`` sets."""
    if len(samples) != len(detections):
        raise ValueError(f"{len(samples)} samples, but detections for {len(detections)}")
    names, truth, found = dataset.names, GroundTruth.gather(samples), RankedDetections.gather(detections)
    label, iou = claims(truth, found)
    verdicts = [outcomes(truth, label, iou, threshold) for threshold in THRESHOLDS]

    curves: dict[str, PrecisionRecall] = {}
    aps: dict[str, list[float]] = {}
    for index, instances in enumerate(np.bincount(truth.classes[~truth.ignored]).tolist()):
        if instances:
            own = np.flatnonzero(found.classes == index)
            counted = [(own[~excused[own]], hit) for hit, excused in verdicts]
            each = [PrecisionRecall(found.conf[rows], hit[rows], instances) for rows, hit in counted]
            curves[names[index]], aps[names[index]] = each[0], [curve.average_precision(dataset.ap) for curve in each]
    conf = best_threshold(list(curves.values()))

    hits = np.flatnonzero(verdicts[0][0])
    matches = measure(truth, found, label[hits], hits, np.array([name in dataset.headings for name in names], bool))
    angled = matches[np.array([name not in dataset.round for name in names], bool)[matches.classes]]
    classes = {
        name: ClassMetrics(
            **_detection_figures(*(([curves[name]], [aps[name]]) if name in curves else ([], [])), conf),
            **summarise(matches[matches.classes == index], angled[angled.classes == index]),
            images=len(np.unique(truth.image[(truth.classes == index) & ~truth.ignored])),
        )
        for index, name in enumerate(names)
    }
    return Metrics(
        **_detection_figures(list(curves.values()), list(aps.values()), conf),
        **summarise(matches, angled),
        images=len(samples),
        ap=dataset.ap,
        best_conf=conf,
        classes=classes,
        curves=curves,
        matches=angled,
    )
