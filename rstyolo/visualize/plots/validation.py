"""The files that a validation leaves."""

import json
from collections.abc import Sequence
from pathlib import Path

from rstyolo.data.records import Sample
from rstyolo.evaluation.metrics import Metrics
from rstyolo.imagery.writing import write_image
from rstyolo.structures.detections import Detections
from rstyolo.structures.imagery import Imagery
from rstyolo.utils.files import atomic_write
from rstyolo.utils.sampling import evenly_spaced
from rstyolo.visualize.plots.curves import plot_precision
from rstyolo.visualize.plots.errors import draw_worst_angles, plot_angle_errors, plot_confusion
from rstyolo.visualize.plots.labels import as_detections, draw_scaled, shrunk_image
from rstyolo.visualize.sheets import sheet


def write_report(
    folder: Path,
    samples: Sequence[Sample],
    detections: Sequence[Detections],
    metrics: Metrics,
    imagery: Imagery,
    plots: bool,
) -> None:
    """Write ``metrics.json`` and, with ``plots``, the curves and the sheets."""
    with atomic_write(folder / "metrics.json") as scratch:
        scratch.write_text(json.dumps(metrics.to_json(), indent=2, ensure_ascii=False), "utf-8")
    if not plots:
        return
    plot_precision(folder, metrics)
    plot_confusion(folder / "confusion_matrix.png", samples, detections, metrics)
    plot_angle_errors(folder / "angle_error.png", metrics)
    draw_worst_angles(folder / "worst_angles.jpg", samples, detections, metrics, imagery)
    names, shown = tuple(metrics.classes), evenly_spaced(range(len(samples)), 9)
    labelled, predicted = [], []
    for index in shown:
        sample, found = samples[index], detections[index]
        image = shrunk_image(sample, imagery, 1000 if len(shown) <= 4 else 640)
        labelled.append(draw_scaled(image, sample.width, as_detections(sample), names, show_conf=False))
        predicted.append(draw_scaled(image, sample.width, found[found.conf >= (metrics.best_conf or 0.25)], names))
    captions = [samples[index].image.name for index in shown]
    write_image(folder / "val_batch0_labels.jpg", sheet(labelled, captions))
    write_image(folder / "val_batch0_pred.jpg", sheet(predicted, captions))
