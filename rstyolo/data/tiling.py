"""Cuts scenes into training tiles, once. Only pixels are cached, so a corrected label needs no new tiles."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from rstyolo.data.areas import cut_sample
from rstyolo.data.records import Sample
from rstyolo.geometry.boxes import envelopes
from rstyolo.geometry.tiles import Window, tile_windows
from rstyolo.imagery.headers import read_header
from rstyolo.imagery.integrity import cache_key
from rstyolo.imagery.rasters import open_raster
from rstyolo.imagery.resize import PAD_VALUE
from rstyolo.structures.imagery import Imagery
from rstyolo.utils import console
from rstyolo.utils.files import atomic_write, cache_folder
from rstyolo.utils.sampling import evenly_spaced
from rstyolo.utils.threads import CORES

_PADDING = (PAD_VALUE,) * 3
_DECODED_BYTES = 4 * 2**30  # of all the scenes that are open at once


def _save_tile(path: Path, pixels: np.ndarray, tile: int) -> None:
    height, width = pixels.shape[:2]
    padded = cv2.copyMakeBorder(pixels, 0, tile - height, 0, tile - width, cv2.BORDER_CONSTANT, value=_PADDING)
    _, encoded = cv2.imencode(path.suffix, padded)
    with atomic_write(path) as scratch:
        scratch.write_bytes(encoded.data)


def _choose_tiles(sample: Sample, tile: int, overlap: int) -> dict[Window, Sample]:
    """Return the tiles with labels, and as many without, row by row."""
    bounds = envelopes(sample.labels.boxes)
    tiles = {}
    for window in tile_windows(sample.width, sample.height, tile, overlap):
        if cut := cut_sample(sample, window, bounds):
            tiles[tuple(window.tolist())] = cut
    empty = [window for window, cut in tiles.items() if not len(cut.labels)]
    kept_empty = set(evenly_spaced(empty, max(len(tiles) - len(empty), 4)))
    return {window: cut for window, cut in tiles.items() if len(cut.labels) or window in kept_empty}


def _tile_scene(sample: Sample, tile: int, overlap: int, imagery: Imagery, cache: Path) -> list[Sample]:
    # Stretched pixels are kept exact; photographs are not worth ten times the disk.
    suffix = ".png" if read_header(sample.image).deep else ".jpg"
    folder = cache / cache_key(sample.image, imagery)
    tiles = {}
    for window, cut in _choose_tiles(sample, tile, overlap).items():
        path = folder / f"{sample.image.stem[:48]}__{tile}__{window[0]}___{window[1]}{suffix}"
        tiles[window] = replace(cut, image=path, width=tile, height=tile)

    def is_known_blank(cut: Sample) -> bool:
        return not len(cut.labels) and cut.image.with_suffix(".blank").exists()

    missing = {window: cut for window, cut in tiles.items() if not cut.image.exists() and not is_known_blank(cut)}
    if missing:
        folder.mkdir(exist_ok=True)
        with open_raster(sample.image, imagery) as raster:
            for window, cut in missing.items():
                if not len(cut.labels) and raster.is_blank(window):
                    cut.image.with_suffix(".blank").touch()
                else:
                    _save_tile(cut.image, raster.read(window), tile)
    return [cut for cut in tiles.values() if not is_known_blank(cut)]


def tile_samples(samples: Sequence[Sample], tile: int, overlap: int, imagery: Imagery) -> list[Sample]:
    """Cut scenes into cached tiles of ``tile`` pixels a side, with their labels.

    The tiles are 8-bit colour with ``imagery`` already applied: read them without it. A scene smaller than a tile is
    padded, so that all keep their scale. Each scene gives as many empty tiles as occupied ones, and at least four.
    """
    cache = cache_folder("tiles")
    largest = max((sample.width * sample.height * 3 for sample in samples), default=1)
    workers = max(1, min(CORES + 1, 16, _DECODED_BYTES // largest))  # one more, to wait for the disk
    tiles: list[Sample] = []
    pool = ThreadPoolExecutor(workers)
    try:
        with console.progress("Cutting tiles", len(samples)) as advance:
            for found in pool.map(lambda sample: _tile_scene(sample, tile, overlap, imagery, cache), samples):
                tiles += found
                advance()
    finally:
        pool.shutdown(cancel_futures=True)
    console.note(f"{len(samples)} scenes give {len(tiles)} tiles of {tile} px, cached in {cache}")
    return tiles
