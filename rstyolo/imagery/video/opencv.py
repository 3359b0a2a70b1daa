"""Cameras, and video files where PyAV is not installed, read by OpenCV."""

import itertools
import time
from collections.abc import Generator

import cv2

from rstyolo.imagery.video.base import USUAL_FPS, Video, VideoFrame, plausible_fps
from rstyolo.utils.errors import UserError


class OpenCVVideo(Video):
    """A camera, by its index, or a file. It ends at the first frame that cannot be read."""

    def __init__(self, source: str | int, name: str) -> None:
        self.name, self.losses, self.live = name, [], isinstance(source, int)
        self._capture = cv2.VideoCapture(source, cv2.CAP_ANY if self.live else cv2.CAP_FFMPEG)
        if not self._capture.isOpened():
            raise UserError(f"{name} cannot be opened as a {'camera' if self.live else 'video'}")
        if not self.live:
            self.fps = plausible_fps(self._capture.get(cv2.CAP_PROP_FPS)) or USUAL_FPS
            self.count = max(int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0) or None

    def close(self) -> None:
        self._capture.release()

    def _clock(self) -> float:
        return time.monotonic() if self.live else self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000

    def frames(self, stride: int = 1) -> Generator[VideoFrame, None, None]:
        with self:
            for index in itertools.count():
                if not self._capture.grab():
                    break
                if index == 0:
                    start = self._clock()
                if index % stride == 0:
                    seconds = self._clock() - start
                    is_decoded, pixels = self._capture.retrieve()
                    if is_decoded:
                        yield VideoFrame(index, seconds, pixels)
        if index == 0:
            raise UserError(f"{self.name} has no frame that can be decoded")
        if self.count and index < 0.98 * self.count - 1:  # OpenCV only estimates the count
            self.losses.append(
                f"{self.name} ended after {index} of about {self.count} frames. To read past damage: pip install av"
            )
