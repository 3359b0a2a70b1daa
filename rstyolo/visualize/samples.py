"""A dataset's images, shrunk, with their labels or detections on them."""

from collections.abc import Sequence

import numpy as np

from rstyolo.data.records import Sample
from rstyolo.imagery.rasters import open_raster
from rstyolo.imagery.resize import resize, scaled_size
from rstyolo.imagery.windows import read_window
from rstyolo.structures.detections import Detections
from rstyolo.structures.imagery import Imagery
from rstyolo.visualize.boxes import draw


def as_detections(sample: Sample, headings: bool = False) -> Detections:
    """Return the labels that count, in the form in which they can be drawn."""
    labels = sample.labels
    found = Detections(labels.boxes, np.ones(len(labels)), labels.classes, labels.headings if headings else None)
    return found[~labels.ignored]


def shrunk_image(sample: Sample, imagery: Imagery, side: int) -> np.ndarray:
    """Read an image with its longer side at ``side`` pixels."""
    size = scaled_size(sample.width, sample.height, side / max(sample.width, sample.height))
    with open_raster(sample.image, imagery) as raster:
        return resize(read_window(raster, (0, 0, sample.width, sample.height), size, None), *size)


def draw_scaled(
    image: np.ndarray, width: int, found: Detections, names: Sequence[str], show_conf: bool = True
) -> np.ndarray:
    """Draw detections on a resized copy of an image that was ``width`` pixels wide."""
    return draw(image, found.scaled(image.shape[1] / width), names, show_conf=show_conf)
