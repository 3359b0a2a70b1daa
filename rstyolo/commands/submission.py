"""Put the detections of pre-cut tiles back into their scenes, for DOTA's evaluation server."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rstyolo.data.records import Sample
from rstyolo.data.tile_names import tile_origin
from rstyolo.geometry.boxes import canonical
from rstyolo.geometry.tiles import Window
from rstyolo.inference.postprocess import BOX, CLASS, COLUMNS, SCORE
from rstyolo.inference.tile_merging import TileTable, merge_tiles
from rstyolo.options.detect import DetectOptions
from rstyolo.structures.detections import Detections


class _TileDetections(NamedTuple):
    detections: Detections  # in the scene's pixels
    window: Window  # the part of the scene that was seen
    scale: float  # at which it was


def _merged(tiles: Sequence[_TileDetections], options: DetectOptions) -> Detections:
    """Merge the tiles of one scene as ``predict`` merges its own."""
    if len(tiles) == 1:
        return tiles[0].detections
    tables = []
    for found, window, scale in tiles:
        table = np.zeros((len(found), COLUMNS))
        table[:, BOX], table[:, SCORE], table[:, CLASS] = found.xywhr, found.conf, found.cls
        tables.append(TileTable(table, window, scale))
    width, height = np.max([tile.window[2:] for tile in tiles], axis=0)
    table = merge_tiles(tables, width, height, options)
    return Detections(canonical(table[:, BOX]), table[:, SCORE], table[:, CLASS].astype(np.int64))


def detections_by_scene(
    samples: Sequence[Sample], detections: Sequence[Detections], options: DetectOptions
) -> dict[str, Detections]:
    """Return each scene's detections, in its pixels, with each object once. An image that is no tile is a scene."""
    scenes: dict[str, list[_TileDetections]] = defaultdict(list)
    for sample, found in zip(samples, detections, strict=True):
        tile = tile_origin(sample.image.stem)
        shifted = replace(found, xywhr=found.xywhr + np.array([tile.x, tile.y, 0, 0, 0]))
        bounds = np.array([tile.x, tile.y, tile.x + sample.width, tile.y + sample.height])
        x0, y0, x1, y1 = np.rint(bounds / tile.scale).astype(int).tolist()
        scenes[tile.scene].append(_TileDetections(shifted.scaled(1 / tile.scale), (x0, y0, x1, y1), tile.scale))
    return {scene: _merged(tiles, options) for scene, tiles in scenes.items()}
