"""Lets one function serve NumPy arrays and torch tensors, without importing torch."""

import sys
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any
"""A NumPy array or a torch tensor; results are of the same kind."""


def namespace(array: Array) -> Any:
    """Return the module whose functions apply to ``array``: ``numpy`` or ``torch``."""
    return np if isinstance(array, np.ndarray | np.generic | float) else sys.modules["torch"]


def constant(values: Any, like: Array) -> Array:
    """Return a sequence of numbers as an array of the same kind, type and device as ``like``."""
    if namespace(like) is np:
        return np.array(values, like.dtype)
    return sys.modules["torch"].tensor(list(values), dtype=like.dtype, device=like.device)


def repeat_rows(array: Array, count: int) -> Array:
    """Repeat each row of an (N, K) array so many times in place."""
    return namespace(array).stack([array] * count, 1).reshape(-1, array.shape[1])


def interpolate(x: Array, knots: Sequence[tuple[float, float]]) -> Array:
    """Evaluate the piecewise linear function through (x, y) knots, which is level beyond its ends."""
    if namespace(x) is np:
        knot_x, knot_y = zip(*knots, strict=True)
        return np.interp(x, knot_x, knot_y)
    y = x * 0 + knots[0][1]
    for (x0, y0), (x1, y1) in pairwise(knots):
        y = y + (y1 - y0) * ((x - x0) / max(x1 - x0, 1e-9)).clip(0, 1)
    return y
