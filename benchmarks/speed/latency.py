"""Print the milliseconds that one side takes for an image in memory, one at a time. ``Bench`` keeps it offline."""

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np

PERCENTILES = {"median": 50, "99th percentile": 99}
_WARM_UP = 10
_TIMED = 500


def _predictor(side: str, model: str) -> Callable[[np.ndarray], object]:
    if side == "rstyolo":
        from rstyolo import Detector

        return Detector(model, device="cpu")
    from ultralytics import YOLO

    return partial(YOLO(model, task="obb").predict, verbose=False, device="cpu")


def main(side: str, model: str, folder: str) -> None:
    predict = _predictor(side, model)
    milliseconds = []
    for path in sorted(Path(folder).iterdir())[: _WARM_UP + _TIMED]:
        image = cv2.imread(str(path))
        started = time.perf_counter()
        predict(image)
        milliseconds.append(1000 * (time.perf_counter() - started))
    print(json.dumps(np.percentile(milliseconds[_WARM_UP:], list(PERCENTILES.values())).tolist()))


if __name__ == "__main__":
    main(*sys.argv[1:])
