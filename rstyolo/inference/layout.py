"""At what scale an image meets the network, whole or in tiles, as the model and the user's options ask."""

import math
from dataclasses import dataclass, replace
from typing import Self

from rstyolo.backends.base import STRIDE
from rstyolo.geometry.tiles import Window, check_overlap, default_overlap, tile_windows
from rstyolo.imagery.resize import scaled_size
from rstyolo.options.detect import DetectOptions
from rstyolo.structures.metadata import ModelMetadata
from rstyolo.utils.errors import UserError

MAX_INPUT_SIDE = 8192


@dataclass(frozen=True)
class Layout:
    """How images are cut, scaled and padded. Sizes are (width, height)."""

    fit: tuple[int, int]  # a whole image is scaled to fit this
    canvas: tuple[int, int] | None  # the only input size that the back end takes
    rect: bool = False  # leave out the padding that the network does not need
    tile: int | None = None
    overlap: int = 0
    gain: float = 1.0  # network pixels for each pixel of a full-scale tile
    scales: tuple[float, ...] = (1.0,)
    least: tuple[int, int] | None = None  # the input of a model for wide images
    unscaled: bool = False  # windows go to the back end as they are, since it scales and pads them itself

    @classmethod
    def choose(cls, meta: ModelMetadata, shape: tuple[int, int] | None, options: DetectOptions) -> Self:
        """Settle the layout for a back end with this card and fixed input (height, width), or say why none fits."""
        canvas = (shape[1], shape[0]) if shape else None
        asked = _asked_size(options.imgsz)
        if canvas and asked and not _same_size(asked, canvas):
            raise UserError(
                f"this model takes only imgsz=[{canvas[1]},{canvas[0]}]: leave imgsz out, or export with dynamic=True"
            )
        fit = canvas or asked or (meta.imgsz, meta.imgsz)
        if options.tile is False or not (options.tile or meta.tile):
            if options.scales or options.overlap is not None:
                raise UserError("overlap and scales apply to tiles: give tile=N too")
            return cls(fit, canvas, options.rect, least=None if asked else meta.canvas)

        if not isinstance(options.tile, bool) and options.tile is not None:
            tile, gain = options.tile, min(fit) / options.tile if asked else 1.0
            if not STRIDE <= tile <= (math.inf if asked else MAX_INPUT_SIDE):
                raise UserError(f"tile={tile} is not between {STRIDE} and {MAX_INPUT_SIDE}")
            if canvas and not asked and tile > min(canvas):
                raise UserError(
                    f"tile={tile} does not fit this model's {min(canvas)} px input: add imgsz={max(canvas)} to shrink "
                    "the tiles, or export with dynamic=True"
                )
        else:
            tile = meta.tile or min(fit)
            gain = (min(fit) if asked or not meta.tile else meta.imgsz) / tile
            tile = int(min(canvas) / gain + 1e-6) if canvas else tile  # the trained scale matters, not the tile's size
        overlap = options.overlap
        if overlap is None:
            overlap = meta.overlap if tile == meta.tile and meta.overlap is not None else default_overlap(tile)
        check_overlap(overlap, tile)
        if not all(0.01 <= scale <= 1 for scale in options.scales):
            raise UserError("scales are shares of the full scale, from 0.01 to 1, such as scales=[0.5,0.25]")
        return cls(fit, canvas, options.rect, tile, overlap, gain, tuple(sorted({1.0, *options.scales}, reverse=True)))

    def for_end_to_end_graph(self, meta: ModelMetadata, options: DetectOptions) -> Self:
        """Leave to a graph with NMS what it can do itself, so that it is scored as it is deployed."""
        if not meta.tile:
            return self if self.tile else replace(self, unscaled=True)
        if options.tile is False:
            raise UserError("this graph cuts tiles by itself, so tile=False cannot apply: use the .pt model")
        tile = self.tile if type(options.tile) is int else MAX_INPUT_SIDE
        return replace(self, tile=tile, unscaled=True)

    def windows(self, width: int, height: int) -> list[tuple[Window, float]]:
        """Return each window of an image with the share of the full scale at which it is seen."""
        if self.tile is None:
            return [((0, 0, width, height), 1.0)]
        return [
            ((x0, y0, x1, y1), scale)
            for scale in self.scales
            for x0, y0, x1, y1 in tile_windows(
                width, height, int(self.tile / scale), int(self.overlap / scale)
            ).tolist()
        ]

    def size(self, width: int, height: int, scale: float) -> tuple[int, int]:
        """Return the size to which a window is resized."""
        if self.unscaled:
            return scaled_size(width, height, min(scale, MAX_INPUT_SIDE / max(width, height)))
        gain = self.gain * scale if self.tile else min(self.fit[0] / width, self.fit[1] / height)
        return scaled_size(width, height, gain)

    def padded(self, size: tuple[int, int]) -> tuple[int, int]:
        """Return the input size for a picture of this size.

        By default it is the full input, as in training and in a static export. ``rect`` leaves out whole strides of
        padding on both sides, so the picture still meets the same anchors.
        """
        if self.unscaled:
            return size
        if self.canvas:
            return self.canvas
        full = (round(self.tile * self.gain),) * 2 if self.tile else self.least or self.fit
        width, height = (_whole_strides(max(pair)) for pair in zip(full, size, strict=True))
        if not self.rect:
            return width, height
        cut = 2 * STRIDE
        return width - (width - size[0]) // cut * cut, height - (height - size[1]) // cut * cut


def input_shape(imgsz: int | tuple[int, ...]) -> tuple[int, int]:
    """Return the height and width of the network's input for ``imgsz``."""
    width, height = map(_whole_strides, _asked_size(imgsz) or ())
    return height, width


def _whole_strides(side: int) -> int:
    return -(-side // STRIDE) * STRIDE


def _asked_size(imgsz: int | tuple[int, ...] | None) -> tuple[int, int] | None:
    if imgsz is None:
        return None
    sides = (imgsz,) if isinstance(imgsz, int) else tuple(imgsz)
    if len(sides) not in (1, 2) or not all(STRIDE <= side <= MAX_INPUT_SIDE for side in sides):
        raise UserError(f"imgsz is one side or [h,w], from {STRIDE} to {MAX_INPUT_SIDE}; for larger images use tile=N")
    return sides[-1], sides[0]


def _same_size(asked: tuple[int, int], canvas: tuple[int, int]) -> bool:
    width, height = map(_whole_strides, asked)
    return (width, height) == canvas or width == height == max(canvas)
