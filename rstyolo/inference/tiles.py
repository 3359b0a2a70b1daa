"""Reading a frame tile by tile. An image that is run whole is its own single tile."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rstyolo.geometry.tiles import Window
from rstyolo.imagery.rasters import open_raster
from rstyolo.imagery.windows import preview_of, read_window
from rstyolo.inference.frames import Frame
from rstyolo.inference.layout import Layout
from rstyolo.utils import console
from rstyolo.utils.errors import UserError

_MANY_TILES = 16  # from here on, a scene gets a progress bar


class Tile(NamedTuple):
    """One window of a frame. A scene ends with a tile that has no window, and the error if reading it failed."""

    frame: Frame
    layout: Layout
    window: Window | None = None
    scale: float = 1.0
    pixels: np.ndarray | None = None
    last: bool = False
    error: UserError | None = None


def _with_progress(windows: list[tuple[Window, float]], frame: Frame) -> Iterator[tuple[Window, float]]:
    with console.progress("Tiles", len(windows), shown=len(windows) >= _MANY_TILES and frame.index is None) as advance:
        for window in windows:
            yield window
            advance()


def read_tiles(frame: Frame, layout: Layout, preview: bool) -> Iterator[Tile]:
    """Yield a frame's tiles, without those that hold no data. With ``preview``, a scene gets its ``pixels``."""
    windows = layout.windows(frame.width, frame.height)
    if frame.scene is None:
        assert frame.pixels is not None
        for number, (window, scale) in enumerate(_with_progress(windows, frame), 1):
            x0, y0, x1, y1 = window
            yield Tile(frame, layout, window, scale, frame.pixels[y0:y1, x0:x1], last=number == len(windows))
        return
    overview = preview_of(frame.width, frame.height) if preview else None
    try:
        with open_raster(frame.scene, frame.imagery) as raster:
            for window, scale in _with_progress(windows, frame):
                if len(windows) > 1 and raster.is_blank(window):
                    continue
                size = layout.size(window[2] - window[0], window[3] - window[1], scale)
                pixels = read_window(raster, window, size, overview if scale == 1 else None)
                yield Tile(frame, layout, window, scale, pixels)
    except UserError as error:
        yield Tile(frame, layout, last=True, error=error)
    else:
        frame.pixels = overview.pixels if overview else None
        yield Tile(frame, layout, last=True)
