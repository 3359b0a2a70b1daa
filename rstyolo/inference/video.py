"""Frames from video files, cameras and streams."""

import itertools
import os
import queue
import threading
from collections.abc import Generator
from contextlib import suppress

import cv2
import numpy as np

from rstyolo.inference.frames import Frame
from rstyolo.utils.errors import UserError, redact

_USUAL_FPS = 30.0  # for sources that state none


class Video:
    """An open video. ``live`` is true of cameras and endless streams."""

    def __init__(self, source: str | int, stem: str, stride: int) -> None:
        os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")  # FFmpeg and OpenCV would log URLs with their passwords
        level = cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
        self._capture = cv2.VideoCapture(source, cv2.CAP_ANY if isinstance(source, int) else cv2.CAP_FFMPEG)
        cv2.utils.logging.setLogLevel(level)
        self.name, self._stem, self._stride = redact(str(source)), stem, stride
        if not self._capture.isOpened():
            raise UserError(f"{self.name} cannot be opened as a {'camera' if isinstance(source, int) else 'video'}")
        fps, count = self._capture.get(cv2.CAP_PROP_FPS), self._capture.get(cv2.CAP_PROP_FRAME_COUNT)
        self._fps = (fps if 0 < fps <= 1000 else _USUAL_FPS) / stride
        self.count = -(-int(count) // stride) if count > 0 else None
        self.live = isinstance(source, int) or ("://" in source and self.count is None)

    def _frame(self, pixels: np.ndarray, index: int) -> Frame:
        return Frame.of(pixels, self.name, stem=self._stem, index=index, fps=self._fps)

    def frames(self) -> Generator[Frame, None, None]:
        """Yield every wanted frame, then close the video."""
        try:
            for index in itertools.count():
                if not self._capture.grab():
                    break
                if index % self._stride == 0 and (retrieved := self._capture.retrieve())[0]:
                    yield self._frame(retrieved[1], index)
            if not index:
                raise UserError(f"{self.name} has no frame that can be decoded")
        finally:
            self._capture.release()

    def newest_frames(self, keep_all: bool) -> Generator[Frame, None, None]:
        """Yield frames that another thread reads as they arrive. Unless ``keep_all``, stale ones are dropped."""
        waiting, stop = queue.SimpleQueue[Frame | UserError | None](), threading.Event()

        def read() -> None:
            try:
                for frame in itertools.takewhile(lambda _: not stop.is_set(), self.frames()):
                    if not keep_all:
                        with suppress(queue.Empty):
                            waiting.get_nowait()
                    waiting.put(frame)
            except UserError as error:
                waiting.put(error)
            finally:
                waiting.put(None)

        reader = threading.Thread(target=read, daemon=True)
        reader.start()
        try:
            while (item := waiting.get()) is not None:
                if isinstance(item, UserError):
                    raise item
                yield item
        finally:
            stop.set()
            reader.join(2)  # a stalled stream must not hold up the end of the run
