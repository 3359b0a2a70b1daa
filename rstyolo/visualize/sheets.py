"""Several pictures on one sheet."""

import math
from collections.abc import Sequence

import numpy as np

from rstyolo.imagery.resize import letterbox, scaled_size
from rstyolo.visualize.text import paste, tag

_WIDEST, _SMALLEST_CELL, _GAP, _CAPTION, _GROUND = 2048, 224, 4, 18, 32


def sheet(images: Sequence[np.ndarray], captions: Sequence[str] | None = None) -> np.ndarray:
    """Lay images out in a near-square grid of equal cells, each with its caption below it."""
    columns = max(math.ceil(math.sqrt(len(images))), 1)
    widest, tallest = (max((image.shape[axis] for image in images), default=1) for axis in (1, 0))
    longest = max(widest, tallest)
    cell = scaled_size(widest, tallest, min(max(longest, _SMALLEST_CELL), _WIDEST // columns - _GAP) / longest)
    step_x, step_y = cell[0] + _GAP, cell[1] + _GAP + (_CAPTION if captions else 0)
    page = np.full((math.ceil(len(images) / columns) * step_y + _GAP, columns * step_x + _GAP, 3), _GROUND, np.uint8)
    for index, image in enumerate(images):
        height, width = image.shape[:2]
        x, y = _GAP + index % columns * step_x, _GAP + index // columns * step_y
        size = scaled_size(width, height, min(cell[0] / width, cell[1] / height))
        paste(page, letterbox(image, size, cell, _GROUND)[0], x, y)
        if captions:
            paste(page, tag(captions[index], _CAPTION, (_GROUND,) * 3)[:, : cell[0]], x, y + cell[1])
    return page
