"""Each detection, cut out and straightened."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from rstyolo.geometry.boxes import align_to_angle, envelopes
from rstyolo.geometry.tiles import Window
from rstyolo.imagery.crops import straight_crop
from rstyolo.imagery.rasters import open_raster
from rstyolo.imagery.writing import write_image
from rstyolo.inference.frames import Frame
from rstyolo.structures.detections import Detections
from rstyolo.utils.errors import UserError
from rstyolo.utils.files import safe_names

_MARGIN = 3  # pixels round a box, for the interpolation
_LONGEST_SIDE = 32766  # that OpenCV can turn


def _window_round(box: np.ndarray, frame: Frame) -> Window:
    left, top, right, bottom = envelopes(box)
    x0 = int(np.clip(left - _MARGIN, 0, frame.width - 1))
    y0 = int(np.clip(top - _MARGIN, 0, frame.height - 1))
    x1 = int(np.clip(right + _MARGIN, x0 + 1, frame.width))
    y1 = int(np.clip(bottom + _MARGIN, y0 + 1, frame.height))
    return x0, y0, x1, y1


class CropWriter:
    """Saves ``crops/<class>/<stem>_<number>.jpg``, with the long side level, or the front to the right."""

    def __init__(self, folder: Path, names: Sequence[str]) -> None:
        self._folders = [folder / "crops" / name for name in safe_names(names)]

    def __call__(self, frame: Frame, found: Detections) -> None:
        boxes = found.xywhr
        if found.heading is not None:
            boxes = align_to_angle(boxes, np.where(np.isnan(found.heading), boxes[:, 4], found.heading))
        numbers = range(len(found)) if found.id is None else found.id.tolist()
        with ExitStack() as stack:
            raster = stack.enter_context(open_raster(frame.scene, frame.imagery)) if frame.scene else None
            for number, box, class_index in zip(numbers, boxes, found.cls, strict=True):
                x0, y0, x1, y1 = window = _window_round(box, frame)
                if max(x1 - x0, y1 - y0, *box[2:4]) > _LONGEST_SIDE:
                    raise UserError(f"{frame.source} has a box of over {_LONGEST_SIDE} px, which cannot be cut out")
                if raster:
                    pixels = raster.read(window)
                else:
                    assert frame.pixels is not None
                    pixels = frame.pixels[y0:y1, x0:x1]
                crop = straight_crop(pixels, box - (x0, y0, 0, 0, 0))
                write_image(self._folders[class_index] / f"{frame.name}_{number}.jpg", crop)
