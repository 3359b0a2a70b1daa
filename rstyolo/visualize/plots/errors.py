"""Where a detector goes wrong: classes, and angles."""

from pathlib import Path
from typing import Any

import numpy as np

from rstyolo.evaluation.metrics import Metrics
from rstyolo.visualize.plots.figure import class_label, figure

_MOST_CLASSES, _MOST_POINTS = 30, 5000
_BIN_DEG = 10
_MARKS_DEG = (0, 0.1, 0.3, 1, 3, 10, 30, 90)


def plot_confusion(path: Path, metrics: Metrics) -> None:
    """Draw which classes are taken for which, at the score threshold of precision and recall."""
    names, counts = tuple(metrics.classes), metrics.confusion
    side = min(6 + 0.3 * len(names), 14)
    with figure(path, (side, side), names) as drawn:
        axes = drawn.add_axes((0.26, 0.24, 0.7, 0.7), xlabel="true", ylabel="predicted")
        shares = counts / np.maximum(counts.sum(0), 1)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        axes.set_title(f"conf ≥ {metrics.conf:.2f}, IoU > 0.5", y=1)
        if len(names) <= _MOST_CLASSES:
            labels = [*(class_label(name, index) for index, name in enumerate(names)), "background"]
            axes.set_xticks(range(len(labels)), labels, rotation=60, ha="right")
            axes.set_yticks(range(len(labels)), labels)
            for row, column in zip(*counts.nonzero(), strict=True):
                colour = "white" if shares[row, column] > 0.6 else "black"
                axes.text(column, row, counts[row, column], ha="center", va="center", color=colour)


def _draw_by_true_angle(axes: Any, metrics: Metrics) -> None:
    """An angle code with a jump shows a peak at its boundary."""
    matches = metrics.matches
    angles, errors = np.degrees(matches.true_theta), np.degrees(matches.angle_error)
    edges = np.arange(-90, 91, _BIN_DEG)
    counts = np.histogram(angles, edges)[0]
    sums = np.histogram(angles, edges, weights=np.degrees(matches.folded_error))[0]
    means = np.where(counts, sums / np.maximum(counts, 1), np.nan)
    shown = np.arange(len(matches)) % (len(matches) // _MOST_POINTS + 1) == 0
    ordinary, swapped = shown & ~matches.swapped, shown & matches.swapped
    axes.plot(angles[ordinary], errors[ordinary], ".", alpha=0.3, label="matches")
    axes.plot(edges[:-1] + _BIN_DEG / 2, means, marker="o", label=f"mean of each {_BIN_DEG}°")
    if swapped.any():
        axes.plot(angles[swapped], errors[swapped], "x", color="grey", label="near-squares, swapped (folded in means)")
    axes.set(xlabel="true angle (°)", ylabel="angle error (°)", xlim=(-90, 90), xticks=range(-90, 91, 30))
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False, fontsize="small")


def _draw_by_class(axes: Any, metrics: Metrics) -> None:
    matches, names = metrics.matches, tuple(metrics.classes)
    counts = np.bincount(matches.classes)
    commonest = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _MOST_CLASSES)]
    errors, labels = [], []
    for index in np.sort(commonest).tolist():
        errors.append(np.degrees(matches.angle_error[matches.classes == index]))
        order = metrics.rules.symmetry[index]
        labels.append(class_label(names[index], index) + (f" (mod {360 / order:.4g}°)" if order > 1 else ""))
    if errors:
        axes.boxplot(errors, whis=(5, 95), widths=0.5, flierprops={"marker": ".", "alpha": 0.3})
    axes.set_xticks(range(1, len(labels) + 1), labels, rotation=45, ha="right")
    axes.set_title("By class: median, quartiles, 5% and 95%", y=1, fontsize="medium")


def plot_angle_errors(path: Path, metrics: Metrics) -> None:
    """Draw the angle error against the true angle, and for each class."""
    with figure(path, (13, 5.5), tuple(metrics.classes)) as drawn:
        by_angle = drawn.add_axes((0.055, 0.24, 0.48, 0.68))
        by_class = drawn.add_axes((0.58, 0.24, 0.405, 0.68))
        _draw_by_true_angle(by_angle, metrics)
        _draw_by_class(by_class, metrics)
        for axes in (by_angle, by_class):
            axes.set_yscale("symlog", linthresh=0.1, linscale=0.5)
            axes.set_yticks(_MARKS_DEG, [f"{mark:g}" for mark in _MARKS_DEG])
            axes.set_ylim(0, 110)
            axes.grid(axis="y", alpha=0.3)
