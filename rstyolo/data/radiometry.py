"""The one stretch that a dataset gets."""

from collections.abc import Sequence

import numpy as np

from rstyolo.data.records import Sample
from rstyolo.imagery.headers import read_header
from rstyolo.imagery.rasters import open_raster
from rstyolo.imagery.stretch import with_range
from rstyolo.structures.imagery import Imagery
from rstyolo.utils.sampling import evenly_spaced

_HEADERS_READ, _IMAGES_MEASURED, _OBJECTS_MEASURED, _VALUES_AN_IMAGE = 512, 32, 16, 2**17


def fit_imagery(samples: Sequence[Sample], bands: tuple[int, ...] | None = None) -> Imagery:
    """Fix the stretch for a training set. 8-bit images need none.

    The range spans the labelled objects as well as the ground: ships are too few of a scene's pixels to count in it.
    """
    imagery = Imagery(bands and tuple(bands))
    deep = [sample for sample in evenly_spaced(samples, _HEADERS_READ) if read_header(sample.image).deep]
    ground, objects = [], []
    for sample in evenly_spaced(deep, _IMAGES_MEASURED):
        with open_raster(sample.image, imagery) as raster:
            values = raster.scattered_values()
            ground.append(values[:: len(values) // _VALUES_AN_IMAGE + 1])
            for x, y, _, side, _ in evenly_spaced(list(sample.labels.boxes), _OBJECTS_MEASURED):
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
