"""Curves over epochs, recall and score."""

import csv
import math
from pathlib import Path
from typing import Any

import numpy as np

from rstyolo.evaluation.metrics import Metrics
from rstyolo.visualize.plots.figure import class_label, figure

_MOST_NAMED = 20


def plot_results(path: Path) -> None:
    """Draw every loss and score of a ``results.csv`` beside it."""
    with path.open(newline="") as file:
        rows = list(csv.DictReader(file))
    epochs = [int(row["epoch"]) for row in rows]
    columns = [name for name in rows[0] if name.startswith(("train/", "metrics/"))]
    with figure(path.with_suffix(".png"), (15, 6), tight=True) as drawn:
        for place, name in enumerate(columns, 1):
            values, title = np.array([row[name] or "nan" for row in rows], float), name
            if name.endswith("theta"):
                values, title = np.degrees(values), f"{name} (°)"
            axes = drawn.add_subplot(2, math.ceil(len(columns) / 2), place, title=title, xlabel="epoch")
            axes.plot(epochs, values, marker=".")


def _curve_axes(drawn: Any, xlabel: str, ylabel: str) -> Any:
    axes = drawn.add_axes((0.08, 0.1, 0.64, 0.83), xlim=(0, 1), ylim=(0, 1.02), xlabel=xlabel, ylabel=ylabel)
    axes.set_title("At true IoU 0.5", y=1)
    return axes


def _add_legend(axes: Any) -> None:
    if 0 < len(axes.lines) <= _MOST_NAMED:
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


def plot_precision_recall(path: Path, metrics: Metrics) -> None:
    """Draw each class's precision against its recall."""
    names = tuple(metrics.classes)
    with figure(path, (8, 5.5), names) as drawn:
        axes = _curve_axes(drawn, "recall", "precision")
        for name, curve in metrics.curves.items():
            recall, precision = curve.envelope()
            label = f"{class_label(name, names.index(name))} {metrics.classes[name].map50:.3f}"
            axes.step(np.r_[0, recall, recall[-1:]], np.r_[precision[:1], precision, 0], label=label)
        _add_legend(axes)


def plot_f1(path: Path, metrics: Metrics) -> None:
    """Draw each class's F1 against the score threshold."""
    names, thresholds = tuple(metrics.classes), np.linspace(0, 1, 201)
    with figure(path, (8, 5.5), names) as drawn:
        axes = _curve_axes(drawn, "conf", "F1")
        for name, curve in metrics.curves.items():
            axes.plot(thresholds, curve.at(thresholds).f1, label=class_label(name, names.index(name)))
        _add_legend(axes)
