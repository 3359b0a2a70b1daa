"""What ``train`` and ``val`` return in Python."""

import math
from dataclasses import fields
from functools import cached_property
from pathlib import Path
from typing import Any

from rstyolo.evaluation.metrics import Metrics
from rstyolo.utils.errors import user_errors

_OUR_NAMES = {field.name for field in fields(Metrics)} - {"curves"}  # Ultralytics has `curves` too


def speed(milliseconds: float) -> dict[str, float]:
    """Return Ultralytics' times for one image. Our stages overlap, so only their total can be measured."""
    return {"preprocess": 0.0, "inference": milliseconds, "postprocess": 0.0}


class ValMetrics:
    """Has our figures, such as ``mae_theta``, and all of Ultralytics' ``OBBMetrics``, such as ``box.map50``.

    Ultralytics, and so torch, is imported only when one of its names is used.
    """

    task = "obb"

    def __init__(self, metrics: Metrics, save_dir: Path, seconds: float = math.nan) -> None:
        """``seconds`` is the time spent detecting, where it was measured."""
        self._metrics = metrics
        self.save_dir = save_dir
        self.speed = speed(1000 * seconds / max(metrics.images, 1)) | {"loss": 0.0}

    @cached_property
    def _ultralytics(self) -> Any:
        with user_errors():
            from rstyolo.compat.metrics import to_obb_metrics

        return to_obb_metrics(self._metrics)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in _OUR_NAMES:
            return getattr(self._metrics, name)
        return getattr(self._ultralytics, name)

    def __repr__(self) -> str:
        return repr(self._metrics)
