"""Clouds, glare and fill values, which must not set the range of a stretch."""

import cv2
import numpy as np

TAIL_PERCENT = 0.05
"""This share of the values at either end is clipped, so that a few hot pixels do not set the range."""

_LEAST_GROUND = 0.05  # share of the picture; with less, it is the rest that is unusual
_FAR_BRIGHTER = 7  # times the ground's brightest value; white ships on a dark sea reach 6
_BRIGHTER = 2.5  # from here on, what is also smooth is a cloud
_MOST_TEXTURE = 0.003  # share of its brightness by which a smooth cloud varies over a few pixels; ships vary more
_LEAST_INTERIOR, _LEAST_DEPTH = 0.15, 4  # this share of a cloud lies this many pixels inside its edge
_CELL = 16  # pixels a side of the cells in which contrast is measured


def value_range(values: np.ndarray) -> tuple[float, float]:
    """Return the lowest and highest of some finite values, but for the tails."""
    low, high = np.percentile(values, (TAIL_PERCENT, 100 - TAIL_PERCENT))
    return float(low), float(high)


def _fill(level: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Return where a value far below all others, such as -9999, stands for no data that the file does not declare."""
    lowest = level[valid].min()
    others = level[valid & (level > lowest)]
    if len(others) >= _LEAST_GROUND * level.size:
        low, high = value_range(others)
        if 0 < high - low < low - lowest:
            return level == lowest
    return np.zeros_like(valid)


def _cell_contrasts(level: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Return the span of values in each cell that lies wholly inside a mask."""
    rows, columns = level.shape[0] // _CELL, level.shape[1] // _CELL
    masked = np.where(inside, level, np.nan)[: rows * _CELL, : columns * _CELL]
    spans = np.ptp(masked.reshape(rows, _CELL, columns, _CELL), axis=(1, 3))
    return spans[np.isfinite(spans)]


def _is_smooth(level: np.ndarray, where: np.ndarray) -> bool:
    known = np.nan_to_num(level)
    texture = abs(cv2.GaussianBlur(known, (0, 0), 1.5) - cv2.GaussianBlur(known, (0, 0), 2.5))
    return bool(np.median(texture[where]) < _MOST_TEXTURE * np.median(level[where]))


def _has_features(level: np.ndarray, where: np.ndarray) -> bool:
    """Tell whether an area shows more than even noise."""
    contrasts = _cell_contrasts(level, where)
    return bool(len(contrasts) and np.percentile(contrasts, 99) > 2 * np.median(contrasts))


def _ground_beside_glare(level: np.ndarray, valid: np.ndarray, bright: np.ndarray, dim: bool) -> np.ndarray | None:
    """Return the pixels well away from the ``bright`` ones if those are glare, and None if they may be objects.

    Glare is far brighter than the ground, and solid or saturated. A ``dim`` cloud is told from a white ship on a calm
    sea by being smooth, above ground that has something else to show.
    """
    depth = cv2.distanceTransform(cv2.medianBlur(bright.view(np.uint8), 5), cv2.DIST_L2, 3)
    distance = cv2.distanceTransform((~bright).view(np.uint8), cv2.DIST_L2, 3)
    soft_edge = min(depth.max() * (2 if dim else 1), np.median(distance[valid & ~bright]))
    ground = valid & ~bright & (distance >= soft_edge)
    if ground.sum() < _LEAST_GROUND * valid.sum():
        return None
    ground_low, ground_high = value_range(level[ground])
    if ground_high <= max(ground_low, 0):
        return None
    brightness = np.percentile(level[bright], 75)
    ratio = brightness / ground_high
    interior = bright & (depth > _LEAST_DEPTH)
    is_solid = interior.sum() > _LEAST_INTERIOR * bright.sum()
    is_saturated = np.mean(level[bright] == brightness) > 0.9
    if ratio > _FAR_BRIGHTER and (is_solid or is_saturated):
        return ground
    if dim and ratio > _BRIGHTER and is_solid and _is_smooth(level, interior) and _has_features(level, ground):
        return ground
    return None


def _without_glare(level: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Return the valid pixels that are well away from clouds and glare, whose edges may be soft."""
    low, high = value_range(level[valid])
    for share, dim in ((0.2, False), (0.5, True)):  # the lower threshold takes in thin cloud as well
        bright = valid & (level > low + share * (high - low))
        if bright.any() and (ground := _ground_beside_glare(level, valid, bright, dim)) is not None:
            return ground
    return valid


def ground_values(colours: np.ndarray) -> np.ndarray:
    """Return the (N, bands) values of (H, W, bands) float pixels, without no-data, fill values, clouds and glare."""
    with np.errstate(over="ignore", invalid="ignore"):
        level = colours.mean(2, dtype=np.float64)
    valid = np.isfinite(level)
    if valid.any():
        valid &= ~_fill(level, valid)
        valid = _without_glare(level, valid)
    return colours[valid]
