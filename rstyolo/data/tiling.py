"""Cuts scenes into training tiles, once. Only pixels are cached, so a corrected label needs no new tiles."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from rstyolo.data.records import Labels, Sample
from rstyolo.geometry.boxes import envelopes, to_corners
from rstyolo.geometry.cutting import clip_boxes
from rstyolo.geometry.tiles import tile_windows
from rstyolo.imagery.headers import read_header
from rstyolo.imagery.rasters import open_raster
from rstyolo.imagery.resize import PAD_VALUE
from rstyolo.structures.imagery import Imagery
from rstyolo.utils import console
from rstyolo.utils.files import atomic_write, cache_folder
from rstyolo.utils.sampling import evenly_spaced
from rstyolo.utils.threads import CORES

_PADDING = (PAD_VALUE,) * 3
_DECODED_BYTES = 4 * 2**30  # of all the scenes that are open at once


def _cut_labels(labels: Labels, bounds: np.ndarray, window: np.ndarray) -> Labels:
    """Return the labels of a window, in its pixels. Those wholly inside keep their corners as labelled."""
    near = np.flatnonzero(((bounds[:, :2] < window[2:]) & (bounds[:, 2:] > window[:2])).all(1))
    corners, ignored = labels.corners[near], labels.ignored[near]
    cut = np.flatnonzero(((bounds[near, :2] < window[:2]) | (bounds[near, 2:] > window[2:])).any(1))
    keep = np.ones(len(near), bool)
    if len(cut):
        seen, fitted, scraps = clip_boxes(labels.boxes[near[cut]], tuple(window))
        keep[cut], cut = False, cut[seen]
        keep[cut], corners[cut] = True, to_corners(fitted, labels.headings[near[cut]])
        ignored[cut] |= scraps
    return Labels(corners[keep] - window[:2], labels.classes[near[keep]], ignored[keep])


def _scene_folder(cache: Path, image: Path, imagery: Imagery) -> Path:
    state = image.stat()
    key = repr((str(image.resolve()), state.st_size, state.st_mtime_ns, state.st_ctime_ns, imagery))
    return cache / hashlib.sha256(key.encode()).hexdigest()[:24]


def _tile_scene(sample: Sample, tile: int, overlap: int, imagery: Imagery, cache: Path) -> list[Sample]:
    windows = tile_windows(sample.width, sample.height, tile, overlap)
    bounds = envelopes(sample.labels.boxes)
    labels = [_cut_labels(sample.labels, bounds, window) for window in windows]
    occupied = [index for index, found in enumerate(labels) if len(found)]
    empty = [index for index, found in enumerate(labels) if not len(found)]
    # Stretched pixels are kept exact; photographs are not worth ten times the disk.
    suffix = ".png" if read_header(sample.image).deep else ".jpg"
    folder = _scene_folder(cache, sample.image, imagery)
    paths = {
        index: folder / f"{sample.image.stem[:48]}__{tile}__{windows[index, 0]}___{windows[index, 1]}{suffix}"
        for index in sorted(occupied + evenly_spaced(empty, max(len(occupied), 4)))
    }

    def is_blank(index: int) -> bool:
        return not len(labels[index]) and paths[index].with_suffix(".blank").exists()

    if missing := [index for index, path in paths.items() if not path.exists() and not is_blank(index)]:
        folder.mkdir(exist_ok=True)
        with open_raster(sample.image, imagery) as raster:
            for index in missing:
                if not len(labels[index]) and raster.is_blank(windows[index]):
                    paths[index].with_suffix(".blank").touch()
                    continue
                pixels = raster.read(windows[index])
                if (lacking := np.subtract(tile, pixels.shape[:2])).any():
                    pixels = cv2.copyMakeBorder(
                        pixels, 0, lacking[0], 0, lacking[1], cv2.BORDER_CONSTANT, value=_PADDING
                    )
                with atomic_write(paths[index]) as scratch:
                    scratch.write_bytes(cv2.imencode(suffix, pixels)[1].data)
    return [Sample(path, tile, tile, labels[index]) for index, path in paths.items() if not is_blank(index)]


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
