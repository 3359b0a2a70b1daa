"""What every source of video offers."""

from abc import ABC, abstractmethod
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

VIDEO_SUFFIXES = frozenset(
    {".3gp", ".asf", ".avi", ".flv", ".gif", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts"}
    | {".ts", ".webm", ".wmv"}
)
USUAL_FPS = 30.0  # for sources that state none


@dataclass(frozen=True)
class VideoFrame:
    """One decoded frame, turned upright as a player shows it."""

    index: int  # from 0; frames that are lost to damage keep their numbers
    time: float  # seconds from the start of the video
    pixels: np.ndarray  # (H, W, 3) 8-bit BGR


class Video(ABC):
    """An open video. Reading ``frames`` to the end closes it, and so does leaving a ``with`` block."""

    name: str  # as it is shown to people: never with a password
    fps: float | None = None  # the stated rate; None if frames are timed by their arrival
    count: int | None = None  # the stated number of frames
    live: bool = False  # a camera or an endless stream
    losses: list[str]  # what could not be read, in words; complete once the frames have ended
    first_packet: int | None = None  # its checksum, which tells a replayed recording from a live stream

    @abstractmethod
    def frames(self, stride: int = 1) -> Generator[VideoFrame, None, None]:
        """Yield the frames whose index is a multiple of ``stride``."""

    @abstractmethod
    def close(self) -> None:
        """Release the file, camera or connection."""

    def interrupt(self) -> None:  # noqa: B027  # only a stream waits
        """From another thread, make ``frames`` stop waiting for a source that has gone."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def plausible_fps(fps: Any) -> float | None:
    """Return a stated frame rate, unless it is missing or only the clock rate of the container."""
    return float(fps) if fps and 0 < float(fps) < 1000 else None
