"""What we know of a stock Ultralytics model, from the little that its file says."""

import math
from collections.abc import Mapping, Sequence

from rstyolo.structures.metadata import STRIDE, ModelMetadata

_DOTA_CLASSES = {"plane", "ship", "storage tank", "harbor", "large vehicle", "small vehicle", "roundabout"}
_DOTA_TILE, _DOTA_OVERLAP = 1024, 200


def stock_metadata(names: Mapping[int, object] | Sequence[object], imgsz: int | Sequence[int]) -> ModelMetadata:
    """Return the metadata for Ultralytics' ``names`` and ``imgsz``.

    No file says whether it was trained on tiles. Those with DOTA's classes and size were, the official ones included.
    """
    classes = tuple(str(names[index]) for index in range(len(names)))
    longest = imgsz if isinstance(imgsz, int) else max(imgsz)
    side = math.ceil(longest / STRIDE) * STRIDE
    if side == _DOTA_TILE and {name.replace("-", " ") for name in classes} >= _DOTA_CLASSES:
        return ModelMetadata(classes, side, tile=_DOTA_TILE, overlap=_DOTA_OVERLAP, rect=True)
    return ModelMetadata(classes, side, rect=True)
