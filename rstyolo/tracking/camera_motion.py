"""How the camera moves, from the background of successive frames.

Each frame is aligned with a key frame, not with the frame before, so errors do not add up while the camera hovers.
Detected objects are left out. What moves in most of the picture may still be a belt or a train, so the camera counts
as fixed whenever a fair part of the picture plainly stands still.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from rstyolo.geometry.boxes import to_corners
from rstyolo.imagery.resize import scaled_size

# Lengths are in pixels of the reduced grey image.
_WORKING_SIDE = 640
_MOST_REDUCTION = 4  # a larger frame gets a larger working image, or its positions would be too coarse
_CELLS = 24  # along the longer side; each cell gives at most one feature
_LEAST_CORNER = 4e-5  # cornerMinEigenVal; sensor noise on a plain surface stays below it
_OBJECT_MARGIN = 7
_INLIER_DISTANCE = 0.7
_LEAST_INLIERS = 0.1  # share of the cells
_HOMOGRAPHY_INLIERS = 0.3  # with fewer, perspective would be guessed for the rest of the picture
_NO_MOTION = 0.15
_SLOW_MOTION = 2.0  # the still parts of a picture may not show against less than this
_STILL_CELLS = 0.06  # share of the picture; more than a line of overlaid text takes
_GREY_LEVELS = 6  # a difference that noise and compression do not explain
_KEY_LIFE = 0.6  # a key frame is replaced when only this share of its features is found
_MOST_FAILURES = 2  # a key frame outlasts this many blurred or dark frames


@dataclass(frozen=True)
class _KeyFrame:
    grey: np.ndarray
    features: np.ndarray  # (N, 2) float32
    cells: int


class _Fit(NamedTuple):
    homography: np.ndarray  # (3, 3) from the key frame to a frame
    inliers: int  # the features that agree with it


def _reduce(pixels: np.ndarray) -> np.ndarray:
    height, width = pixels.shape[:2]
    gain = min(max(_WORKING_SIDE / max(height, width), 1 / _MOST_REDUCTION), 1.0)
    grey = cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)
    grey = cv2.resize(grey, scaled_size(width, height, gain), interpolation=cv2.INTER_AREA)
    return cv2.GaussianBlur(grey, (3, 3), 0)


def _flatten(grey: np.ndarray) -> np.ndarray:
    """Take out slow changes of brightness, so that the exposure does not matter."""
    return cv2.addWeighted(grey, 1.0, cv2.blur(grey, (63, 63)), -1.0, 128)


def _by_cell(image: np.ndarray, count: int) -> tuple[np.ndarray, int]:
    """Return an image's whole cells, ``count`` along its longer side, as (rows, columns, side × side), and the side."""
    side = max(max(image.shape) // count, 1)
    rows, columns = image.shape[0] // side, image.shape[1] // side
    cells = image[: rows * side, : columns * side].reshape(rows, side, columns, side)
    return cells.swapaxes(1, 2).reshape(rows, columns, side * side), side


def _key_frame(grey: np.ndarray, boxes: np.ndarray) -> _KeyFrame:
    """Pick the best corner of each cell, away from the (N, 5) boxes and the picture's edge."""
    strength = np.zeros(grey.shape, np.float32)
    strength[4:-4, 4:-4] = cv2.cornerMinEigenVal(grey, 5)[4:-4, 4:-4]
    grown = boxes * (1, 1, 1.2, 1.2, 1) + (0, 0, 2 * _OBJECT_MARGIN, 2 * _OBJECT_MARGIN, 0)
    for outline in to_corners(grown).clip(-1e4, 1e4).round().astype(np.int32, order="C"):
        cv2.fillConvexPoly(strength, outline, 0)
    cells, side = _by_cell(strength, _CELLS)
    rows, columns = np.nonzero(cells.max(axis=2) > _LEAST_CORNER)
    y, x = np.divmod(cells[rows, columns].argmax(axis=1), side)
    features = np.column_stack((columns * side + x, rows * side + y)).astype(np.float32)
    return _KeyFrame(_flatten(grey), features, cells.shape[0] * cells.shape[1])


def _mapped(points: np.ndarray, homography: np.ndarray) -> np.ndarray:
    return cv2.perspectiveTransform(points[None].astype(np.float64), homography)[0]


def _mean_distance(homography: np.ndarray, start: np.ndarray, end: np.ndarray) -> float:
    """Return how far from the (N, 2) ``end`` points the map puts those of ``start``."""
    return float(np.linalg.norm(_mapped(start, homography) - end, axis=1).mean())


def _seen_from_key(grey: np.ndarray, from_key: np.ndarray) -> np.ndarray:
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(grey, from_key, grey.shape[::-1], flags=flags, borderValue=128)


def _fit(start: np.ndarray, end: np.ndarray, cells: int) -> _Fit | None:
    """Return the map that most of the (N, 2) point pairs share, and how many do; None if too few."""
    least = max(_LEAST_INLIERS * cells, 8)
    if len(start) < least:
        return None
    affine, agree = cv2.estimateAffinePartial2D(start, end, None, cv2.RANSAC, _INLIER_DISTANCE)
    best = None
    if affine is not None and agree.sum() >= least:
        best = _Fit(np.vstack((affine, (0, 0, 1))), int(agree.sum()))
    homography, agree = cv2.findHomography(start, end, cv2.RANSAC, _INLIER_DISTANCE, maxIters=200)
    if homography is None or agree.sum() < max(_HOMOGRAPHY_INLIERS * cells, least):
        return best
    if best is not None:  # perspective drifts over a long flight, so it must fit clearly better
        start, end = start[agree[:, 0] > 0], end[agree[:, 0] > 0]
        plain_error = _mean_distance(best.homography, start, end)
        error = _mean_distance(homography, start, end)
        if plain_error < 1.2 * error + 0.01:
            return best
    return _Fit(homography, int(agree.sum()))


def _align(key: _KeyFrame, grey: np.ndarray, guess: np.ndarray) -> _Fit | None:
    """Return the map from the key frame to a frame, and the number of features that agree. ``guess`` is near it."""
    height, width = grey.shape
    expected = _mapped(key.features, guess)
    start = key.features[((expected > 4) & (expected < (width - 4, height - 4))).all(axis=1)]
    if not len(start):
        return None
    end, status, _ = cv2.calcOpticalFlowPyrLK(key.grey, _seen_from_key(grey, guess), start, None, winSize=(15, 15))
    is_found = np.asarray(status[:, 0], bool)
    return _fit(start[is_found], _mapped(end, guess)[is_found].astype(np.float32), key.cells)


def _match_far(key: _KeyFrame, grey: np.ndarray) -> np.ndarray | None:
    """Return a rough map from the key frame, for a shift or turn that is too large for optical flow."""
    orb = cv2.ORB.create(600, nlevels=3, edgeThreshold=16, fastThreshold=6)
    (starts, start_codes), (ends, end_codes) = orb.detectAndCompute(key.grey, None), orb.detectAndCompute(grey, None)
    if min(len(starts), len(ends)) < 10:
        return None
    matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(start_codes, end_codes)
    start = np.array([starts[match.queryIdx].pt for match in matches], np.float32)
    end = np.array([ends[match.trainIdx].pt for match in matches], np.float32)
    affine, agree = cv2.estimateAffinePartial2D(start, end)
    return None if affine is None or agree.sum() < 8 else np.vstack((affine, (0, 0, 1)))


def _still_share(key: np.ndarray, grey: np.ndarray, from_key: np.ndarray) -> float:
    """Return the share of small cells that have texture which has not moved, and none which has."""
    if_still = cv2.absdiff(key, grey).astype(np.int16)
    if_moved = cv2.absdiff(key, _seen_from_key(grey, from_key)).astype(np.int16)
    has_texture = cv2.morphologyEx(key, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > _GREY_LEVELS
    still_pixels = has_texture & (if_moved > 2 * if_still + _GREY_LEVELS)
    moved_pixels = if_still > np.minimum(if_moved, _GREY_LEVELS) + _GREY_LEVELS
    still, moved = (_by_cell(pixels, 2 * _CELLS)[0].mean(axis=2) for pixels in (still_pixels, moved_pixels))
    return float(np.mean((still > 0.04) & (moved < still / 8)))


class CameraMotion:
    """Follows the camera through the frames of one video."""

    def __init__(self) -> None:
        self._key: _KeyFrame | None = None
        self._from_key = np.eye(3)  # to the latest frame
        self._failures = 0
        self._watches_a_mover = False  # the camera was last found fixed while most of the picture moved

    def update(self, pixels: np.ndarray, boxes: np.ndarray) -> np.ndarray | None:
        """Return the (3, 3) homography from the frame before to this (H, W, 3) frame, which shows the (N, 5) boxes.

        None means that the picture does not tell: it is the first, or its background is plain, or it is a new scene.
        """
        grey = _reduce(pixels)
        gain_x, gain_y = grey.shape[1] / pixels.shape[1], grey.shape[0] / pixels.shape[0]
        before = self._from_key
        from_key, needs_key = self._locate(_flatten(grey))
        if needs_key:
            self._key = _key_frame(grey, boxes * (gain_x, gain_y, gain_x, gain_x, 1))
            self._from_key, self._failures = np.eye(3), 0
        elif from_key is not None:
            self._from_key = from_key
        if from_key is None:
            return None
        to_grey = np.array([[gain_x, 0, -0.5], [0, gain_y, -0.5], [0, 0, 1]])  # OpenCV counts from a pixel's centre
        return np.linalg.inv(to_grey) @ from_key @ np.linalg.inv(before) @ to_grey

    def _locate(self, grey: np.ndarray) -> tuple[np.ndarray | None, bool]:
        """Return the map from the key frame to a frame, and whether that frame should be the next key frame."""
        key = self._key
        if key is None or key.grey.shape != grey.shape or len(key.features) < max(_LEAST_INLIERS * key.cells, 1):
            return None, True
        fit = _align(key, grey, self._from_key)
        is_poor = fit is None or fit.inliers < len(key.features) / 3
        if is_poor and (guess := _match_far(key, grey)) is not None:
            far_fit = _align(key, grey, guess)
            if far_fit and (fit is None or far_fit.inliers > fit.inliers):
                fit = far_fit
        if fit is None:
            self._failures += 1
            return None, self._failures > _MOST_FAILURES
        from_key, inliers = fit
        self._failures = 0
        is_worn = inliers < _KEY_LIFE * len(key.features)
        shift = _mean_distance(from_key, key.features, key.features)
        if shift < (_SLOW_MOTION if self._watches_a_mover else _NO_MOTION):
            return np.eye(3), is_worn
        least_share = _STILL_CELLS / 4 if self._watches_a_mover else _STILL_CELLS
        self._watches_a_mover = _still_share(key.grey, grey, from_key) > least_share
        if self._watches_a_mover:
            return np.eye(3), is_worn or shift > 2 * _SLOW_MOTION
        return from_key, is_worn
