"""The one way from pixels to detections, for predict, track, val and the validation inside training."""

import math
from collections.abc import Generator, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rstyolo.backends.base import Backend
from rstyolo.geometry.boxes import fold_angles
from rstyolo.geometry.calibration import Calibration
from rstyolo.inference.calibrated import CalibratedCamera, CalibratedGraph
from rstyolo.inference.frames import Frame
from rstyolo.inference.ground import unstretched
from rstyolo.inference.layout import MAX_INPUT_SIDE, Layout
from rstyolo.inference.postprocess import COLUMNS, to_detections
from rstyolo.inference.scale_choice import Choice, ScaleChooser, ScaleMemory
from rstyolo.inference.second_stage import read_frames, refine
from rstyolo.inference.tile_merging import TileTable, merge_tiles
from rstyolo.inference.tiles import Tile
from rstyolo.inference.views import detect_in_tiles
from rstyolo.options.detect import DetectOptions
from rstyolo.structures.detections import Detections
from rstyolo.structures.imagery import Imagery
from rstyolo.utils import console
from rstyolo.utils.errors import UserError
from rstyolo.utils.threads import parallel_map

_OVERRULE = "tile= or imgsz= overrules"
_HELD_PIXELS = 2**25  # of the images that wait for one run of the network
_LARGEST_BATCH = 32


class _TileResult(NamedTuple):
    tile: Tile  # without its pixels
    table: np.ndarray  # a row for each object


class _FrameResult(NamedTuple):
    frame: Frame
    tables: list[TileTable]


def _batches(tiles: Iterable[Tile], size: int) -> Iterator[list[Tile]]:
    batch, held = [], 0
    for tile in tiles:
        batch.append(tile)
        held += 0 if tile.pixels is None else math.prod(tile.pixels.shape[:2])
        if len(batch) >= size or held >= _HELD_PIXELS:
            yield batch
            batch, held = [], 0
    if batch:
        yield batch


def _by_frame(batches: Iterable[list[_TileResult]], skipped: list[str] | None) -> Iterator[list[_FrameResult]]:
    """Yield the frames that each batch completes, if there are any."""
    tables = []
    for batch in batches:
        complete = []
        for tile, table in batch:
            if tile.region:
                tables.append(TileTable(table, tile.region.window, tile.region.scale))
            if not tile.last:
                continue
            if tile.error is None:
                complete.append(_FrameResult(tile.frame, tables))
            elif skipped is None:
                if complete:
                    yield complete
                raise tile.error
            else:
                console.warn(str(tile.error), "Skipped")
                skipped.append(tile.frame.source)
            tables = []
        if complete:
            yield complete


