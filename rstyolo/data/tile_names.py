"""What the name of a tile, or of an augmented copy, says about the scene that it comes from."""

import re
from dataclasses import dataclass

_TILE = re.compile(r"(?P<scene>.+?)__(?P<cut>\d+(?:\.\d+)?)__(?P<x>\d+)___(?P<y>\d+)")
_ROBOFLOW_COPY = re.compile(r"(_[A-Za-z]{3,4})?\.rf\.[0-9a-f]+$")
_SMALLEST_TILE = 32


@dataclass(frozen=True)
class TileOrigin:
    """Where a tile lies: a point of the scene is (the tile's point + (x, y)) / scale."""

    scene: str
    x: int = 0
    y: int = 0
    scale: float = 1.0


def tile_origin(stem: str) -> TileOrigin:
    """Read a name such as ``P1__1024__824___0`` or ``P1__0.5__824___0``. Any other name is a scene of its own.

    The first number is the tile's size for MMRotate and Ultralytics, and the scene's scale for DOTA's devkit.
    """
    tile = _TILE.fullmatch(stem)
    if tile is None:
        return TileOrigin(stem)
    cut = float(tile["cut"])
    scale = cut if 0 < cut < _SMALLEST_TILE else 1.0
    return TileOrigin(tile["scene"], int(tile["x"]), int(tile["y"]), scale)


def original_stem(stem: str) -> str:
    """Return a stem without what Roboflow adds to each copy of an image."""
    return _ROBOFLOW_COPY.sub("", stem)


def scene_name(stem: str) -> str:
    """Return what a tile, or one of Roboflow's augmented copies, has in common with the others of its scene."""
    return tile_origin(original_stem(stem)).scene
