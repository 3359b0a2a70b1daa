"""What follows from a class that looks the same after every turn of 360°/n; n is its order of symmetry."""

import math

import numpy as np

from rstyolo.geometry.boxes import from_corners


def angle_period(order: np.ndarray, box_order: np.ndarray | int) -> np.ndarray:
    """Return the smallest turn, in radians, between two boxes that are both right.

    The box has its own order: 2 for a rectangle and 4 for a square. So a triangle's rectangle repeats every 60°.
    """
    return 2 * math.pi / np.lcm(order, box_order)


def equivalent_corners(corners: np.ndarray, order: int) -> np.ndarray:
    """Return the (N, K, 4, 2) other outlines that label the same objects as (N, 4, 2) ``corners`` do."""
    boxes = from_corners(corners)
    points = corners[..., 0] + 1j * corners[..., 1]
    pivots = (boxes[:, 0] + 1j * boxes[:, 1])[:, None]
    if order % 2:
        # A triangle's centre is not its box's centre. It lies nearer one long side, and the box does not say which.
        distance = boxes[:, 3] / 2 * math.tan(math.pi / (2 * order)) ** 2
        across = 1j * np.exp(1j * boxes[:, 4])
        pivots = pivots + np.outer(distance * across, (0, 1, -1))
    turns = np.exp(2j * math.pi * np.arange(1, order) / order)
    pivots = pivots[:, :, None, None]
    turned = pivots + (points[:, None, None] - pivots) * turns[:, None]  # (N, pivots, turns, 4)
    return np.stack((turned.real, turned.imag), -1).reshape(len(corners), -1, 4, 2)
