"""From a file's bands and range of values to 8-bit colour."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rstyolo.structures.imagery import Imagery
from rstyolo.utils.errors import UserError

_TAIL_PERCENT = 0.05
"""This share of the values at either end is clipped, so that a few hot pixels do not set the range."""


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


def with_range(imagery: Imagery, *groups: np.ndarray) -> Imagery:
    """Return ``imagery`` with a range that spans each group of (N, bands) values, but for its outliers and NaN."""
    low, high = [], []
    for band in range(groups[0].shape[1]):
        columns = [group[np.isfinite(group[:, band]), band] for group in groups]
        ends = [np.percentile(column, (_TAIL_PERCENT, 100 - _TAIL_PERCENT)) for column in columns if len(column)]
        least, most = (np.min(ends), np.max(ends)) if ends else (0, 0)
        if ends and least == most:  # nearly flat: the few other values are all there is to see
            least, most = np.concatenate(columns).min(), np.concatenate(columns).max()
        low.append(float(least if most > least else min(least, 0)))
        high.append(float(most) if most > low[-1] else low[-1] + 1)
    return replace(imagery, low=tuple(low), high=tuple(high))


def colours_to_bgr8(colours: np.ndarray, imagery: Imagery) -> np.ndarray:
    """Stretch (H, W, 1) grey or (H, W, 3) red, green and blue to (H, W, 3) BGR. 8-bit values stay; NaN turns black."""
    planes = []
    if colours.dtype != np.uint8 and imagery.low is None:
        step = max(1, round((colours.shape[0] * colours.shape[1] / 2**20) ** 0.5))
        imagery = with_range(imagery, colours[::step, ::step].reshape(-1, colours.shape[2]).astype(np.float32))
    for band in range(colours.shape[2]):
        plane = colours[..., band]
        if plane.dtype != np.uint8 and imagery.low and imagery.high:
            low, high = imagery.low[band % len(imagery.low)], imagery.high[band % len(imagery.high)]
            plane = np.fmin(np.fmax(plane.astype(np.float32), low), high)  # fmax also replaces NaN
            plane = ((plane - low) * (255 / (high - low)) + 0.5).astype(np.uint8)
        planes.append(plane)
    return np.stack(planes[::-1] * (3 // len(planes)), -1)


def to_bgr8(pixels: np.ndarray, imagery: Imagery) -> np.ndarray:
    """Turn (H, W) or (H, W, C) pixels, in the file's band order (red first), into (H, W, 3) 8-bit BGR.

    Deeper pixels with no range in ``imagery`` are stretched by their own.
    """
    pixels = np.atleast_3d(pixels)
    return colours_to_bgr8(pixels[..., np.subtract(band_numbers(pixels.shape[2], imagery.bands), 1)], imagery)
