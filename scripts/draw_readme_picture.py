"""Draw the README's picture, with a model that was trained on parts.yaml, on a belt that it has not seen."""

import argparse
import math
from pathlib import Path

import cv2
import numpy as np

from rstyolo import Detector
from rstyolo.data.synthetic.parts import render_belt, scatter_parts
from rstyolo.geometry.boxes import wrap
from rstyolo.imagery.writing import write_image
from rstyolo.structures.detections import Detections
from rstyolo.visualize.boxes import draw
from rstyolo.visualize.strokes import colour_of, fixed_point
from rstyolo.visualize.text import paste, tag

_WIDTH, _HEIGHT = 1920, 640
_CELL, _SHOWN = 384, 200  # a close-up's side in the picture, and in the photograph
_RED, _GROUND = (70, 70, 255), (30, 30, 30)


def _nearest(detections: Detections, box: np.ndarray) -> Detections:
    return detections[int(abs(detections.xywhr[:, :2] - box[:2]).sum(1).argmin())]


def _close_up(image: np.ndarray, box: np.ndarray, coarse: Detections, fine: Detections, period: float) -> np.ndarray:
    origin = np.clip(box[:2] - _SHOWN / 2, 0, (_WIDTH - _SHOWN, _HEIGHT - _SHOWN)).astype(int)
    x, y = origin
    cell = cv2.resize(image[y : y + _SHOWN, x : x + _SHOWN], (_CELL, _CELL), interpolation=cv2.INTER_CUBIC)
    stages = ("detector alone", coarse, _RED), ("second stage", fine, colour_of(1))
    for row, (name, detections, colour) in enumerate(stages):
        match = _nearest(detections, box)
        cv2.polylines(cell, fixed_point((match.corners - origin) * _CELL / _SHOWN), True, colour, 2, cv2.LINE_AA, 4)
        error = math.degrees(abs(wrap(match.xywhr[0, 4] - box[4], period)))
        paste(cell, tag(f"{name}: {error:.2f}° off", 26, _GROUND, colour), 0, 26 * row)
    return cv2.rectangle(cell, (0, 0), (_CELL, _CELL), _GROUND, 4)


def main() -> None:
    """Write ``docs/pictures/parts.jpg``. The close-ups show the first part of each class that has an angle."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    model = parser.parse_args().model
    rng = np.random.default_rng(2027)
    parts = scatter_parts(rng, 18, _WIDTH, _HEIGHT)
    image = cv2.cvtColor(render_belt(parts, rng), cv2.COLOR_GRAY2BGR)
    detector = Detector(model)
    fine, coarse = detector(image), Detector(model, refine=False)(image)
    firsts = {part.name: part for part in reversed(parts) if part.name != "washer"}
    cells = [
        _close_up(image, part.box, coarse, fine, math.pi / 3 if name == "nut" else math.pi)
        for name, part in sorted(firsts.items())
    ]
    strip = np.full((_CELL, _WIDTH, 3), _GROUND, np.uint8)
    paste(strip, np.hstack(cells), 0, 0)
    write_image(
        Path(__file__).parents[1] / "docs/pictures/parts.jpg",
        np.vstack((draw(image, fine, detector.names, 2, show_conf=False), strip)),
    )


if __name__ == "__main__":
    main()
