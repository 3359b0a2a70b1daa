"""H.264 video in MP4, which browsers play. OpenCV's wheels cannot encode it."""

from fractions import Fraction
from pathlib import Path
from typing import Any, Self

import av
import cv2
import numpy as np

from rstyolo.imagery.resize import resize

_TICKS = 90_000  # in a second; every usual frame rate has a whole number of them in a frame
_BT601 = 6  # as OpenCV converts; players assume otherwise of HD
_FRAGMENTS = {"movflags": "frag_keyframe+delay_moov+default_base_moof", "frag_duration": "400000", "flush_packets": "1"}


class VideoWriter:
    """One video being written. It goes to the disk in short fragments, so that what a killed run leaves plays."""

    def __init__(self, path: Path, width: int, height: int, fps: float) -> None:
        self._size, self._fps, self._latest_tick = (width, height), fps, -1
        self._container = av.open(str(path.absolute()), "w", "mp4", container_options=dict(_FRAGMENTS))
        settings = {"preset": "ultrafast", "crf": "23", "g": str(max(1, round(2 * fps)))}
        self._stream: Any = self._container.add_stream("libx264", Fraction(fps).limit_denominator(60_060), settings)
        encoder = self._stream.codec_context
        encoder.width, encoder.height = width + width % 2, height + height % 2  # 4:2:0 needs even sides
        encoder.pix_fmt = "yuv420p"
        self._stream.time_base = encoder.time_base = Fraction(1, _TICKS)
        encoder.colorspace = _BT601

    def write(self, pixels: np.ndarray, time: float) -> None:
        """Add an (H, W, 3) BGR frame, to be shown ``time`` seconds after the start."""
        width, height = self._size
        pixels = resize(pixels, width, height)  # a stream may change its size on the way
        if width % 2 or height % 2:
            pixels = cv2.copyMakeBorder(pixels, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        planes: Any = cv2.cvtColor(pixels, cv2.COLOR_BGR2YUV_I420)
        frame = av.VideoFrame.from_ndarray(planes, "yuv420p")
        frame.pts = self._latest_tick = max(round(time * _TICKS), self._latest_tick + 1)
        self._mux(frame)

    def _mux(self, frame: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(frame):
            packet.duration = round(_TICKS / self._fps)  # the next frame's time corrects it, except for the last
            self._container.mux(packet)

    def close(self) -> None:
        """Write what the encoder still holds."""
        self._mux(None)
        self._container.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
