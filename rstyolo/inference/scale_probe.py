"""Trying single tiles of a frame for the search of a scale, so that the final pass need not run them again."""

from dataclasses import replace

import cv2
import numpy as np

from rstyolo.backends.base import Backend
from rstyolo.geometry.tiles import Window
from rstyolo.imagery.resize import resize, scaled_size
from rstyolo.inference.frames import Frame
from rstyolo.inference.layout import Layout, Region
from rstyolo.inference.postprocess import SCORE, VOTING_SHARE, suppress_and_vote, to_detections
from rstyolo.inference.tiles import Tile, read_regions
from rstyolo.inference.views import candidates_in_tiles
from rstyolo.options.detect import DetectOptions
from rstyolo.structures.detections import Detections

_PROBING = DetectOptions(conf=0.1, vote=False)  # fixed, so that val and predict choose the same scale
_SHARP = 0.8  # enlarged photographs have less detail
_SHARP_GAIN = 0.6  # detail is judged at no more than this gain, since few sensors are sharp to the last pixel


class Probe:
    """Reads and runs tiles of one frame, and keeps what the user's options make of them."""

    def __init__(self, backend: Backend, frame: Frame, options: DetectOptions) -> None:
        self._backend, self.frame, self._options = backend, frame, options
        self.tables: dict[tuple[Layout, Region | None], np.ndarray] = {}
        self._found: dict[tuple[Layout, Region | None], Detections] = {}

    def read(self, layout: Layout, window: Window) -> Tile | None:
        """Return a tile at the size at which it is run; None if it holds no data."""
        x0, y0, x1, y1 = window
        for tile in list(read_regions(self.frame, layout, [Region(window)])):
            assert tile.pixels is not None
            return tile._replace(pixels=resize(tile.pixels, *layout.size(x1 - x0, y1 - y0, 1)))
        return None

    def detect(self, tile: Tile) -> Detections:
        """Return what the detector alone finds in a tile, with keys that are always the same."""
        key = tile.layout, tile.region
        if key not in self._found:
            self._found[key] = self._run(tile)
        return self._found[key]

    def _run(self, tile: Tile) -> Detections:
        options = self._options
        lenient = replace(options, conf=min(options.conf, _PROBING.conf), augment=False)
        ((found,),) = candidates_in_tiles(self._backend, [tile], lenient)
        if not options.augment:
            voters = found[found[:, SCORE] >= options.conf * VOTING_SHARE]
            (self.tables[tile.layout, tile.region],) = suppress_and_vote([[voters]], options)
        (table,) = suppress_and_vote([[found[found[:, SCORE] >= _PROBING.conf]]], _PROBING)
        return to_detections(table, self._backend.meta)


def is_sharp(tile: Tile) -> bool:
    """Tell whether a resized tile has about as much contrast in its finest octave as in the next."""
    assert tile.pixels is not None and tile.region
    x0, y0, x1, y1 = tile.region.window
    size = scaled_size(x1 - x0, y1 - y0, min(tile.layout.gain_for(x1 - x0, y1 - y0), _SHARP_GAIN))
    grey = resize(cv2.cvtColor(tile.pixels, cv2.COLOR_BGR2GRAY), *size).astype(np.float32)
    middle, coarse = (cv2.GaussianBlur(grey, (0, 0), sigma) for sigma in (1, 2))
    return bool(abs(grey - middle).mean() + 1e-3 >= _SHARP * abs(middle - coarse).mean())
