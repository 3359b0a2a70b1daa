"""What a dataset's labels look like."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rstyolo.data.records import Dataset, Sample
from rstyolo.evaluation.matching import GroundTruth
from rstyolo.visualize.plots.figure import class_label, figure

_MOST_CLASSES, _MOST_POINTS, _ANGLE_BINS = 30, 5000, 36


def input_gains(samples: Sequence[Sample], imgsz: int, tile: int | None) -> np.ndarray:
    """Return by how much each sample is scaled on its way into the network."""
    return np.array([imgsz / (tile or max(sample.width, sample.height)) for sample in samples])


def plot_labels(path: Path, dataset: Dataset, samples: Sequence[Sample], gains: np.ndarray) -> None:
    """Draw counts by class, sizes as the network sees them, and an angle rose. ``gains`` scales each sample."""
    truth = GroundTruth.gather(samples)
    truth = truth[~truth.ignored]
    boxes = truth.boxes
    counts = np.bincount(truth.classes, minlength=len(dataset.names))
    with figure(path, (15, 5), dataset.names, tight=True) as drawn:
        commonest = np.argsort(-counts, kind="stable")[:_MOST_CLASSES]
        labels = [class_label(dataset.names[index], index) for index in commonest]
        axes = drawn.add_subplot(131, title="Labels by class")
        axes.bar_label(axes.barh(range(len(commonest)), counts[commonest], tick_label=labels))
        axes.invert_yaxis()

        long_sides, short_sides = boxes[:, 2:4].T * gains[truth.image]
        step = len(boxes) // _MOST_POINTS + 1
        axes = drawn.add_subplot(132, title="Sides at imgsz (px)", xlabel="long", ylabel="short")
        axes.loglog(long_sides[::step], short_sides[::step], ".", alpha=0.4)

        bin_width = np.pi / _ANGLE_BINS
        heights, _ = np.histogram((boxes[:, 4] + bin_width / 2) % np.pi, _ANGLE_BINS, (0, np.pi))
        axes = drawn.add_subplot(133, projection="polar", title="Direction of the long side, as on screen")
        axes.bar(np.arange(2 * _ANGLE_BINS) * bin_width, np.tile(heights, 2), bin_width)  # a side points both ways
        axes.set(theta_direction=-1, yticklabels=[])