class Pipeline:
    """A back end with the options that decide what it detects."""

    def __init__(
        self, backend: Backend, options: DetectOptions, quiet: bool = False, memory: ScaleMemory | None = None
    ) -> None:
        """With ``quiet``, it does not say how it cuts or shrinks images. ``memory`` holds earlier searches."""
        if options.best_conf:
            if backend.meta.best_conf is None:
                raise UserError("this model stores no best threshold: `rstyolo val` prints one, to give as conf=")
            options = replace(options, conf=backend.meta.best_conf)
        self.backend, self.options, self.quiet = backend, options, quiet
        self.meta = backend.meta
        self.layout = Layout.choose(self.meta, backend.shape, options)
        if backend.end_to_end:
            self.layout = self.layout.for_end_to_end_graph(self.meta, options)
        self.imagery: Imagery = replace(self.meta.imagery, bands=options.bands) if options.bands else self.meta.imagery
        self.refiner = backend.refiner if options.refine else None
        if backend.end_to_end and self.meta.refiner and not options.refine:
            raise UserError("this graph has its second stage built in: export it again with refine=False")
        if unknown := [index for index in options.classes or () if not 0 <= index < len(self.meta.names)]:
            raise UserError(f"classes={unknown} is not among this model's classes, 0 to {len(self.meta.names) - 1}")
        self.graph = CalibratedGraph.of(backend, options)
        self.camera = CalibratedCamera(self.graph.calibration) if self.graph else None
        if options.calibration:
            self.camera = CalibratedCamera(Calibration.read(options.calibration))
            if not quiet:
                console.note(self.camera.calibration.summary)
        self._chooser = ScaleChooser(backend, self.layout, options, memory or ScaleMemory())
        self._said: set[str] = set()

    def layout_for(self, frame: Frame) -> Choice:
        """Return how one frame is resampled, cut and scaled. For a large one, this may search."""
        return self._chooser.choose(frame)

    def detect(self, frame: Frame, preview: bool = False) -> Detections:
        """Return one frame's detections with the least delay. With ``preview``, a scene gets its ``pixels``."""
        ((_, detections),) = self._finish([self._run_frame(frame, preview)])
        return detections

    def propose(self, frame: Frame) -> tuple[Frame, Detections]:
        """Return what the second stage would be given: the frame, perhaps stretched, and boxes down to weak ones."""
        result = self._run_frame(frame, preview=False)
        return result.frame, self._merge(result)

    def stream(
        self, frames: Iterable[Frame], preview: bool = False, skipped: list[str] | None = None
    ) -> Generator[tuple[Frame, Detections], None, None]:
        """Yield each frame with its detections, in order, at the highest rate.

        A scene that turns out to be damaged is reported and added to ``skipped``; without that list, it raises.
        """
        tiles = (tile for frame in frames for tile in self._tiles(frame, preview))
        batches = parallel_map(self._run_batch, _batches(tiles, self._batch_size()), self.backend.streams)
        results = _by_frame(batches, skipped)
        finished = (
            parallel_map(self._finish, results, self.backend.streams) if self.refiner else map(self._finish, results)
        )
        for group in finished:
            yield from group

    def _batch_size(self) -> int:
        layout = self.layout
        side = min(layout.tile * layout.gain, MAX_INPUT_SIDE) if layout.tile else max(layout.fit)
        return self.options.batch or max(1, min(_LARGEST_BATCH, int(self.backend.batch_pixels / side**2)))

    def _first_time(self, topic: str) -> bool:
        first = topic not in self._said
        self._said.add(topic)
        return first

    def _announce(self, original: Frame, choice: Choice) -> None:
        frame, layout, reason = choice.frame, choice.layout, choice.reason
        image = f"{original.source} ({original.width} × {original.height} px)"
        if frame is not original:
            image += f", stretched to {frame.width} × {frame.height} px for the shape of its ground pixels,"
        gain = layout.gain_for(frame.width, frame.height)
        size = f"at {gain:.3g} times its size"
        if layout.tile and not layout.unscaled and max(frame.width, frame.height) > layout.tile:
            if not reason and not self.options.tile:
                reason = "as the model was trained"
            if self._first_time("tiles"):
                count = len(layout.regions(frame.width, frame.height))
                tiles = f"{count} tiles of {layout.tile} px, overlap {layout.overlap}"
                console.note(f"Cutting {image} into {tiles}" + (f", {size}, {reason}; {_OVERRULE}" if reason else ""))
        elif (reason or frame is not original) and self._first_time("whole"):
            console.note(f"Running {image} whole, {size}" + (f", {reason}; {_OVERRULE}" if reason else ""))
        if self.backend.end_to_end and layout != self.layout and self._first_time("deployment"):
            keys = f"tile={layout.tile} imgsz={min(layout.fit)}"
            console.warn(f"the graph does not do this by itself: for other programs, export it again with {keys}")

    def _tiles(self, frame: Frame, preview: bool) -> Iterator[Tile]:
        if self.graph:  # it runs in _finish
            return iter([Tile(frame, self.layout, last=True)])
        if self.camera:
            frame = self.camera.from_above(frame)
        choice = self.layout_for(frame)
        if not self.quiet:
            self._announce(frame, choice)
        return choice.tiles(preview)

    def _run_frame(self, frame: Frame, preview: bool) -> _FrameResult:
        batches = _batches(self._tiles(frame, preview), self.options.batch or 1)
        return next(_by_frame(map(self._run_batch, batches), None))[0]

    def _run_batch(self, tiles: list[Tile]) -> list[_TileResult]:
        tables = detect_in_tiles(self.backend, tiles, self.options)
        return [_TileResult(tile._replace(pixels=None), table) for tile, table in zip(tiles, tables, strict=True)]

    def _merge(self, result: _FrameResult) -> Detections:
        frame, tables = result
        if len(tables) > 1:
            return to_detections(merge_tiles(tables, frame.width, frame.height, self.options), self.meta)
        return to_detections(tables[0].table if tables else np.zeros((0, COLUMNS)), self.meta)

    def _finish(self, results: list[_FrameResult]) -> list[tuple[Frame, Detections]]:
        frames = [result.frame for result in results]
        detections = [self.graph.detect(result.frame) if self.graph else self._merge(result) for result in results]
        if self.refiner and self.meta.refiner:
            reading = read_frames(frames, detections, self.refiner, self.meta.refiner.views)
            detections = refine(detections, reading, self.meta, self.options)
        return list(map(self._select, frames, detections))

    def _select(self, frame: Frame, detections: Detections) -> tuple[Frame, Detections]:
        options = self.options
        wanted = detections.conf >= options.conf
        if options.classes is not None:
            wanted &= np.isin(detections.cls, options.classes)
        detections = detections[wanted]
        if options.max_det and len(detections) > options.max_det:
            if self._first_time(f"cap {frame.source}"):
                dropped = len(detections) - options.max_det
                console.warn(f"{frame.source}: max_det={options.max_det} dropped {dropped} detections")
            detections = detections[: options.max_det]
        if self.graph:
            return frame, detections
        detections = replace(detections, xywhr=fold_angles(detections.xywhr, detections.cls, self.meta.symmetry))
        return self.camera.locate(frame, detections) if self.camera else unstretched(frame, detections)
