"""Sheets of validation images: some with labels and detections drawn, and the worst angles close up."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from rstyolo.data.records import Sample
from rstyolo.evaluation.metrics import Metrics
from rstyolo.imagery.rasters import open_raster
from rstyolo.imagery.resize import resize, scaled_size
from rstyolo.imagery.windows import read_window
from rstyolo.imagery.writing import write_image
from rstyolo.structures.detections import Detections
from rstyolo.structures.imagery import Imagery
from rstyolo.utils import console
from rstyolo.utils.errors import UserError
from rstyolo.utils.sampling import evenly_spaced
from rstyolo.visualize.samples import as_detections, draw_scaled, shrunk_image
from rstyolo.visualize.sheets import sheet

LABELS_SHEET, PREDICTIONS_SHEET = "val_batch0_labels.jpg", "val_batch0_pred.jpg"
_EXAMPLES, _WORST, _CELL = 9, 16, 256
_GREEN, _RED = (80, 255, 80), (60, 60, 255)


def draw_examples(
    folder: Path, samples: Sequence[Sample], detections: Sequence[Detections], metrics: Metrics, imagery: Imagery
) -> None:
    """Draw some images twice: with their labels, and with their detections."""
    names, shown = tuple(metrics.classes), evenly_spaced(range(len(samples)), _EXAMPLES)
    labelled, predicted, captions = [], [], []
    for index in shown:
        sample, found = samples[index], detections[index]
        try:
            image = shrunk_image(sample, imagery, 1000 if len(shown) <= 4 else 640)
        except UserError as error:  # saved predictions are scored without reading the pixels
            console.warn(str(error), "Not drawn")
            continue
        labelled.append(draw_scaled(image, sample.width, as_detections(sample), names, show_conf=False))
        predicted.append(draw_scaled(image, sample.width, found[found.conf >= metrics.conf], names))
        captions.append(sample.image.name)
    if captions:
        write_image(folder / LABELS_SHEET, sheet(labelled, captions))
        write_image(folder / PREDICTIONS_SHEET, sheet(predicted, captions))


def _close_up(sample: Sample, label: np.ndarray, detection: np.ndarray, imagery: Imagery) -> np.ndarray:
    """Draw the (4, 2) corners of a label and of its detection on the part of the image round them."""
    centre = label.mean(0)
    reach = 0.7 * np.ptp(label, axis=0).max() + 4
    image_size = np.array([sample.width, sample.height])
    low = np.clip(centre - reach, 0, image_size - 1).astype(int)
    high = np.clip(centre + reach, low + 1, image_size).astype(int)
    width, height = (high - low).tolist()
    size = scaled_size(width, height, _CELL / max(width, height))
    with open_raster(sample.image, imagery) as raster:
        pixels = read_window(raster, (*low.tolist(), *high.tolist()), size, None)
    picture = resize(pixels, *size).copy()
    for corners, colour in ((label, _GREEN), (detection, _RED)):
        points = np.rint((corners - low) * size / (high - low)).astype(np.int32, order="C")
        cv2.polylines(picture, [points], True, colour, 1, cv2.LINE_AA)
    return picture


def draw_worst_angles(
    path: Path, samples: Sequence[Sample], detections: Sequence[Detections], metrics: Metrics, imagery: Imagery
) -> None:
    """Show the matches with the largest angle errors: labels in green, detections in red.

    They are ranked with near-squares folded, since a swapped near-square looks right and would fill the sheet.
    """
    worst = metrics.matches[np.argsort(-metrics.matches.folded_error)[:_WORST]]
    pictures, captions = [], []
    for image, label, row, error in zip(worst.image, worst.label, worst.detection, worst.folded_error, strict=True):
        sample = samples[image]
        with suppress(UserError):
            pictures.append(_close_up(sample, sample.labels.corners[label], detections[image][row].corners[0], imagery))
            captions.append(f"{np.degrees(error):.1f} deg  {sample.image.name}")
    if pictures:
        write_image(path, sheet(pictures, captions))
