"""Choosing each frame's layout: by the keys, by its ground resolution, by its size, or else by its content."""

import math
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from rstyolo.backends.base import Backend
from rstyolo.geometry.tiles import Window
from rstyolo.imagery.georeference import find_georeference
from rstyolo.inference.frames import Frame
from rstyolo.inference.ground import stretched
from rstyolo.inference.layout import Layout, Region
from rstyolo.inference.scale_probe import Probe, is_sharp
from rstyolo.inference.scale_search import Ladder, ScaleLevel, Sighting, Tally, octaves
from rstyolo.inference.tiles import Tile, read_tiles
from rstyolo.options.detect import DetectOptions
from rstyolo.utils import console
from rstyolo.utils.errors import UserError

_GSD_TOLERANCE = 1.25
_MOST_GAIN = 4  # however coarse the ground resolution is
_FINEST_GAIN = 1.2  # that the search tries, unless the model was trained on enlarged images
_NEAR = 1.5  # or up to this many times the trained gain
_USUAL_GAIN = 0.7  # for a model that does not say at which it was trained
_HEAVY_SHRINKING = 6
_LARGEST_READ = 10240  # side of a window that the search reads from a scene
_LONGEST_WAIT = 10  # frames between the searches in a video
_MOST_SEARCHES = 30  # after this many that found something, the choice stays
_CHECKED_WINDOWS = 5


class Choice(NamedTuple):
    """A frame as the network will see it, its layout, and why that is not the default, if it is not."""

    frame: Frame
    layout: Layout
    reason: str = ""
    tables: Mapping[tuple[Layout, Region | None], np.ndarray] = {}  # of the tiles that the search has run

    def tiles(self, preview: bool) -> Iterator[Tile]:
        """Yield the frame's tiles. Those that the search has run come with their table in place of their pixels."""
        for tile in read_tiles(self.frame, self.layout, preview):
            table = self.tables.get((tile.layout, tile.region))
            yield tile if table is None else tile._replace(pixels=None, table=table)


@dataclass
class _Series:
    """Images of one size from one video, folder or caller."""

    ladder: Ladder
    gain: float = 1.0
    searches: int = 0
    fruitful_searches: int = 0
    wait: int = 0  # frames until the next search

    @property
    def is_settled(self) -> bool:
        return self.ladder.is_settled or self.fruitful_searches >= _MOST_SEARCHES


@dataclass
class ScaleMemory:
    """What one model's searches have found. Pipelines that follow one another may share it."""

    series: dict[tuple[object, ...], _Series] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return ScaleMemory, ()  # a copy starts empty, since a lock cannot be copied


