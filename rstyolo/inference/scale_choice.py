"""Choosing each frame's layout: by the keys, by its ground resolution, by its size, or else by its content."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from rstyolo.geometry.tiles import Window
from rstyolo.imagery.georeference import find_georeference
from rstyolo.imagery.resize import resize, scaled_size
from rstyolo.inference.frames import Frame
from rstyolo.inference.ground import stretched
from rstyolo.inference.layout import Layout, Region
from rstyolo.inference.scale_search import Ladder, Sighting, Tally
from rstyolo.inference.tiles import Tile, read_regions
from rstyolo.options.detect import DetectOptions
from rstyolo.structures.detections import Detections
from rstyolo.structures.metadata import ModelMetadata
from rstyolo.utils import console
from rstyolo.utils.errors import UserError

_GSD_TOLERANCE = 1.25
_MOST_GAIN = 4  # however coarse the ground resolution is
_FINEST_GAIN = 1.2  # that the search tries, unless the model was trained on enlarged images
_NEAR = 1.5  # if the clearest gain is within this ratio of the trained one, that is used
_USUAL_GAIN = 0.7  # for a model that does not say at which it was trained
_HEAVY_SHRINKING = 6
_LARGEST_READ = 10240  # side of a window that the search reads from a scene
_LONGEST_WAIT = 10  # frames between the searches in a video
_MOST_SEARCHES = 30  # after this many that found something, the choice stays
_CHECKED_WINDOWS = 5
_SHARP = 0.8  # enlarged photographs have less detail
_SHARP_GAIN = 0.6  # detail is judged at no more than this gain, since few sensors are sharp to the last pixel


class Choice(NamedTuple):
    """A frame as the network will see it, its layout, and why that is not the default, if it is not."""

    frame: Frame
    layout: Layout
    reason: str = ""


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

    def __init__(
        self,
        meta: ModelMetadata,
        default: Layout,
        options: DetectOptions,
        detect: Callable[[Tile], Detections],
        memory: ScaleMemory,
    ) -> None:
        """``detect`` runs the detector alone, with keys that are always the same."""
        self.meta, self.default, self.options, self._detect, self._memory = meta, default, options, detect, memory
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
        try:
            with self._memory.lock:
                gain = self._by_content(frame)
        except UserError:  # a damaged scene; reading its tiles reports it
            return Choice(frame, self.default)
        return self._at_gain(frame, gain, "as its content needs")

    def _default_gain(self, frame: Frame) -> float:
        return self.default.gain_for(frame.width, frame.height)

    def _at_gain(self, frame: Frame, gain: float, reason: str) -> Choice:
        is_default = gain == self._default_gain(frame)
        return Choice(frame, self.default if is_default else self.default.at_gain(gain, self.meta), reason)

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
        side, default = min(self.default.fit), self._default_gain(frame)
        least = min(default, side / max(frame.width, frame.height) / math.sqrt(2))
        if frame.scene and max(frame.width, frame.height) > _LARGEST_READ:
            least = side / _LARGEST_READ
        most = max(_FINEST_GAIN, _NEAR * (self._trained_gain() or 0), 2 * least)
        return Ladder.around(default, least, most, side, may_be_usual=not self.meta.image_sides)

    def _by_content(self, frame: Frame) -> float:
        place = frame.path.parent if frame.path else frame.video and frame.source
        key = place, frame.width, frame.height, self.default
        series = self._memory.series.setdefault(key, _Series(self._new_ladder(frame)))
        if series.is_settled:
            if frame.path is None or self._still_suits(frame, series.ladder):
                return series.gain
            own = self._searched(frame, self._new_ladder(frame))
            return self._found_gain(frame, own) if own.has_found else series.gain
        if series.wait and frame.path is None:
            series.wait -= 1
            return series.gain
        found_before = series.ladder.clearest.tally.sure
        ladder = self._searched(frame, series.ladder)
        series.gain = self._found_gain(frame, ladder) if ladder.has_found else self._safe_gain(frame, ladder)
        series.wait = min(series.searches, _LONGEST_WAIT)
        series.searches += 1
        series.fruitful_searches += ladder.has_found and ladder.clearest.tally.sure > found_before + 0.1
        return series.gain

    def _searched(self, frame: Frame, ladder: Ladder) -> Ladder:
        ladder.search((frame.width, frame.height), _bounds(frame), partial(self._probe, frame))
        return ladder

    def _found_gain(self, frame: Frame, ladder: Ladder) -> float:
        gain, trained = ladder.gain(), self._trained_gain()
        if trained and gain != self._default_gain(frame) and 1 / _NEAR <= ladder.clearest.gain / trained <= _NEAR:
            return trained
        return gain

    def _safe_gain(self, frame: Frame, ladder: Ladder) -> float:
        """Return the gain for an image in which the search found nothing: a few objects may lie elsewhere in it."""
        default, trained = self._default_gain(frame), self._trained_gain()
        if self.default.tile or default > (trained / 2 if trained else 1 / _HEAVY_SHRINKING):
            return default
        gain = trained or _USUAL_GAIN
        sharp = [_is_sharp(tile) for tile in self._read(frame, gain, _sample_windows(frame, ladder, gain))]
        return gain if sum(sharp) >= len(sharp) / 2 else default

    def _still_suits(self, frame: Frame, ladder: Ladder) -> bool:
        """Tell whether an image is like the others of its folder, which its size alone does not show."""
        level, tally = ladder.clearest, Tally()
        for sighting in self._probe(frame, level.gain, _sample_windows(frame, ladder, level.gain)).values():
            tally.add(sighting.detections.conf)
        return tally.clarity >= level.tally.clarity / 3

    def _probe(self, frame: Frame, gain: float, windows: Sequence[Window]) -> dict[Window, Sighting]:
        sightings = {}
        for window in windows:  # one at a time, since a coarse window of a scene is large
            for tile in self._read(frame, gain, [window]):
                sightings[window] = Sighting(self._detect(tile), _is_sharp(tile))
        return sightings

    def _read(self, frame: Frame, gain: float, windows: Sequence[Window]) -> Iterator[Tile]:
        layout = self.default.at_gain(gain, self.meta)
        for tile in read_regions(frame, layout, [Region(window) for window in windows]):
            assert tile.pixels is not None and tile.region
            x0, y0, x1, y1 = tile.region.window
            yield tile._replace(pixels=resize(tile.pixels, *layout.size(x1 - x0, y1 - y0, 1)))


def _bounds(frame: Frame) -> Window:
    if frame.area is None or frame.area.is_empty:
        return 0, 0, frame.width, frame.height
    x0, y0, x1, y1 = np.clip(frame.area.bounds, 0, (frame.width, frame.height) * 2).astype(int).tolist()
    return x0, y0, x1, y1


def _sample_windows(frame: Frame, ladder: Ladder, gain: float) -> list[Window]:
    points = ladder.next_points(_bounds(frame), _CHECKED_WINDOWS)
    return sorted({ladder.window_at(point, gain, (frame.width, frame.height)) for point in points})


def _is_sharp(tile: Tile) -> bool:
    """Tell whether a resized tile has about as much contrast in its finest octave as in the next."""
    assert tile.pixels is not None and tile.region
    x0, y0, x1, y1 = tile.region.window
    size = scaled_size(x1 - x0, y1 - y0, min(tile.layout.gain, _SHARP_GAIN))
    grey = resize(cv2.cvtColor(tile.pixels, cv2.COLOR_BGR2GRAY), *size).astype(np.float32)
    middle, coarse = (cv2.GaussianBlur(grey, (0, 0), sigma) for sigma in (1, 2))
    return bool(abs(grey - middle).mean() + 1e-3 >= _SHARP * abs(middle - coarse).mean())
