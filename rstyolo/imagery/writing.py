"""Saving pictures."""

from pathlib import Path

import cv2
import numpy as np

from rstyolo.utils.errors import UserError


def write_image(path: Path, image: np.ndarray) -> None:
    """Save an image in the format that the suffix names, creating its folder."""
    done, encoded = cv2.imencode(path.suffix, image)  # imwrite cannot open every name on Windows
    if not done:
        raise UserError(f"a {image.shape[1]} × {image.shape[0]} px picture cannot be saved as {path}")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encoded.data)
