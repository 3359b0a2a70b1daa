"""Exact anti-aliasing: the share of each pixel that a polygon covers."""

import numpy as np


def _grid_crossings(values: np.ndarray) -> np.ndarray:
    """Return where a path's coordinate passes whole numbers, as the edge's index plus the share of that edge."""
    start, end = values[:-1], values[1:]
    first = np.ceil(np.minimum(start, end))
    counts = (np.ceil(np.maximum(start, end)) - first).astype(int)
    edges = np.repeat(np.arange(len(start)), counts)
    nth_of_edge = np.arange(len(edges)) - np.searchsorted(edges, edges)
    return edges + (first[edges] + nth_of_edge - start[edges]) / (end - start)[edges]


def polygon_coverage(polygon: np.ndarray, width: int, height: int) -> np.ndarray:
    """Return the (height, width) area, 0 to 1, that a simple (N, 2) polygon covers of each pixel.

    Pixel (0, 0) spans 0 to 1 in x and y. The polygon may reach outside the image.
    """
    path_x, path_y = np.vstack((polygon, polygon[:1])).T
    vertices = np.arange(len(path_x))
    cuts = np.sort(np.concatenate((vertices, _grid_crossings(path_x), _grid_crossings(path_y))))
    x = np.interp(cuts, vertices, path_x).clip(0, width)
    y = np.interp(cuts, vertices, path_y).clip(0, height)
    # Each piece of the outline now lies in one pixel. It covers part of that pixel, and all pixels to its right.
    middle_x, middle_y, rise = (x[:-1] + x[1:]) / 2, (y[:-1] + y[1:]) / 2, np.diff(y)
    column, row = middle_x.astype(int), middle_y.astype(int)
    left_share = middle_x - column
    changes = np.zeros((height + 1, width + 2))
    np.add.at(changes, (row, column), rise * (1 - left_share))
    np.add.at(changes, (row, column + 1), rise * left_share)
    return abs(changes.cumsum(1))[:height, :width]
