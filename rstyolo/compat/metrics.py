"""Our scores in Ultralytics' metric classes. Their summaries and tables are reused; none of their matching is."""

import os

import numpy as np
from ultralytics.utils.metrics import ConfusionMatrix, OBBMetrics

from rstyolo.evaluation.images import ImageCounts
from rstyolo.evaluation.metrics import Metrics
from rstyolo.evaluation.precision_recall import PrecisionRecall

_GRID = np.linspace(0, 1, 1000)  # the scores, or the recalls, at which Ultralytics samples its curves


def _precision_by_recall(curve: PrecisionRecall) -> np.ndarray:
    recall, precision = curve.envelope()
    return np.append(precision, 0)[np.searchsorted(recall, _GRID)]


def _image_metrics(counts: ImageCounts) -> dict[str, dict[str, float]]:
    """Return each image's figures under its path from the folder that holds all images."""
    root = os.path.commonpath([image.parent for image in counts.images])
    figures = {}
    for index, image in enumerate(counts.images):
        tp, fp, fn = int(counts.true_positives[index]), int(counts.false_positives[index]), int(counts.misses[index])
        if tp + fp + fn:
            scores = {
                "precision": tp / max(tp + fp, 1),
                "recall": tp / max(tp + fn, 1),
                "f1": 2 * tp / (2 * tp + fp + fn),
            }
        else:
            scores = dict.fromkeys(("precision", "recall", "f1"), 1.0)  # nothing to find, and nothing found
        figures[image.relative_to(root).as_posix()] = scores | {"tp": tp, "fp": fp, "fn": fn}
    return figures


def to_obb_metrics(metrics: Metrics) -> OBBMetrics:
    """Return the same figures under Ultralytics' names. As there, ``box`` has a row for each class with instances."""
    names = dict(enumerate(metrics.classes))
    result = OBBMetrics(names)
    result.nt_per_class = np.array([figures.instances for figures in metrics.classes.values()])
    result.nt_per_image = np.array([figures.images for figures in metrics.classes.values()])
    result.confusion_matrix = ConfusionMatrix(names, task="obb")
    result.confusion_matrix.matrix = metrics.confusion.astype(float)

    scored = {index: name for index, name in names.items() if name in metrics.curves}
    curves = [metrics.curves[name] for name in scored.values()]
    box = result.box
    box.nc = len(names)
    box.ap_class_index = np.array(list(scored), int)
    box.all_ap = np.array([metrics.aps[name] for name in scored.values()])
    box.p = np.array([metrics.classes[name].precision for name in scored.values()])
    box.r = np.array([metrics.classes[name].recall for name in scored.values()])
    box.f1 = 2 * box.p * box.r / np.maximum(box.p + box.r, np.finfo(float).tiny)
    box.px = _GRID
    box.prec_values = np.array([_precision_by_recall(curve) for curve in curves])
    by_score = np.array([curve.at(_GRID) for curve in curves]).reshape(len(curves), 3, len(_GRID))
    box.p_curve, box.r_curve, box.f1_curve = by_score.swapaxes(0, 1)
    box.image_metrics = _image_metrics(metrics.by_image)
    return result
