"""H.264 video in MP4, which browsers play. OpenCV's wheels cannot encode it."""

from fractions import Fraction
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from rstyolo.imagery.resize import resize


class VideoFile:
    """One video being written. It is stored in fragments, so that what a killed run leaves still plays."""

    def __init__(self, path: Path, width: int, height: int, fps: float) -> None:
        import av

        self._size, rate = (width, height), Fraction(fps).limit_denominator(1001 * 60)
        flags = {"movflags": "frag_keyframe+delay_moov+default_base_moof"}
        self._container = av.open(str(path.absolute()), "w", "mp4", options=flags)
        settings = {"preset": "ultrafast", "crf": "23", "g": str(max(1, round(2 * fps)))}
        self._stream: Any = self._container.add_stream("libx264", rate, settings)
        self._stream.width, self._stream.height = width + width % 2, height + height % 2  # 4:2:0 needs even sides
        self._stream.pix_fmt = "yuv420p"
        self._stream.codec_context.colorspace = 6  # BT.601, as OpenCV converts; players assume otherwise of HD
        self._frame_of: Any = av.VideoFrame.from_ndarray

    def write(self, pixels: np.ndarray, position: int) -> None:
        """Add a BGR frame at a place in the video; the frames of a live source may skip some."""
        pixels = resize(pixels, *self._size)  # a stream may change its size on the way
        if self._size[0] % 2 or self._size[1] % 2:
            pixels = cv2.copyMakeBorder(pixels, 0, self._size[1] % 2, 0, self._size[0] % 2, cv2.BORDER_REPLICATE)
        frame = self._frame_of(cv2.cvtColor(pixels, cv2.COLOR_BGR2YUV_I420), "yuv420p")
        frame.pts = position
        self._container.mux(self._stream.encode(frame))

    def close(self) -> None:
        """Write what the encoder still holds."""
        self._container.mux(self._stream.encode())
        self._container.close()
