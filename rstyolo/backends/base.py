"""What the pipeline needs of a network."""

from typing import Protocol

import numpy as np

from rstyolo.structures.metadata import ModelMetadata

STRIDE = 32


class Backend(Protocol):
    """A network on some run time."""

    meta: ModelMetadata
    shape: tuple[int, int] | None  # the only input height and width that it takes; None for any multiples of STRIDE
    streams: int  # this many calls at once give the highest rate
    batch_pixels: int  # and about this many pixels in each

    def __call__(self, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Run (B, H, W, 3) uint8 BGR images, for any B.

        Returns:
            ``output0`` (B, 4 + classes + 1, A): canonical cx, cy, w, h in input pixels, the class scores, θ; and
            ``orientation`` (B, 1 or 3, A): the angle code's strength and, with a heading, cos and sin of the front.
        """
