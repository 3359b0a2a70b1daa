"""Colours and positions for OpenCV's lines."""

import colorsys
from functools import lru_cache

import numpy as np

from rstyolo.visualize.text import Colour

SHIFT = 4  # OpenCV takes positions in sixteenths of a pixel


@lru_cache(4096)
def colour_of(index: int) -> Colour:
    """Return the BGR colour of a class or a track. Hues step by the golden ratio, so that neighbours differ."""
    hue = (0.14 + 0.381966 * index) % 1
    saturation = 0.7 if index // 8 % 2 else 0.95
    red, green, blue = colorsys.hsv_to_rgb(hue, saturation, 1)
    return round(255 * blue), round(255 * green), round(255 * red)


def fixed_point(points: np.ndarray) -> np.ndarray:
    """Return (..., 2) pixel positions as OpenCV takes them with ``SHIFT``: it puts the first pixel's centre at 0, 0."""
    return np.rint((points - 0.5).clip(-1e6, 1e6) * (1 << SHIFT)).astype(np.int32, order="C")
