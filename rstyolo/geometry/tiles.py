"""Where the tiles of a scene lie."""

import numpy as np

from rstyolo.utils.errors import UserError

Window = tuple[int, int, int, int]
"""x0, y0, x1, y1 in pixels of the image."""


def default_overlap(tile: int) -> int:
    """Return the overlap that goes with a tile size when none is given: 200 px for 1024, as is usual on DOTA."""
    return round(tile * 200 / 1024)


def check_overlap(overlap: int, tile: int) -> None:
    """Refuse an overlap with which tiles would hardly move on."""
    most = int(0.9 * tile)
    if not 0 <= overlap <= most:
        raise UserError(f"overlap={overlap} does not fit tile={tile}: it must be from 0 to {most}")


def tile_windows(width: int, height: int, tile: int, overlap: int) -> np.ndarray:
    """Cover an image with (N, 4) integer x0, y0, x1, y1 windows, row by row.

    Neighbours share at least ``overlap`` pixels. The last window of a row or column is moved back to end at the edge,
    so a window is smaller than ``tile`` only where the image is.
    """
    lasts = max(width - tile, 0), max(height - tile, 0)
    x, y = np.meshgrid(*(np.append(np.arange(0, last, tile - overlap), last) for last in lasts))
    return np.stack((x, y, np.minimum(x + tile, width), np.minimum(y + tile, height)), -1).reshape(-1, 4)
