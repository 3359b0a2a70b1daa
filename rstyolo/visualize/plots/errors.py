"""Where a detector goes wrong: classes, and angles."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from rstyolo.data.records import Sample
from rstyolo.evaluation.matching import confusion
from rstyolo.evaluation.metrics import Metrics
from rstyolo.imagery.rasters import open_raster
from rstyolo.imagery.resize import resize, scaled_size
from rstyolo.imagery.windows import read_window
from rstyolo.imagery.writing import write_image
from rstyolo.structures.detections import Detections
from rstyolo.structures.imagery import Imagery
from rstyolo.visualize.plots.figure import figure, plain
from rstyolo.visualize.sheets import sheet

_MOST_NUMBERED, _MOST_POINTS, _WORST, _CELL = 30, 5000, 16, 256
_GREEN, _RED = (80, 255, 80), (60, 60, 255)


def plot_confusion(path: Path, samples: Sequence[Sample], detections: Sequence[Detections], metrics: Metrics) -> None:
    """Draw which classes are taken for which, at the score threshold with the best F1."""
    names, conf = tuple(metrics.classes), metrics.best_conf or 0.25
    counts = confusion(samples, [found[found.conf >= conf] for found in detections], len(names))
    side = min(6 + 0.3 * len(names), 14)
    with figure(path, (side, side), names) as drawn:
        axes = drawn.add_axes((0.26, 0.24, 0.7, 0.7), xlabel="true", ylabel="predicted")
        shares = counts / np.maximum(counts.sum(0), 1)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        axes.set_title(f"conf ≥ {conf:.2f}, IoU > 0.5", y=1)
        if len(names) <= _MOST_NUMBERED:
            labels = [*(plain(name, index) for index, name in enumerate(names)), "background"]
            axes.set_xticks(range(len(labels)), labels, rotation=60, ha="right")
            axes.set_yticks(range(len(labels)), labels)
            for row, column in zip(*counts.nonzero(), strict=True):
                colour = "white" if shares[row, column] > 0.6 else "black"
                axes.text(column, row, counts[row, column], ha="center", va="center", color=colour)


def plot_angle_errors(path: Path, metrics: Metrics) -> None:
    """Draw the angle error against the true angle: a code with a jump shows a peak at its boundary."""
    angles, errors = np.degrees(metrics.matches.true_theta), np.degrees(metrics.matches.angle_error)
    bins = np.minimum((angles + 90) // 10, 17).astype(int)
    counts = np.bincount(bins, minlength=18)
    means = np.where(counts, np.bincount(bins, errors, 18) / np.maximum(counts, 1), np.nan)
    with figure(path, (8, 4.5)) as drawn:
        axes = drawn.add_axes((0.09, 0.12, 0.88, 0.84), xlabel="true angle (°)", ylabel="angle error (°)")
        step = len(angles) // _MOST_POINTS + 1
        axes.plot(angles[::step], errors[::step], ".", alpha=0.3, label="matches")
        axes.plot(np.arange(-85, 90, 10), means, marker="o", label="mean of each 10°")
        axes.set_yscale("symlog", linthresh=5, linscale=2)
        marks = [0, 1, 2, 3, 5, 10, 30, 90]
        axes.set(xlim=(-90, 90), ylim=(0, 95), xticks=range(-90, 91, 30), yticks=marks, yticklabels=marks)
        axes.legend(loc="upper right")


def _close_up(sample: Sample, label: np.ndarray, found: np.ndarray, imagery: Imagery) -> np.ndarray:
    centre, reach = label.mean(0), 0.7 * np.ptp(label, axis=0).max() + 4
    limit = np.array([sample.width, sample.height])
    low = np.clip(centre - reach, 0, limit - 1).astype(int)
    high = np.clip(centre + reach, low + 1, limit).astype(int)
    width, height = (high - low).tolist()
    size = scaled_size(width, height, _CELL / max(width, height))
    with open_raster(sample.image, imagery) as raster:
        picture = resize(read_window(raster, (*low.tolist(), *high.tolist()), size, None), *size).copy()
    for corners, colour in ((label, _GREEN), (found, _RED)):
        points = np.rint((corners - low) * size / (high - low)).astype(np.int32, order="C")
        cv2.polylines(picture, [points], True, colour, 1, cv2.LINE_AA)
    return picture


def draw_worst_angles(
    path: Path, samples: Sequence[Sample], detections: Sequence[Detections], metrics: Metrics, imagery: Imagery
) -> None:
    """Show the matches with the largest angle errors: labels in green, detections in red."""
    worst = metrics.matches[np.argsort(-metrics.matches.angle_error)[:_WORST]]
    pictures, captions = [], []
    for image, label, row, error in zip(worst.image, worst.label, worst.detection, worst.angle_error, strict=True):
        sample = samples[image]
        pictures.append(_close_up(sample, sample.labels.corners[label], detections[image][row].corners[0], imagery))
        captions.append(f"{np.degrees(error):.1f} deg  {sample.image.name}")
    if pictures:
        write_image(path, sheet(pictures, captions))
