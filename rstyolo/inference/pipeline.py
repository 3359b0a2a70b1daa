"""The one way from pixels to detections, for predict, track, val and the validation inside training."""

import math
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rstyolo.backends.base import Backend
from rstyolo.geometry.tiles import Window
from rstyolo.imagery.rasters import open_raster
from rstyolo.imagery.windows import PREVIEW_SIDE, preview_of, read_window
from rstyolo.inference.frames import Frame
from rstyolo.inference.layout import Layout
from rstyolo.inference.postprocess import COLUMNS, candidates, suppress_and_vote, to_detections
from rstyolo.inference.tile_merging import merge_tiles
from rstyolo.inference.views import make_views
from rstyolo.options.detect import DetectOptions
from rstyolo.structures.detections import Detections
from rstyolo.structures.imagery import Imagery
from rstyolo.utils import console
from rstyolo.utils.errors import UserError
from rstyolo.utils.threads import parallel_map

_MANY_TILES = 16  # from here on, a scene gets a progress bar
_HEAVY_SHRINKING = 8
_HELD_PIXELS = 2**25  # of the images that wait for one run of the network


class _Piece(NamedTuple):
    """One window of a frame. A piece without a window closes its frame, unless the frame failed half-way."""

    frame: Frame
    window: Window | None = None
    scale: float = 1.0
    pixels: np.ndarray | None = None
    last: bool = False
    error: UserError | None = None


def _counted(windows: list[tuple[Window, float]], frame: Frame) -> Iterator[tuple[Window, float]]:
    with console.progress("Tiles", len(windows), shown=len(windows) >= _MANY_TILES and frame.index is None) as advance:
        for window in windows:
            yield window
            advance()


