"""What the pipeline needs of a back end."""

from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from rstyolo.structures.metadata import ModelMetadata
from rstyolo.structures.network_output import NetworkOutput
from rstyolo.structures.refiner_output import RefinerNetwork


@dataclass(frozen=True)
class RuntimeSettings:
    """How a runtime should run a model."""

    device: str = "cpu"  # as ``select_device`` returns it
    half: bool = False
    many: bool = False  # many images will come, so throughput counts and not latency


class Backend(Protocol):
    """A model on some runtime. Several threads may call it at once."""

    meta: ModelMetadata
    shape: tuple[int, int] | None  # the only input height and width that it takes; None for any multiples of STRIDE
    streams: int  # this many calls at once give the highest rate
    batch_pixels: int  # and about this many pixels in each
    refiner: RefinerNetwork | None  # the second stage, unless there is none or the graph holds it
    end_to_end: bool  # it takes whole images as they are, and returns final detections

    def __call__(self, images: np.ndarray) -> NetworkOutput:
        """Run (B, H, W, 3) uint8 BGR images, for any B."""


def to_nchw(images: np.ndarray) -> np.ndarray:
    """Turn (B, H, W, 3) uint8 BGR into (B, 3, H, W) float32 RGB from 0 to 1."""
    planes = np.empty((len(images), 3, *images.shape[1:3]), np.float32)
    for image, target in zip(images, planes, strict=True):
        for colour, plane in zip(cv2.split(image)[::-1], target, strict=True):
            np.multiply(colour, np.float32(1 / 255), out=plane)
    return planes
