"""Resized training images in one block of memory, which loader workers share."""

import math
import multiprocessing
from collections.abc import Sequence

import numpy as np


class ImageCache:
    """Room for 8-bit colour images of known sizes. ``cache[index]`` is an (H, W, 3) view, to read or to fill."""

    def __init__(self, sizes: Sequence[tuple[int, int]], shared: bool) -> None:
        """``sizes`` are widths and heights. ``shared`` is for spawned workers, which would each get a copy."""
        self.shapes = [(height, width, 3) for width, height in sizes]
        self.offsets = np.cumsum([0, *map(math.prod, self.shapes)])
        total = int(self.offsets[-1])
        # Unlike torch's shared memory, this moves to a temporary file where /dev/shm is small, as it is in Docker.
        self.buffer = multiprocessing.get_context("spawn").RawArray("B", total) if shared else bytearray(total)

    def __getitem__(self, index: int) -> np.ndarray:
        return np.ndarray(self.shapes[index], np.uint8, self.buffer, self.offsets[index])