class ScaleChooser:
    """Chooses for frames in the order in which they come, so the result does not depend on threads."""

    def __init__(self, backend: Backend, default: Layout, options: DetectOptions, memory: ScaleMemory) -> None:
        self._backend, self.default, self.options, self._memory = backend, default, options, memory
        self.meta = meta = backend.meta
        given = options.tile, options.imgsz, options.overlap, options.scales or None
        self._is_overruled = meta.fixed_scale or any(value is not None for value in given)
        if options.gsd and self._is_overruled:
            console.warn("gsd= has no effect beside tile=, imgsz=, overlap= or scales=, which set the scale themselves")
        elif options.gsd and not meta.gsd:
            console.warn("gsd= has no effect, since this model knows no ground resolution: train it with gsd=")

    def choose(self, frame: Frame) -> Choice:
        """Return how a frame is resampled, cut and scaled."""
        gsd = self.options.gsd
        path = None if self.options.calibration else frame.path  # a calibration has set the geometry already
        if path and (georeference := find_georeference(path, self.options.crs)):
            along_x, along_y = georeference.ground_resolution
            ground = along_x * frame.width * along_y * frame.height
            frame = stretched(frame, along_x / along_y / self.meta.pixel_aspect)
            gsd = gsd or math.sqrt(ground / (frame.width * frame.height))
        if self._is_overruled:
            return Choice(frame, self.default)
        if gsd and self.meta.gsd:
            return self._by_ground(frame, gsd)
        if self._is_ordinary(frame):
            return Choice(frame, self.default)
        probe = Probe(self._backend, frame, self.options)
        try:
            with self._memory.lock:
                gain = self._by_content(probe)
        except UserError:  # a damaged scene; reading its tiles reports it
            return Choice(frame, self.default)
        return Choice(frame, self._layout(frame, gain), "as its content needs", probe.tables)

    def _default_gain(self, frame: Frame) -> float:
        return self.default.gain_for(frame.width, frame.height)

    def _layout(self, frame: Frame, gain: float) -> Layout:
        return self.default if gain == self._default_gain(frame) else self.default.at_gain(gain, self.meta)

    def _at_gain(self, frame: Frame, gain: float, reason: str) -> Choice:
        return Choice(frame, self._layout(frame, gain), reason)

    def _by_ground(self, frame: Frame, gsd: float) -> Choice:
        finest, coarsest = self.meta.gsd
        if finest / _GSD_TOLERANCE <= gsd / self._default_gain(frame) <= coarsest * _GSD_TOLERANCE:
            return Choice(frame, self.default)
        trained = math.sqrt(finest * coarsest)
        if gsd / trained > _MOST_GAIN:
            return self._at_gain(
                frame, _MOST_GAIN, f"but {gsd:.3g} m a pixel is too coarse for the trained {trained:.3g} m"
            )
        return self._at_gain(frame, gsd / trained, f"from {gsd:.3g} m a pixel to the trained {trained:.3g} m")

    def _is_ordinary(self, frame: Frame) -> bool:
        side = max(frame.width, frame.height)
        return side <= (self.default.tile or max(self.default.fit)) or self.meta.is_ordinary(side)

    def _trained_gain(self) -> float | None:
        """Return the gain at which the model saw its training images, if that is known and was about one figure."""
        if self.default.tile:
            return self.default.gain
        return self.meta.imgsz / self.meta.usual_side if self.meta.usual_side else None

    def _new_ladder(self, frame: Frame) -> Ladder:
        side, default, trained = min(self.default.fit), self._default_gain(frame), self._trained_gain()
        least = min(default, side / max(frame.width, frame.height) / math.sqrt(2))
        if frame.scene and max(frame.width, frame.height) > _LARGEST_READ:
            least = side / _LARGEST_READ
        most = max(_FINEST_GAIN, _NEAR * (trained or 0), 2 * least)
        levels = [ScaleLevel(gain, self._windows(frame, gain)) for gain in octaves(default, least, most, trained)]
        return Ladder(levels, default, trained, may_be_usual=default == trained or not self.meta.image_sides)

    def _probed_layout(self, frame: Frame, gain: float) -> Layout:
        layout = self._layout(frame, gain)
        is_cut_by_graph = layout.tile and layout.unscaled
        return layout.at_gain(gain, self.meta) if is_cut_by_graph else layout

    def _windows(self, frame: Frame, gain: float) -> np.ndarray:
        return self._probed_layout(frame, gain).windows(frame.width, frame.height)

    def _by_content(self, probe: Probe) -> float:
        frame = probe.frame
        place = frame.path.parent if frame.path else frame.video and frame.source
        key = place, frame.width, frame.height, self.default
        if key not in self._memory.series:
            self._memory.series[key] = _Series(self._new_ladder(frame))
        series = self._memory.series[key]
        is_known = series.is_settled or series.ladder.is_likely
        if frame.path and is_known and not self._still_suits(probe, series.ladder):
            own = self._searched(probe, self._new_ladder(frame))
            return own.gain() if own.has_found else series.gain
        if series.is_settled:
            return series.gain
        if series.wait and frame.path is None:
            series.wait -= 1
            return series.gain
        found_before = series.ladder.clearest.tally.sure
        ladder = self._searched(probe, series.ladder)
        series.gain = ladder.gain() if ladder.has_found else self._safe_gain(probe, ladder)
        series.wait = min(series.searches, _LONGEST_WAIT)
        series.searches += 1
        series.fruitful_searches += ladder.has_found and ladder.clearest.tally.sure > found_before + 0.1
        return series.gain

    def _searched(self, probe: Probe, ladder: Ladder) -> Ladder:
        ladder.search(_bounds(probe.frame), partial(self._sight, probe))
        return ladder

    def _sight(self, probe: Probe, gain: float, window: Window) -> Sighting | None:
        tile = probe.read(self._probed_layout(probe.frame, gain), window)
        return None if tile is None else Sighting(is_sharp(tile), partial(probe.detect, tile))

    def _samples(self, probe: Probe, ladder: Ladder, level: ScaleLevel) -> list[Sighting]:
        """Return a few windows of a level, away from those that the search has tried."""
        points = ladder.next_points(_bounds(probe.frame), _CHECKED_WINDOWS)
        sightings = (self._sight(probe, level.gain, window) for window in sorted(set(map(level.window_at, points))))
        return list(filter(None, sightings))

    def _safe_gain(self, probe: Probe, ladder: Ladder) -> float:
        """Return the gain for an image in which the search found nothing: a few objects may lie elsewhere in it."""
        default, trained = ladder.default, self._trained_gain()
        if self.default.tile or default > (trained / 2 if trained else 1 / _HEAVY_SHRINKING):
            return default
        usual = ladder.nearest(trained or _USUAL_GAIN)
        finer = ladder.nearest(2 * usual.gain)  # a photograph that is enlarged a little still looks sharp
        sharp = [sighting.is_sharp for sighting in self._samples(probe, ladder, finer)]
        return usual.gain if sum(sharp) >= len(sharp) / 2 else default

    def _still_suits(self, probe: Probe, ladder: Ladder) -> bool:
        """Tell whether an image is like the others of its folder, which its size alone does not show."""
        level, tally = ladder.clearest, Tally()
        for sighting in self._samples(probe, ladder, level):
            tally.add(sighting.detect().conf)
        return tally.clarity >= level.tally.clarity / 3


def _bounds(frame: Frame) -> Window:
    if frame.area is None or frame.area.is_empty:
        return 0, 0, frame.width, frame.height
    x0, y0, x1, y1 = np.clip(frame.area.bounds, 0, (frame.width, frame.height) * 2).astype(int).tolist()
    return x0, y0, x1, y1
