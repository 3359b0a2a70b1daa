"""Straightened cut-outs."""

import math

import cv2
import numpy as np

from rstyolo.geometry.boxes import envelopes
from rstyolo.imagery.resize import scaled_size


def straight_crop(image: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Cut out a (5,) box, turned but never mirrored so that θ points right. What lies beyond the image is black."""
    cx, cy, w, h, theta = map(float, box)
    width, height = scaled_size(round(w), round(h), 1)
    # OpenCV warps only images under 32,768 px a side, so it is given just the part near the box.
    x0, y0, x1, y1 = np.floor(envelopes(np.asarray(box, float)) + np.array([-2, -2, 3, 3])).clip(0).astype(int)
    near = image[y0:y1, x0:x1]
    if not near.size:
        return np.zeros((height, width, *image.shape[2:]), image.dtype)
    cos, sin = math.cos(theta), math.sin(theta)
    turn = np.array([[cos, -sin], [sin, cos]])
    first_pixel = (cx - x0 - 0.5, cy - y0 - 0.5) - turn @ ((width - 1) / 2, (height - 1) / 2)
    to_image = np.column_stack((turn, first_pixel))
    return cv2.warpAffine(near, to_image, (width, height), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
