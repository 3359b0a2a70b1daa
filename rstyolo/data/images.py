"""Whole images as the network sees them, and the one stretch that a data set gets."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from rstyolo.card import Imagery
from rstyolo.data.headers import read_header
from rstyolo.data.rasters import open_raster
from rstyolo.data.records import Sample
from rstyolo.data.stretch import with_range

T = TypeVar("T")
_HEADERS_READ, _IMAGES_MEASURED, _OBJECTS_MEASURED, _VALUES_AN_IMAGE = 512, 32, 16, 2**17


def read_image(path: Path, imagery: Imagery | None = None) -> np.ndarray:
    """Read an image as (H, W, 3) 8-bit BGR, turned as its EXIF data says. Raises ``UserError`` if it is unreadable."""
    with open_raster(Path(path), imagery) as raster:
        return raster.read_whole()


def spread(items: Sequence[T], count: int) -> list[T]:
    """Pick at most ``count`` items, evenly from first to last."""
    return [items[index] for index in np.linspace(0, len(items) - 1, min(count, len(items))).round().astype(int)]


def fit_imagery(samples: Sequence[Sample], bands: tuple[int, ...] | None = None) -> Imagery:
    """Fix the stretch for a training set. 8-bit images need none.

    The range spans the labelled objects as well as the ground: ships are too few of a scene's pixels to count in it.
    """
    imagery = Imagery(bands and tuple(bands))
    deep = [sample for sample in spread(samples, _HEADERS_READ) if read_header(sample.image).deep]
    ground, objects = [], []
    for sample in spread(deep, _IMAGES_MEASURED):
        with open_raster(sample.image, imagery) as raster:
            values = raster.scattered_values()
            ground.append(values[:: len(values) // _VALUES_AN_IMAGE + 1])
            for x, y, _, side, _ in spread(list(sample.labels.boxes), _OBJECTS_MEASURED):
                reach = min(side / 2, 32)
                x0, x1 = np.clip((x - reach, x + reach + 1), 0, raster.width).astype(int)
                y0, y1 = np.clip((y - reach, y + reach + 1), 0, raster.height).astype(int)
                if x0 < x1 and y0 < y1:
                    objects.append(raster.colours((x0, y0, x1, y1)).reshape(-1, values.shape[1]))
    if not ground:
        return imagery
    count = max(values.shape[1] for values in ground)  # grey images may lie among coloured ones
    groups = ([np.broadcast_to(part, (len(part), count)) for part in group] for group in (ground, objects) if group)
    return with_range(imagery, *map(np.concatenate, groups))
