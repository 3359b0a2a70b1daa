"""Drawn images and video, the window, and crops."""

import os
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import cv2
import numpy as np

from rstyolo.geometry.boxes import align_to_angle, envelopes
from rstyolo.imagery.crops import straight_crop
from rstyolo.imagery.rasters import open_raster
from rstyolo.imagery.writing import write_image
from rstyolo.inference.frames import Frame
from rstyolo.options.predict import Outputs
from rstyolo.outputs.video import VideoFile
from rstyolo.structures.detections import Detections
from rstyolo.utils.errors import UserError
from rstyolo.utils.files import safe_names
from rstyolo.utils.threads import WORKERS, BackgroundTasks
from rstyolo.visualize.boxes import draw

_WINDOW = "rstyolo"


def drawn(frame: Frame, found: Detections, names: Sequence[str], keys: Outputs) -> np.ndarray:
    """Return a frame, or a scene's preview, with its detections on it."""
    assert frame.pixels is not None
    found = found.scaled(frame.pixels.shape[1] / frame.width)
    return draw(frame.pixels, found, names, keys.line_width, keys.show_labels, keys.show_conf)


class DrawingWriter:
    """Saves ``<stem>.jpg`` for an image and ``<stem>.mp4`` for a video, on other threads."""

    def __init__(self, stack: ExitStack, folder: Path, names: Sequence[str], keys: Outputs, stride: int) -> None:
        self._folder, self._names, self._keys, self._stride = folder, names, keys, stride
        self._video: tuple[str, VideoFile] | None = None
        self._any_order, self._in_order = BackgroundTasks(WORKERS), BackgroundTasks(1)
        for close in (self._end_video, self._any_order.close, self._in_order.close):
            stack.callback(close)

    def _end_video(self) -> None:
        if self._video:
            self._video[1].close()

    def _save_image(self, frame: Frame, found: Detections) -> None:
        write_image(self._folder / f"{frame.stem}.jpg", drawn(frame, found, self._names, self._keys))

    def _save_frame(self, frame: Frame, found: Detections) -> None:
        if not self._video or self._video[0] != frame.stem:
            self._end_video()
            path = self._folder / f"{frame.stem}.mp4"
            self._video = frame.stem, VideoFile(path, frame.width, frame.height, frame.fps or 1)
        self._video[1].write(drawn(frame, found, self._names, self._keys), (frame.index or 0) // self._stride)

    def __call__(self, frame: Frame, found: Detections) -> None:
        if frame.index is None:
            self._any_order.submit(self._save_image, frame, found)
        else:
            self._in_order.submit(self._save_frame, frame, found)


class Closed(Exception):
    """The user ended the run from its window."""


class Viewer:
    """Shows each drawing. An image waits for a key; q or Esc ends the run."""

    def __init__(self, stack: ExitStack, names: Sequence[str], keys: Outputs) -> None:
        if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
            raise UserError("show=True needs a display, and there is none: leave it out, and open the saved drawings")
        self._names, self._keys = names, keys
        cv2.namedWindow(_WINDOW, cv2.WINDOW_NORMAL | cv2.WINDOW_KEEPRATIO)
        cv2.resizeWindow(_WINDOW, 1024, 640)
        stack.callback(cv2.destroyAllWindows)

    def __call__(self, frame: Frame, found: Detections) -> None:
        cv2.imshow(_WINDOW, drawn(frame, found, self._names, self._keys))
        if cv2.waitKey(1500 if frame.index is None else 1) in (27, ord("q")):
            raise Closed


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
            for number, box, index in zip(numbers, boxes, found.cls, strict=True):
                pixels, origin = frame.pixels, np.zeros(2)
                if raster:
                    bounds, size = envelopes(box), np.array([frame.width, frame.height])
                    origin = np.clip(bounds[:2] - 2, 0, size - 1).astype(int)
                    pixels = raster.read((*origin, *np.clip(bounds[2:] + 3, origin + 1, size).astype(int)))
                assert pixels is not None
                crop = straight_crop(pixels, np.r_[box[:2] - origin, box[2:]])
                write_image(self._folders[index] / f"{frame.name}_{number}.jpg", crop)
