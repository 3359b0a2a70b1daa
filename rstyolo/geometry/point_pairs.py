"""Fit an affine map or a homography to pairs of points, and refuse pairs that cannot give a true one.

Messages number the points from 1, in the order of the file.
"""

import math
from collections.abc import Iterable

import cv2
import numpy as np

from rstyolo.geometry.projective import project_points
from rstyolo.utils.errors import UserError

_THINNEST = 0.005  # points whose spread across their line is less than this share of that along it are collinear
_HARMLESS_PIXELS = 3.0  # a point that is off by less is never refused
_GROSS_SHARE = 0.01  # of the points' extent; a larger residual is no slip of the mouse
_CHANCE = 1e-3  # how rarely mere noise may be taken for one wrong point
_MOST_SUSPECTS = 12


def _numbered(rows: Iterable[int]) -> str:
    *others, last = (str(row + 1) for row in rows)
    return f"points {', '.join(others)} and {last}" if others else f"point {last}"


def _is_collinear(points: np.ndarray) -> bool:
    along, across = np.linalg.svd(points - points.mean(0), compute_uv=False)
    return bool(across <= _THINNEST * along)


def _check_spread(points: np.ndarray, where: str) -> None:
    for row, point in enumerate(points):
        if len(same := np.flatnonzero((points[row:] == point).all(1))) > 1:
            raise UserError(f"{_numbered(row + same)} are at the same place {where}: correct or remove one")
    if _is_collinear(points):
        raise UserError(f"the points are collinear: {where} they all lie on one line. Add points away from that line")
    if len(points) == 3:
        return
    for row in range(len(points)):
        others = np.delete(np.arange(len(points)), row)
        if _is_collinear(points[others]):
            raise UserError(
                f"{_numbered(others)} are collinear: {where} they lie on one line. A homography needs two points "
                "away from that line; for an affine map, give three points in all"
            )


def _fit(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return the (3, 3) map with the least squared error in ``target``; NaN where there is none."""
    if len(source) == 3:
        affine = np.linalg.solve(np.column_stack((source, np.ones(3))), target).T
        return np.vstack((affine, (0, 0, 1)))
    matrix, _ = cv2.findHomography(source, target)
    if matrix is None:
        return np.full((3, 3), np.nan)
    return matrix * np.sign(matrix[2] @ (*source.mean(0), 1))  # the points are on the near side of the horizon


def _errors(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return how far the best fit misses each target; infinite where it folds the plane between the points."""
    fitted = project_points(_fit(source, target), source)
    return np.nan_to_num(np.linalg.norm(fitted - target, axis=1), nan=np.inf)


def _odd_one_out(plane: np.ndarray, pixels: np.ndarray, errors: np.ndarray) -> int | None:
    """Return the row without which the others fit far better than chance explains, if there is one."""
    spare_pairs = len(plane) - 5  # left to check the fit with, once one is out and four have settled it
    if spare_pairs < 1:
        return None
    suspects = np.argsort(-errors)[:_MOST_SUSPECTS]
    remaining = [np.sum(_errors(np.delete(plane, row, 0), np.delete(pixels, row, 0)) ** 2) for row in suspects]
    least, total = min(remaining), np.sum(errors**2)
    if math.isinf(least) or total - least < _HARMLESS_PIXELS**2:
        return None
    chance = len(plane) * (least / total) ** spare_pairs  # the F test of one pair, tried on each
    return int(suspects[np.argmin(remaining)]) if chance < _CHANCE else None


def _check_consistency(plane: np.ndarray, pixels: np.ndarray) -> None:
    errors = _errors(plane, pixels)
    if (row := _odd_one_out(plane, pixels, errors)) is not None:
        raise UserError(
            f"{_numbered([row])} is inconsistent with the others, which fit without it: correct or remove it"
        )
    if np.isinf(errors).any():
        raise UserError(
            "the points are inconsistent: they lie in another order in the image than on the plane. "
            "Check that no two rows have their x, y swapped"
        )
    limit = max(_HARMLESS_PIXELS, _GROSS_SHARE * np.linalg.norm(np.ptp(pixels, axis=0)))
    if errors.max() > limit:
        worst = [row for row in np.argsort(-errors)[:3] if errors[row] > limit]
        raise UserError(
            f"the points are inconsistent: the best fit misses {_numbered(worst)} by up to {errors.max():.1f} px. "
            "Check the rows, and that all points lie on one flat surface. If the lens bends straight lines, give "
            "its camera_matrix and dist_coeffs"
        )


def fit_point_pairs(pixels: np.ndarray, plane: np.ndarray) -> np.ndarray:
    """Return the (3, 3) map from (N, 2) undistorted pixels to the plane: affine for N = 3, else a homography.

    The error is least in pixels, where the points were picked. ``plane`` should be centred on its origin, since
    OpenCV fits in float32. Raises ``UserError`` for too few, collinear or inconsistent points.
    """
    if len(pixels) < 3:
        raise UserError(
            f"too few points ({len(pixels)}): give three for an affine map, or four or more for a homography"
        )
    _check_spread(pixels, "in the image")
    _check_spread(plane, "on the plane")
    _check_consistency(plane, pixels)
    return np.linalg.inv(_fit(plane, pixels))
