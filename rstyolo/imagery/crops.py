"""Straightened cut-outs."""

import math

import cv2
import numpy as np

from rstyolo.imagery.resize import scaled_size


def straight_crop(image: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Cut out a (5,) box, turned but never mirrored so that θ points right. What lies beyond the image is black."""
    cx, cy, w, h, theta = map(float, box)
    width, height = scaled_size(round(w), round(h), 1)
    cos, sin, u, v = math.cos(theta), math.sin(theta), (width - 1) / 2, (height - 1) / 2
    to_image = np.array([[cos, -sin, cx - 0.5 - u * cos + v * sin], [sin, cos, cy - 0.5 - u * sin - v * cos]])
    return cv2.warpAffine(image, to_image, (width, height), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
