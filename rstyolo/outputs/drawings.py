"""Drawn images and video, and the window that shows them."""

import os
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import cv2

from rstyolo.imagery.video.base import USUAL_FPS
from rstyolo.imagery.writing import write_image
from rstyolo.inference.frames import Frame
from rstyolo.options.predict import PredictOptions
from rstyolo.structures.detections import Detections
from rstyolo.utils.errors import UserError
from rstyolo.utils.threads import WORKERS, BackgroundTasks
from rstyolo.visualize.frames import FramePainter

if TYPE_CHECKING:
    from rstyolo.imagery.video.writer import VideoWriter

_WAITING_PIXELS = 2**23  # of the frames that are yet to be drawn
_TITLE = "rstyolo"
_IMAGE_MILLISECONDS = 1500
_QUIT_KEYS = (27, ord("q"))


class DrawingWriter:
    """Saves ``<stem>.jpg`` for an image, and ``<stem>.mp4`` or its frames for a video, on other threads."""

    def __init__(self, stack: ExitStack, folder: Path, painter: FramePainter, options: PredictOptions) -> None:
        self._folder, self._painter, self._options = folder, painter, options
        self._videos: dict[str, VideoWriter] = {}
        self._any_order, self._in_order = BackgroundTasks(WORKERS), BackgroundTasks(1)
        stack.callback(self._close_videos)
        stack.callback(self._any_order.close)
        stack.callback(self._in_order.close)

    def _close_videos(self) -> None:
        while self._videos:
            self._videos.popitem()[1].close()

    def _video_of(self, frame: Frame) -> "VideoWriter":
        from rstyolo.imagery.video.writer import VideoWriter  # images need no PyAV

        if frame.stem not in self._videos:
            if not frame.live:
                self._close_videos()
            fps = (frame.fps or USUAL_FPS) / self._options.vid_stride
            self._videos[frame.stem] = VideoWriter(self._folder / f"{frame.stem}.mp4", frame.width, frame.height, fps)
        return self._videos[frame.stem]

    def _save(self, frame: Frame, found: Detections) -> None:
        picture = self._painter(frame, found)
        if frame.time is None:
            write_image(self._folder / f"{frame.stem}.jpg", picture)
            return
        if self._options.save:
            self._video_of(frame).write(picture, frame.time)
        if self._options.save_frames:
            write_image(self._folder / f"{frame.stem}_frames/{frame.name}.jpg", picture)

    def __call__(self, frame: Frame, found: Detections) -> None:
        if frame.time is None and not self._options.save:
            return
        stands_alone = frame.time is None and found.id is None
        tasks = self._any_order if stands_alone else self._in_order
        tasks.submit(frame.width * frame.height / _WAITING_PIXELS, self._save, frame, found)


class WindowClosed(Exception):
    """The user ended the run from its window."""


class Viewer:
    """Shows each drawing. An image stays for a moment, or until a key is pressed; q or Esc ends the run."""

    def __init__(self, stack: ExitStack, painter: FramePainter) -> None:
        if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
            raise UserError("show=True needs a display, and there is none: leave it out, and open the saved drawings")
        if "GUI: NONE" in " ".join(cv2.getBuildInformation().split()):
            raise UserError("show=True needs the package opencv-python, in place of opencv-python-headless")
        self._painter = painter
        self._windows: set[str] = set()
        stack.callback(cv2.destroyAllWindows)

    def __call__(self, frame: Frame, found: Detections) -> None:
        title = f"{_TITLE} {frame.stem}" if frame.live else _TITLE
        if title not in self._windows:
            self._windows.add(title)
            cv2.namedWindow(title, cv2.WINDOW_NORMAL | cv2.WINDOW_KEEPRATIO)
            cv2.resizeWindow(title, 1024, 640)
        cv2.imshow(title, self._painter(frame, found))
        if cv2.waitKey(_IMAGE_MILLISECONDS if frame.index is None else 1) in _QUIT_KEYS:
            raise WindowClosed
