"""Running the detector on tiles, and the pictures that it is shown for each."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from rstyolo.backends.base import Backend
from rstyolo.geometry.tiles import Window
from rstyolo.imagery.resize import PAD_VALUE, letterbox
from rstyolo.inference.layout import Layout
from rstyolo.inference.postprocess import COLUMNS, candidates, suppress_and_vote
from rstyolo.inference.tiles import Tile
from rstyolo.options.detect import DetectOptions

_FLIP_CODES = {(True, False): 1, (False, True): 0, (True, True): -1}  # OpenCV's, by (mirror x, mirror y)


@dataclass(frozen=True)
class View:
    """One input of the network."""

    canvas: np.ndarray  # (H, W, 3) uint8 BGR
    to_image: np.ndarray  # (2, 3) map from its pixels to those of the whole image


def make_views(pixels: np.ndarray, window: Window, scale: float, layout: Layout, augment: bool) -> list[View]:
    """Letterbox the pixels of a window, which may have been shrunk already; with ``augment``, in all eight ways."""
    x0, y0, x1, y1 = window
    place = np.array([[(x1 - x0) / pixels.shape[1], 0, x0], [0, (y1 - y0) / pixels.shape[0], y0]])
    upright = _letterboxed(pixels, place, layout.size(x1 - x0, y1 - y0, scale), layout)
    if not augment:
        return [upright]
    transposed = _letterboxed(cv2.transpose(pixels), place[:, [1, 0, 2]], layout.size(y1 - y0, x1 - x0, scale), layout)
    return [upright, *_mirrored(upright), transposed, *_mirrored(transposed)]


def detect_in_tiles(backend: Backend, tiles: Sequence[Tile], options: DetectOptions) -> list[np.ndarray]:
    """Return each tile's table, with a row for each object."""
    tables = suppress_and_vote(candidates_in_tiles(backend, tiles, options), options)
    return [table if tile.table is None else tile.table for tile, table in zip(tiles, tables, strict=True)]


def candidates_in_tiles(backend: Backend, tiles: Sequence[Tile], options: DetectOptions) -> list[list[np.ndarray]]:
    """Return the candidates of each tile's views. Views of one shape share a run of the network."""
    by_shape = defaultdict(list)
    for index, tile in enumerate(tiles):
        if tile.region and tile.pixels is not None:
            for view in make_views(tile.pixels, tile.region.window, tile.region.scale, tile.layout, options.augment):
                by_shape[view.canvas.shape].append((index, view))
    tables: list[list[np.ndarray]] = [[] for _ in tiles]
    for group in by_shape.values():
        for start in range(0, len(group), len(tiles)):
            batch = group[start : start + len(tiles)]
            canvases = [view.canvas for _, view in batch]
            output = backend(canvases[0][None] if len(batch) == 1 else np.stack(canvases))
            for row, (index, view) in enumerate(batch):
                tables[index].append(candidates(output.of_image(row), view.to_image, options))
    return [of_views or [np.zeros((0, COLUMNS))] for of_views in tables]


def _then(inner: np.ndarray, outer: np.ndarray) -> np.ndarray:
    both = outer[:, :2] @ inner
    both[:, 2] += outer[:, 2]
    return both


def _letterboxed(pixels: np.ndarray, place: np.ndarray, size: tuple[int, int], layout: Layout) -> View:
    canvas, back = letterbox(pixels, size, layout.padded(size), PAD_VALUE)
    return View(canvas, _then(back, place))


def _mirrored(view: View) -> list[View]:
    height, width = view.canvas.shape[:2]
    return [
        View(
            cv2.flip(view.canvas, code),
            _then(np.array([[1.0 - 2 * x, 0, x * width], [0, 1.0 - 2 * y, y * height]]), view.to_image),
        )
        for (x, y), code in _FLIP_CODES.items()
    ]
