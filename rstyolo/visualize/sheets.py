"""Several pictures on one sheet."""

import math
from collections.abc import Sequence

import numpy as np

from rstyolo.imagery.resize import letterbox, scaled_size
from rstyolo.visualize.text import paste, tag

_WIDEST_SHEET, _SMALLEST_CELL = 2048, 224  # pixels
_GAP, _CAPTION_HEIGHT = 4, 18
_BACKGROUND = 32  # a grey level


def sheet(images: Sequence[np.ndarray], captions: Sequence[str] | None = None) -> np.ndarray:
    """Lay images out in a near-square grid of equal cells, each with its caption below it."""
    columns = max(math.ceil(math.sqrt(len(images))), 1)
    rows = math.ceil(len(images) / columns)
    widest = max((image.shape[1] for image in images), default=1)
    tallest = max((image.shape[0] for image in images), default=1)
    longest = max(widest, tallest)
    cell_side = min(max(longest, _SMALLEST_CELL), _WIDEST_SHEET // columns - _GAP)
    cell_width, cell_height = scaled_size(widest, tallest, cell_side / longest)
    step_x = cell_width + _GAP
    step_y = cell_height + _GAP + (_CAPTION_HEIGHT if captions else 0)
    page = np.full((rows * step_y + _GAP, columns * step_x + _GAP, 3), _BACKGROUND, np.uint8)
    for index, image in enumerate(images):
        row, column = divmod(index, columns)
        x, y = _GAP + column * step_x, _GAP + row * step_y
        height, width = image.shape[:2]
        size = scaled_size(width, height, min(cell_width / width, cell_height / height))
        cell = letterbox(image, size, (cell_width, cell_height), _BACKGROUND)[0]
        paste(page, cell, x, y)
        if captions:
            caption = tag(captions[index], _CAPTION_HEIGHT, (_BACKGROUND,) * 3)
            paste(page, caption[:, :cell_width], x, y + cell_height)
    return page