class Pipeline:
    """A back end with the keys that decide what it detects."""

    def __init__(self, backend: Backend, keys: DetectOptions, quiet: bool = False) -> None:
        """With ``quiet``, it does not say how it cuts or shrinks images."""
        self.backend, self.keys, self.meta, self.quiet = backend, keys, backend.meta, quiet
        self.layout = Layout.choose(self.meta, backend.shape, keys)
        self.imagery: Imagery = replace(self.meta.imagery, bands=keys.bands) if keys.bands else self.meta.imagery
        if wrong := [index for index in keys.classes or () if not 0 <= index < len(self.meta.names)]:
            raise UserError(f"classes={wrong} is not among this model's classes, 0 to {len(self.meta.names) - 1}")
        self._said: set[str] = set()

    def detect(self, frame: Frame, preview: bool = False) -> Detections:
        """Return one frame's detections with the least delay. With ``preview``, a scene gets its ``pixels``."""
        chunks = self._chunks(self._pieces(frame, preview), self.keys.batch or 1)
        return next(self._assembled(map(self._run, chunks), None))[1]

    def stream(
        self, frames: Iterable[Frame], preview: bool = False, skipped: list[str] | None = None
    ) -> Generator[tuple[Frame, Detections], None, None]:
        """Yield each frame with its detections, in order, at the highest rate.

        A scene that turns out to be damaged is reported and added to ``skipped``; without that list, it raises.
        """
        pieces = (piece for frame in frames for piece in self._pieces(frame, preview))
        side = min(self.layout.tile * self.layout.gain, 8192) if self.layout.tile else max(self.layout.fit)
        batch = self.keys.batch or max(1, min(32, int(self.backend.batch_pixels / side**2)))
        yield from self._assembled(parallel_map(self._run, self._chunks(pieces, batch), self.backend.streams), skipped)

    def detect_files(self, paths: Sequence[Path]) -> list[Detections]:
        """Return the detections of each image file."""
        detections = []
        with console.progress("Validating", len(paths)) as advance:
            for _, found in self.stream(parallel_map(lambda path: Frame.read(path, self.imagery), paths)):
                detections.append(found)
                advance()
        return detections

    def _say_once(self, kind: str) -> bool:
        first = kind not in self._said
        self._said.add(kind)
        return first

    def _announce(self, frame: Frame, windows: int) -> None:
        layout, size = self.layout, f"{frame.source} ({frame.width} × {frame.height} px)"
        shrinking = max(frame.width / layout.fit[0], frame.height / layout.fit[1])
        if windows > 1 and not self.quiet and self._say_once("tiles"):
            reason = "" if self.keys.tile else ", as the model was trained; tile=False runs it whole"
            console.note(f"Cutting {size} into {windows} tiles of {layout.tile} px, overlap {layout.overlap}{reason}")
        unasked = self.keys.tile is None and not layout.tile and max(frame.width, frame.height) > PREVIEW_SIDE
        if unasked and shrinking > _HEAVY_SHRINKING and not self.quiet and self._say_once("shrunk"):
            console.warn(f"{size} is shrunk {shrinking:.0f} times to fit the model; for small objects, give tile=N")

    def _pieces(self, frame: Frame, preview: bool) -> Iterator[_Piece]:
        windows = self.layout.windows(frame.width, frame.height)
        self._announce(frame, len(windows))
        if frame.scene is None:
            assert frame.pixels is not None
            for number, ((x0, y0, x1, y1), scale) in enumerate(_counted(windows, frame), 1):
                yield _Piece(frame, (x0, y0, x1, y1), scale, frame.pixels[y0:y1, x0:x1], number == len(windows))
            return
        overview = preview_of(frame.width, frame.height) if preview else None
        try:
            with open_raster(frame.scene, frame.imagery) as raster:
                for window, scale in _counted(windows, frame):
                    if len(windows) == 1 or not raster.is_blank(window):
                        size = self.layout.size(window[2] - window[0], window[3] - window[1], scale)
                        pixels = read_window(raster, window, size, overview if scale == 1 else None)
                        yield _Piece(frame, window, scale, pixels)
        except UserError as error:
            yield _Piece(frame, last=True, error=error)
        else:
            frame.pixels = overview.pixels if overview else None
            yield _Piece(frame, last=True)

    @staticmethod
    def _chunks(pieces: Iterable[_Piece], batch: int) -> Iterator[list[_Piece]]:
        chunk, held = [], 0
        for piece in pieces:
            chunk.append(piece)
            held += 0 if piece.pixels is None else math.prod(piece.pixels.shape[:2])
            if len(chunk) >= batch or held >= _HELD_PIXELS:
                yield chunk
                chunk, held = [], 0
        if chunk:
            yield chunk

    def _run(self, chunk: list[_Piece]) -> list[tuple[_Piece, np.ndarray]]:
        """Return each piece's table of objects. Views of one shape share a run of the network."""
        alike = defaultdict(list)
        for number, piece in enumerate(chunk):
            if piece.window and piece.pixels is not None:
                for view in make_views(piece.pixels, piece.window, piece.scale, self.layout, self.keys.augment):
                    alike[view.canvas.shape].append((number, view))
        tables: list[list[np.ndarray]] = [[] for _ in chunk]
        for group in alike.values():
            for start in range(0, len(group), len(chunk)):
                part = group[start : start + len(chunk)]
                images = part[0][1].canvas[None] if len(part) == 1 else np.stack([view.canvas for _, view in part])
                for (number, view), *outputs in zip(part, *self.backend(images), strict=True):
                    tables[number].append(candidates(outputs[0], outputs[1], view.to_image, self.keys))
        return [
            (piece._replace(pixels=None), suppress_and_vote(views or [np.zeros((0, COLUMNS))], self.keys))
            for piece, views in zip(chunk, tables, strict=True)
        ]

    def _assembled(
        self, chunks: Iterable[list[tuple[_Piece, np.ndarray]]], skipped: list[str] | None
    ) -> Iterator[tuple[Frame, Detections]]:
        tiles: list[tuple[np.ndarray, Window, float]] = []
        for piece, table in (pair for chunk in chunks for pair in chunk):
            if piece.window:
                tiles.append((table, piece.window, piece.scale))
            if piece.error and skipped is None:
                raise piece.error
            if piece.error and skipped is not None:
                console.warn(str(piece.error), "Skipped")
                skipped.append(piece.frame.source)
            elif piece.last:
                yield piece.frame, self._merged(piece.frame, tiles or [(table, (0, 0, 0, 0), 1.0)])
            if piece.last:
                tiles = []

    def _merged(self, frame: Frame, tiles: list[tuple[np.ndarray, Window, float]]) -> Detections:
        table = tiles[0][0] if len(tiles) == 1 else merge_tiles(tiles, frame.width, frame.height, self.keys)
        found, cap = to_detections(table, self.meta, self.keys.conf), self.keys.max_det
        if cap and len(found) > cap:
            if self._say_once(f"cap {frame.source}"):
                console.warn(f"{frame.source}: max_det={cap} dropped {len(found) - cap} detections")
            return found[:cap]
        return found
