"""From a file's bands and range of values to 8-bit colour."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rstyolo.imagery.outliers import ground_values, value_range
from rstyolo.structures.imagery import Imagery
from rstyolo.utils.errors import UserError

_UNIT_FACTORS = (16, 255, 4095, 10_000, 65_535)  # between 12 and 16 bits, and between counts and 0 to 1
_UNIT_TOLERANCE = 1.35  # how well the brightest ground must agree with the training images' after such a factor
_WELL_EXPOSED = 0.6  # share of the full scale that an ordinary picture reaches


def band_numbers(count: int, bands: Sequence[int] | None, source: object = "the image") -> list[int]:
    """Return the one or three bands, from 1, to take of an image that has ``count``."""
    if bands is None:
        return [1, 2, 3] if count >= 3 else [1]
    listed = ",".join(map(str, bands))
    if len(bands) not in (1, 3):
        raise UserError(f"bands={listed} must name one band, or three as red, green and blue")
    if min(bands) < 1 or max(bands) > count:
        raise UserError(f"bands={listed} does not fit {source}, whose bands are numbered 1 to {count}")
    return list(bands)


def _band_range(groups: Sequence[np.ndarray]) -> tuple[float, float]:
    groups = [values for values in (group[np.isfinite(group)] for group in groups) if len(values)]
    if not groups:
        return 0.0, 1.0
    lows, highs = zip(*map(value_range, groups), strict=True)
    low, high = min(lows), max(highs)
    if low == high:  # nearly flat: the few other values are all there is to see
        values = np.concatenate(groups)
        low, high = float(values.min()), float(values.max())
    if low == high:
        low = min(low, 0.0)
    return low, high if high > low else low + 1


def with_range(imagery: Imagery, *groups: np.ndarray) -> Imagery:
    """Return ``imagery`` with a range that spans each group of (N, bands) values, but for its tails and NaN."""
    ranges = [_band_range([group[:, band] for group in groups]) for band in range(groups[0].shape[1])]
    low, high = zip(*ranges, strict=True)
    return replace(imagery, low=low, high=high)


def suits(imagery: Imagery, values: np.ndarray) -> bool:
    """Tell whether ``imagery`` has a range, and these values may be in its unit, however dark or bright they are."""
    values = values[np.isfinite(values)]
    if imagery.low is None or imagery.high is None or not values.size:
        return False
    low, high = min(imagery.low), max(imagery.high)
    middle, top = np.percentile(values, (50, 99.9))
    if high <= 0:  # decibels, whose ratios mean nothing
        return bool(2 * low - high < top and middle < 2 * high - low)
    is_reflectance = top < 2 and high > 100 and (values % 1).any()
    return bool(not is_reflectance and top >= low / 4 and middle < 1.5 * high)


def _picture_scale(values: np.ndarray, brightest: float) -> int | None:
    """Return 1 or 255 if the values are an 8-bit picture in a wider type, divided by 255 or not."""
    for full_scale in (1, 255):
        if values.min() >= 0 and values.max() <= full_scale:
            levels = values * (255 / full_scale)
            is_quantised = abs(levels - levels.round()).max() < 0.07  # float16 is no more exact
            return full_scale if is_quantised or brightest >= _WELL_EXPOSED * full_scale else None
    return None


def _in_other_unit(trained: Imagery, own: Imagery) -> Imagery | None:
    """Return the trained range in the unit of an image with its ``own`` range, if a usual factor relates the two."""
    if not (trained.low and trained.high and own.high):
        return None
    for factor in (*_UNIT_FACTORS, *(1 / factor for factor in _UNIT_FACTORS)):
        low, high = (tuple(end * factor for end in ends) for ends in (trained.low, trained.high))
        if max(high) / _UNIT_TOLERANCE < max(own.high) < max(high) * _UNIT_TOLERANCE:
            return replace(trained, low=low, high=high)
    return None


def choose_stretch(imagery: Imagery, colours: np.ndarray) -> Imagery:
    """Return the stretch for a deep image, from (H, W, bands) float pixels that stand for all of it.

    That is the model's own if the image is in its unit. Else it is the model's in the image's unit, no stretch for an
    8-bit picture in a wider type, or the range of the image's ground.
    """
    ground = ground_values(colours)
    if not ground.any():  # nothing to see
        return imagery if imagery.low else with_range(imagery, ground)
    if suits(imagery, ground):
        return imagery
    own = with_range(imagery, ground)
    if converted := _in_other_unit(imagery, own):
        return converted
    if full_scale := _picture_scale(colours[np.isfinite(colours)], max(own.high or ())):
        return replace(imagery, low=(0.0,), high=(float(full_scale),))
    return own


def colours_to_bgr8(colours: np.ndarray, imagery: Imagery) -> np.ndarray:
    """Stretch (H, W, 1) grey or (H, W, 3) red, green and blue to (H, W, 3) BGR. 8-bit values stay; NaN turns black."""
    planes = []
    for band in range(colours.shape[2]):
        plane = colours[..., band]
        if plane.dtype != np.uint8 and imagery.low and imagery.high:
            low = imagery.low[band % len(imagery.low)]
            high = imagery.high[band % len(imagery.high)]
            plane = np.fmin(np.fmax(plane, low), high)  # fmax also replaces NaN
            plane = ((plane - low) * (255 / (high - low)) + 0.5).astype(np.uint8)
        planes.append(plane)
    red, green, blue = planes if len(planes) == 3 else planes * 3
    return np.stack((blue, green, red), -1)
