"""What the second stage says about each crop."""

from collections.abc import Callable
from typing import NamedTuple

from rstyolo.geometry.arrays import Array


class RefinerOutput(NamedTuple):
    """Arrays over N crops: tensors inside a model, NumPy arrays out of a back end."""

    deltas: Array  # (N, 5), as ``geometry.roi`` defines them
    quality_logits: Array  # (N, classes) of the corrected box's IoU with an object of each class
    front_logits: Array  # (N, 4) that the front is at the crop's right, bottom, left or top
    log_error: Array  # (N,) logarithm of the expected error of the turn, in its unit


RefinerNetwork = Callable[[Array, Array], RefinerOutput]
"""From (N, CROP_HEIGHT, CROP_WIDTH, 3) BGR crops and their (N, 2) ``roi_log_sides``."""
