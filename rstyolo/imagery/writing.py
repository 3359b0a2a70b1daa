"""Saving pictures."""

import math
from pathlib import Path

import cv2
import numpy as np

from rstyolo.imagery.resize import resize, scaled_size
from rstyolo.utils.errors import UserError

_LONGEST_SIDES = {".jpg": 65_500, ".jpeg": 65_500, ".webp": 16_383, ".png": 1_000_000}


def write_image(path: Path, image: np.ndarray) -> None:
    """Save an image in the format that the suffix names, creating its folder. One too long for it is shrunk."""
    height, width = image.shape[:2]
    gain = _LONGEST_SIDES.get(path.suffix.lower(), math.inf) / max(width, height)
    if gain < 1:
        image = resize(image, *scaled_size(width, height, gain))
    done, encoded = cv2.imencode(path.suffix, image)  # imwrite cannot open every name on Windows
    if not done:
        raise UserError(f"a {image.shape[1]} × {image.shape[0]} px picture cannot be saved as {path}")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encoded.data)
