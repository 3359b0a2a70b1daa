"""Cutting the second stage's crops from an image."""

from collections.abc import Sequence

import cv2
import numpy as np

from rstyolo.geometry.roi import CROP_HEIGHT, CROP_WIDTH
from rstyolo.imagery.resize import PAD_VALUE

_WARP = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
_GREY = (PAD_VALUE,) * 3


def opencv_warps(affines: np.ndarray, levels: np.ndarray) -> tuple[np.ndarray, list[int]]:
    """Restate (N, 2, 3) maps into the image as maps into levels of its pyramid, and return those levels too."""
    warps = affines / 2.0 ** levels[:, None, None]
    warps[:, :, 2] += warps[:, :, :2].sum(2) / 2 - 0.5  # OpenCV puts the first pixel's centre at 0, and we at 0.5
    return warps, levels.astype(int).tolist()


class Pyramid:
    """An image and its halvings, which are made when they are first needed."""

    def __init__(self, pixels: np.ndarray) -> None:
        self._levels = [np.ascontiguousarray(pixels)]

    def level(self, index: int) -> np.ndarray:
        """Return the image halved so many times. An odd last row or column is dropped, so pixels keep their places."""
        while len(self._levels) <= index:
            finer = self._levels[-1]
            height, width = (max(side // 2, 1) for side in finer.shape[:2])
            even = finer[: 2 * height, : 2 * width]
            self._levels.append(cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA))
        return self._levels[index]

    def crop(self, warp: np.ndarray, level: int) -> np.ndarray:
        """Return one (CROP_HEIGHT, CROP_WIDTH, 3) crop, for what ``opencv_warps`` gave. Beyond the image it is grey."""
        return cv2.warpAffine(
            self.level(level), warp, (CROP_WIDTH, CROP_HEIGHT), None, _WARP, cv2.BORDER_CONSTANT, _GREY
        )


def cut_crops(pyramids: Sequence[Pyramid], affines: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Return the crops for (N, 2, 3) maps from ``roi_affines``, and their (N,) levels.

    Each pyramid serves an equal number of maps in a row, such as the flips of one box.
    """
    share = len(affines) // len(pyramids)
    warps = zip(*opencv_warps(affines, levels), strict=True)
    return np.array([pyramids[index // share].crop(warp, level) for index, (warp, level) in enumerate(warps)])
