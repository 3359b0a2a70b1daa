"""Curves over epochs, recall and score."""

import csv
from pathlib import Path

import numpy as np

from rstyolo.evaluation.metrics import Metrics
from rstyolo.visualize.plots.figure import figure, plain

_MOST_NAMED = 20


def plot_results(path: Path) -> None:
    """Draw every loss and score of a ``results.csv`` beside it."""
    with path.open(newline="") as file:
        rows = list(csv.DictReader(file))
    columns = [name for name in rows[0] if name.startswith(("train/", "metrics/"))]
    with figure(path.with_suffix(".png"), (15, 6), tight=True) as drawn:
        for axes, name in zip(drawn.subplots(2, -(-len(columns) // 2)).flat, columns, strict=False):
            values, angle = np.array([row[name] or "nan" for row in rows], float), name.endswith("theta")
            axes.plot([int(row["epoch"]) for row in rows], np.degrees(values) if angle else values, marker=".")
            axes.set(title=name + " (°)" * angle, xlabel="epoch")


def plot_precision(folder: Path, metrics: Metrics) -> None:
    """Draw each class's precision against recall, and its F1 against the score threshold, at IoU 0.5."""
    names, thresholds = tuple(metrics.classes), np.linspace(0, 1, 201)
    for file, x, y in (("BoxPR_curve.png", "recall", "precision"), ("BoxF1_curve.png", "conf", "F1")):
        with figure(folder / file, (8, 5.5), names) as drawn:
            axes = drawn.add_axes((0.08, 0.1, 0.64, 0.83))
            for name, curve in metrics.curves.items():
                label = plain(name, names.index(name))
                if y == "F1":
                    axes.plot(thresholds, curve.at(thresholds)[2], label=label)
                else:
                    recall, precision = curve.envelope()
                    points = np.r_[0, recall, recall[-1:]], np.r_[precision[:1], precision, 0]
                    axes.step(*points, label=f"{label} {metrics.classes[name].map50:.3f}")
            axes.set(xlim=(0, 1), ylim=(0, 1.02), xlabel=x, ylabel=y)
            axes.set_title("At true IoU 0.5", y=1)
            if 0 < len(metrics.curves) <= _MOST_NAMED:
                axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
