"""The one stretch that a dataset gets."""

from collections.abc import Iterator, Sequence

import numpy as np

from rstyolo.data.records import Sample
from rstyolo.imagery.headers import read_header
from rstyolo.imagery.outliers import ground_values
from rstyolo.imagery.rasters import Raster, open_raster
from rstyolo.imagery.stretch import with_range
from rstyolo.structures.imagery import Imagery
from rstyolo.utils.sampling import evenly_spaced

_HEADERS_READ, _IMAGES_MEASURED, _OBJECTS_MEASURED, _VALUES_AN_IMAGE = 512, 32, 16, 2**17


def _object_values(raster: Raster, boxes: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the (N, bands) values in the middle of some of the boxes."""
    for x, y, _, short_side, _ in evenly_spaced(list(boxes), _OBJECTS_MEASURED):
        reach = min(short_side / 2, 32)
        x0, x1 = np.clip((x - reach, x + reach + 1), 0, raster.width).astype(int)
        y0, y1 = np.clip((y - reach, y + reach + 1), 0, raster.height).astype(int)
        if x0 < x1 and y0 < y1:
            colours = raster.colours((x0, y0, x1, y1))
            yield colours.reshape(-1, colours.shape[2])


def fit_imagery(samples: Sequence[Sample], bands: tuple[int, ...] | None = None) -> Imagery:
    """Fix the stretch for a training set. 8-bit images need none.

    The range spans the labelled objects as well as the ground: ships are too few of a scene's pixels to count in it.
    Clouds, glare and fill values do not count.
    """
    imagery = Imagery(bands and tuple(bands))
    deep = [sample for sample in evenly_spaced(samples, _HEADERS_READ) if read_header(sample.image).deep]
    ground: list[np.ndarray] = []
    objects: list[np.ndarray] = []
    for sample in evenly_spaced(deep, _IMAGES_MEASURED):
        with open_raster(sample.image, imagery) as raster:
            values = ground_values(raster.mosaic())
            ground.append(values[:: len(values) // _VALUES_AN_IMAGE + 1])
            objects += _object_values(raster, sample.labels.boxes[~sample.labels.ignored])
    if not ground:
        return imagery
    count = max(values.shape[1] for values in ground)  # grey images may lie among coloured ones

    def joined(parts: list[np.ndarray]) -> np.ndarray:
        return np.concatenate([np.zeros((0, count)), *(np.broadcast_to(part, (len(part), count)) for part in parts)])

    on_ground, on_objects = joined(_without_overcast(ground)), joined(objects)
    return with_range(imagery, on_ground, on_objects)


def _without_overcast(ground: list[np.ndarray]) -> list[np.ndarray]:
    """Leave out the images that are nearly all cloud, where there is too little ground to tell it from."""
    seen = [values for values in ground if len(values)]
    tops = [np.percentile(values, 99.9) for values in seen]
    usual_top = np.percentile(tops, 75, method="lower") if tops else 0
    return [values for values in seen if usual_top <= 0 or np.median(values) < 2 * usual_top]
