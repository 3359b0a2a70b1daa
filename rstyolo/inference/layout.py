"""At what scale an image meets the network, whole or in tiles, as the model and the user's options ask."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from rstyolo.geometry.tiles import Window, check_overlap, default_overlap, tile_windows
from rstyolo.imagery.resize import scaled_size
from rstyolo.options.detect import DetectOptions
from rstyolo.structures.metadata import STRIDE, ModelMetadata
from rstyolo.utils.errors import UserError

MAX_INPUT_SIDE = 8192
_WIDE_OVERLAP = 0.3  # share of a tile; a model that never saw tiles may know objects that fill much of one
_USUAL_OBJECT = 96  # input pixels, for a model that does not say how large its objects are
_MOST_ZOOM = 4


class Region(NamedTuple):
    """A window of an image, and the share of the full scale at which it is seen."""

    window: Window
    scale: float = 1.0


@dataclass(frozen=True)
class Layout:
    """How images are cut, scaled and padded. Sizes are (width, height)."""

    fit: tuple[int, int]  # a whole image is scaled to fit this
    input_size: tuple[int, int]  # and padded to at least this
    static: bool = False  # the back end takes no other input size
    rect: bool = False  # leave out the padding that the network does not need
    tile: int | None = None
    overlap: int = 0
    gain: float = 1.0  # input pixels for each pixel of a full-scale tile
    scales: tuple[float, ...] = (1.0,)
    unscaled: bool = False  # windows go to the back end as they are, since it scales and pads them itself
    zooms: tuple[float, float] | None = None  # least and most pixels that such a back end takes for one input pixel

    @classmethod
    def choose(cls, meta: ModelMetadata, shape: tuple[int, int] | None, options: DetectOptions) -> Self:
        """Return the layout that the keys and the model ask for. ``shape`` is a static input's height and width."""
        whole = cls._for_whole_images(meta, shape, options)
        if options.tile is False or not (options.tile or meta.tile):
            if options.scales or options.overlap is not None:
                raise UserError("overlap and scales apply to tiles: give tile=N too")
            return whole
        if options.tile is None or options.tile is True:
            tile, gain = whole._trained_tiles(meta, resized=options.imgsz is not None)
        else:
            tile, gain = options.tile, whole._gain_of_given_tiles(options.tile, resized=options.imgsz is not None)
        overlap = options.overlap
        if overlap is None:
            overlap = meta.overlap if tile == meta.tile and meta.overlap is not None else default_overlap(tile)
        check_overlap(overlap, tile)
        if not all(0.01 <= scale <= 1 for scale in options.scales):
            raise UserError("scales are shares of the full scale, from 0.01 to 1, such as scales=[0.5,0.25]")
        scales = tuple(sorted({1.0, *options.scales}, reverse=True))
        return replace(whole, tile=tile, overlap=overlap, gain=gain, scales=scales)

    @classmethod
    def _for_whole_images(cls, meta: ModelMetadata, shape: tuple[int, int] | None, options: DetectOptions) -> Self:
        asked = None if options.imgsz is None else _asked_size(options.imgsz)
        if shape:
            height, width = shape
            if asked and not _same_size(asked, (width, height)):
                raise UserError(
                    f"this model takes only imgsz=[{height},{width}]: leave imgsz out, or export with dynamic=True"
                )
            return cls(fit=(width, height), input_size=(width, height), static=True)
        rect = meta.rect if options.rect is None else options.rect
        if asked:
            return cls(fit=asked, input_size=asked, rect=rect)
        return cls(fit=(meta.imgsz, meta.imgsz), input_size=meta.input_size, rect=rect)

    def _gain_of_given_tiles(self, tile: int, resized: bool) -> float:
        """Tiles run at full resolution, unless they are ``resized`` to the user's imgsz."""
        if tile < STRIDE or (tile > MAX_INPUT_SIDE and not resized):
            raise UserError(f"tile={tile} is not between {STRIDE} and {MAX_INPUT_SIDE}")
        if resized:
            return min(self.fit) / tile
        if self.static and tile > min(self.fit):
            raise UserError(
                f"tile={tile} does not fit this model's {min(self.fit)} px input: add imgsz={max(self.fit)} to shrink "
                "the tiles, or export with dynamic=True"
            )
        return 1.0

    def _trained_tiles(self, meta: ModelMetadata, resized: bool) -> tuple[int, float]:
        """Return the side and the gain of the tiles that the model knows."""
        side = min(self.fit)
        if not meta.tile:
            return side, 1.0
        gain = (side if resized else meta.imgsz) / meta.tile
        if self.static:  # the trained scale matters, not the tile's size
            return self.tile_at(gain), gain
        return meta.tile, gain

    def tile_at(self, gain: float) -> int:
        """Return the side of the tiles that fill the input at this gain."""
        return max(1, int(min(self.fit) / gain + 1e-6))

    def at_gain(self, gain: float, meta: ModelMetadata) -> Self:
        """Return a layout of tiles that have ``gain`` input pixels for each pixel of the image."""
        tile = self.tile_at(gain)
        if self.tile:
            overlap = round(tile * self.overlap / self.tile)
        else:
            large_object = meta.object_sizes[-1] * 1.2 if meta.object_sizes else _USUAL_OBJECT
            overlap = max(default_overlap(tile), int(min(large_object / gain, _WIDE_OVERLAP * tile)))
        return replace(self, tile=tile, overlap=overlap, gain=gain, rect=True, unscaled=False)

    def for_end_to_end_graph(self, meta: ModelMetadata, options: DetectOptions) -> Self:
        """Leave to a graph with NMS what it can do itself, so that it is scored as it is deployed."""
        if meta.tile and options.tile is False:
            raise UserError("this graph cuts tiles by itself, so tile=False cannot apply: use the .pt model")
        own = self.choose(meta, self.fit[::-1], DetectOptions())
        zooms = (1 / own.gain, 1 / own.gain) if own.tile else (1, _MOST_ZOOM)
        return replace(self, unscaled=self == own, zooms=zooms)

    @property
    def zoom(self) -> float:
        """The pixels that the back end gets for one input pixel. The second stage of a graph reads the rest."""
        least, most = self.zooms or (1, 1)
        return min(max(1 / self.gain, least), most)

    def gain_for(self, width: int, height: int) -> float:
        """Return the input pixels for each pixel of an image of this size."""
        return self.gain if self.tile else min(self.fit[0] / width, self.fit[1] / height)

    def windows(self, width: int, height: int, scale: float = 1.0) -> np.ndarray:
        """Return the (N, 4) windows that cover an image at one share of the full scale, row by row."""
        if self.tile is None:
            return np.array([[0, 0, width, height]])
        tile = MAX_INPUT_SIDE if self.unscaled else self.tile
        return tile_windows(width, height, int(tile / scale), int(self.overlap / scale))

    def regions(self, width: int, height: int) -> list[Region]:
        """Return the regions that cover an image, from the finest scale."""
        return [
            Region(tuple(window), scale)
            for scale in self.scales
            for window in self.windows(width, height, scale).tolist()
        ]

    def size(self, width: int, height: int, scale: float) -> tuple[int, int]:
        """Return the size to which a window is resized."""
        if self.unscaled:
            return scaled_size(width, height, min(scale, MAX_INPUT_SIDE / max(width, height)))
        return scaled_size(width, height, self.gain_for(width, height) * scale * self.zoom)

    def padded(self, size: tuple[int, int]) -> tuple[int, int]:
        """Return the input size for a picture of this size.

        By default it is the full input, as in training and in a static export. ``rect`` leaves out whole strides of
        padding on both sides, so the picture still meets the same anchors.
        """
        if self.unscaled:
            return size
        if self.zooms:  # the graph scales this square to fit its input
            side = max(int(min(self.fit) * self.zoom + 1e-6), *size)
            return side, side
        if self.static:
            return self.input_size
        full_width, full_height = self.input_size
        if self.tile:
            full_width = full_height = round(self.tile * self.gain)
        width = _whole_strides(max(full_width, size[0]))
        height = _whole_strides(max(full_height, size[1]))
        if not self.rect:
            return width, height
        cut = 2 * STRIDE
        return width - (width - size[0]) // cut * cut, height - (height - size[1]) // cut * cut


def input_shape(imgsz: int | tuple[int, ...]) -> tuple[int, int]:
    """Return the height and width of the network's input for ``imgsz``."""
    width, height = _asked_size(imgsz)
    return _whole_strides(height), _whole_strides(width)


def _whole_strides(side: int) -> int:
    return math.ceil(side / STRIDE) * STRIDE


def _asked_size(imgsz: int | tuple[int, ...]) -> tuple[int, int]:
    sides = (imgsz,) if isinstance(imgsz, int) else tuple(imgsz)
    if len(sides) not in (1, 2) or not all(STRIDE <= side <= MAX_INPUT_SIDE for side in sides):
        raise UserError(f"imgsz is one side or [h,w], from {STRIDE} to {MAX_INPUT_SIDE}; for larger images use tile=N")
    return sides[-1], sides[0]


def _same_size(asked: tuple[int, int], static: tuple[int, int]) -> bool:
    width, height = map(_whole_strides, asked)
    return (width, height) == static or width == height == max(static)
