"""Reading a frame tile by tile. An image that is run whole is its own single tile."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rstyolo.imagery.windows import Overview, preview_of, read_window
from rstyolo.inference.frames import Frame
from rstyolo.inference.ground import open_scene
from rstyolo.inference.layout import Layout, Region
from rstyolo.utils import console
from rstyolo.utils.errors import UserError

_MANY_TILES = 16  # from here on, a scene gets a progress bar


class Tile(NamedTuple):
    """One region of a frame. A frame may end with a tile that has none, and the error if reading it failed."""

    frame: Frame
    layout: Layout
    region: Region | None = None
    pixels: np.ndarray | None = None  # of a large window, perhaps shrunk already
    last: bool = False
    error: UserError | None = None
    table: np.ndarray | None = None  # what the detector finds in it, if the search for a scale has run it already


def _within_area(frame: Frame, regions: Sequence[Region]) -> Sequence[Region]:
    if frame.area is None:
        return regions
    import shapely

    return [region for region in regions if frame.area.intersects(shapely.box(*region.window))]


def read_regions(
    frame: Frame, layout: Layout, regions: Sequence[Region], overview: Overview | None = None
) -> Iterator[Tile]:
    """Yield the tiles of some regions, without those that hold no data. A scene's pixels join the ``overview``."""
    if frame.scene is None:
        assert frame.pixels is not None
        for region in regions:
            x0, y0, x1, y1 = region.window
            yield Tile(frame, layout, region, frame.pixels[y0:y1, x0:x1])
        return
    shown = len(regions) >= _MANY_TILES
    with open_scene(frame) as raster, console.progress("Tiles", len(regions), shown=shown) as advance:
        for region in regions:
            x0, y0, x1, y1 = region.window
            if not layout.tile or not raster.is_blank(region.window):
                size = layout.size(x1 - x0, y1 - y0, region.scale)
                pixels = read_window(raster, region.window, size, overview if region.scale == 1 else None)
                yield Tile(frame, layout, region, pixels)
            advance()


def read_tiles(frame: Frame, layout: Layout, preview: bool) -> Iterator[Tile]:
    """Yield the tiles that cover a frame's area of interest. With ``preview``, a scene gets its ``pixels``."""
    regions = _within_area(frame, layout.regions(frame.width, frame.height))
    if frame.scene is None and regions:
        shown = len(regions) >= _MANY_TILES and frame.index is None
        with console.progress("Tiles", len(regions), shown=shown) as advance:
            for tile in read_regions(frame, layout, regions):
                yield tile._replace(last=tile.region is regions[-1])
                advance()
        return
    overview = preview_of(frame.width, frame.height) if preview and frame.scene else None
    try:
        yield from read_regions(frame, layout, regions, overview)
    except UserError as error:
        yield Tile(frame, layout, last=True, error=error)
        return
    if overview:
        frame.pixels = overview.pixels
    yield Tile(frame, layout, last=True)
