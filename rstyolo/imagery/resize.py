"""Resizing an image and centring it on the network's canvas."""

import math

import cv2
import numpy as np

PAD_VALUE = 114
_LINEAR_LIMIT = 1.3  # beyond this shrinkage, linear interpolation gives some pixels too little weight


def _halve(image: np.ndarray) -> np.ndarray:
    return cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2), interpolation=cv2.INTER_AREA)


def _can_halve(side: int, wanted: int) -> bool:
    return side % 2 == 0 and side >= 2 * wanted


def resize(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """Resize without aliasing. Returns ``image`` itself if it has that size already.

    OpenCV's area filter is fast only for exact halving, so one gentle linear step covers the rest of the ratio.
    """
    while _can_halve(image.shape[1], width) and _can_halve(image.shape[0], height):
        image = _halve(image)
    if image.shape[:2] == (height, width):
        return image
    ratio = max(image.shape[1] / width, image.shape[0] / height)
    halvings = max(math.ceil(math.log2(ratio / _LINEAR_LIMIT)), 0)
    image = cv2.resize(image, (width << halvings, height << halvings), interpolation=cv2.INTER_LINEAR)
    for _ in range(halvings):
        image = _halve(image)
    return image


def scaled_size(width: int, height: int, gain: float) -> tuple[int, int]:
    """Return the width and height after scaling by ``gain``, in whole pixels."""
    return max(round(width * gain), 1), max(round(height * gain), 1)


def letterbox(
    image: np.ndarray, size: tuple[int, int], canvas: tuple[int, int], fill: int
) -> tuple[np.ndarray, np.ndarray]:
    """Resize an image to ``size`` and centre it on a ``canvas``; both are (width, height).

    Returns:
        The canvas, and the (2, 3) map from its pixels back to the image's.
    """
    x_step, y_step = image.shape[1] / size[0], image.shape[0] / size[1]
    spare_x, spare_y = canvas[0] - size[0], canvas[1] - size[1]
    left, top = spare_x // 2, spare_y // 2
    image = resize(image, *size)
    if spare_x or spare_y:
        margins = top, spare_y - top, left, spare_x - left
        image = cv2.copyMakeBorder(image, *margins, cv2.BORDER_CONSTANT, value=(fill, fill, fill))
    return image, np.array([[x_step, 0, -left * x_step], [0, y_step, -top * y_step]])
