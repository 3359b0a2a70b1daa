"""Reading a scene in bounded memory, whatever its size."""

import numpy as np

from rstyolo.geometry.tiles import Window, tile_windows
from rstyolo.imagery.rasters import Raster
from rstyolo.imagery.resize import resize, scaled_size

PREVIEW_SIDE = 4096
_BLOCK = 2048


class Overview:
    """A shrunk copy of a window of a scene, filled in part by part."""

    def __init__(self, window: Window, size: tuple[int, int]) -> None:
        self.pixels = np.zeros((size[1], size[0], 3), np.uint8)
        self._origin = np.array(window[:2] * 2)
        self._gain = np.tile(np.divide(size, np.subtract(window[2:], window[:2])), 2)

    def add(self, window: Window | np.ndarray, pixels: np.ndarray) -> None:
        """Fill in a part, given in the scene's coordinates."""
        x0, y0, x1, y1 = np.rint((window - self._origin) * self._gain).astype(int).tolist()
        if x0 < x1 and y0 < y1:
            self.pixels[y0:y1, x0:x1] = resize(pixels, x1 - x0, y1 - y0)


def preview_of(width: int, height: int) -> Overview:
    """Return an empty preview of a whole scene."""
    return Overview((0, 0, width, height), scaled_size(width, height, min(1, PREVIEW_SIDE / max(width, height))))


def read_window(raster: Raster, window: Window, size: tuple[int, int], preview: Overview | None) -> np.ndarray:
    """Read a window that will be resized to ``size``; a large one comes shrunk already. Its pixels join the preview."""
    width, height = window[2] - window[0], window[3] - window[1]
    if width * height <= max(4 * size[0] * size[1], PREVIEW_SIDE**2):
        pixels = raster.read(window)
        if preview:
            preview.add(window, pixels)
        return pixels
    shrunk = Overview(window, (min(2 * size[0], width), min(2 * size[1], height)))
    for block in tile_windows(width, height, _BLOCK, 0) + window[:2] * 2:
        pixels = raster.read(block)
        for overview in filter(None, (shrunk, preview)):
            overview.add(block, pixels)
    return shrunk.pixels
