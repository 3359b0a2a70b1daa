"""The files that a validation leaves."""

import json
from collections.abc import Sequence
from pathlib import Path

from rstyolo.data.records import Sample
from rstyolo.evaluation.metrics import Metrics
from rstyolo.structures.detections import Detections
from rstyolo.structures.imagery import Imagery
from rstyolo.utils.files import atomic_write
from rstyolo.visualize.plots.curves import plot_f1, plot_precision_recall
from rstyolo.visualize.plots.errors import plot_angle_errors, plot_confusion
from rstyolo.visualize.plots.examples import LABELS_SHEET, PREDICTIONS_SHEET, draw_examples, draw_worst_angles

_CHARTS = {
    "BoxPR_curve.png": plot_precision_recall,
    "BoxF1_curve.png": plot_f1,
    "confusion_matrix.png": plot_confusion,
    "angle_error.png": plot_angle_errors,
}
_WORST_ANGLES = "worst_angles.jpg"
PLOT_FILES = (*_CHARTS, _WORST_ANGLES, LABELS_SHEET, PREDICTIONS_SHEET)


def write_report(
    folder: Path,
    samples: Sequence[Sample],
    detections: Sequence[Detections],
    metrics: Metrics,
    imagery: Imagery,
    plots: bool,
) -> None:
    """Write ``metrics.json`` and, with ``plots``, the charts and the sheets."""
    with atomic_write(folder / "metrics.json") as scratch:
        scratch.write_text(json.dumps(metrics.to_json(), indent=2, ensure_ascii=False), "utf-8", "backslashreplace")
    if not plots:
        return
    for name, plot in _CHARTS.items():
        plot(folder / name, metrics)
    draw_worst_angles(folder / _WORST_ANGLES, samples, detections, metrics, imagery)
    draw_examples(folder, samples, detections, metrics, imagery)
