"""Lets one function serve NumPy arrays and torch tensors, without importing torch."""

import sys
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any
"""A NumPy array or a torch tensor; results are of the same kind."""


def namespace(array: Array) -> Any:
    """Return the module whose functions apply to ``array``: ``numpy`` or ``torch``."""
    return np if isinstance(array, np.ndarray | np.generic | float) else sys.modules["torch"]
