"""Cameras and streams, which are opened again when they drop or stall."""

import itertools
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from dataclasses import replace

from rstyolo.imagery.video.base import Video, VideoFrame
from rstyolo.utils import console
from rstyolo.utils.errors import UserError

_RETRY_PAUSE = 0.5  # seconds
_STOP_SECONDS = 2.0  # a stalled stream must not hold up the end of the run
_MOST_REPLAYS = 2  # a source that starts alike more often is a recording, which would be read for ever


class LiveVideo(Video):
    """One live source across all its connections. Frame numbers go on, and times include the breaks."""

    live = True

    def __init__(self, first: Video, connect: Callable[[], Video], patience: float) -> None:
        """``connect`` opens the source again. It is tried for ``patience`` seconds after each break."""
        self.name, self.fps, self.losses = first.name, first.fps, []
        self._connection, self._connect, self._patience = first, connect, patience
        self._interrupted = threading.Event()

    def close(self) -> None:
        self._connection.close()

    def interrupt(self) -> None:
        self._interrupted.set()

    def _reconnect(self, deadline: float) -> bool:
        while time.monotonic() < deadline and not self._interrupted.wait(min(_RETRY_PAUSE, self._patience / 4)):
            with suppress(UserError):
                self._connection = self._connect()
                return True
        return False

    def _note_break(self, text: str) -> None:
        self.losses.append(f"{self.name} {text}")
        console.warn(self.losses[-1])

    def frames(self, stride: int = 1) -> Generator[VideoFrame, None, None]:
        latest: VideoFrame | None = None
        arrived, deadline, starts = 0.0, 0.0, Counter[int | None]()
        while True:
            first_index, offset = 0 if latest is None else latest.index + stride, None
            try:
                with closing(self._connection.frames(stride)) as frames:
                    for frame in frames:
                        now = time.monotonic()
                        seconds = frame.time if self.fps else now
                        if offset is None:
                            starts[self._connection.first_packet] += 1
                            if self._connection.first_packet and starts[self._connection.first_packet] > _MOST_REPLAYS:
                                self._note_break("starts from its beginning each time, so it is not read again")
                                return
                            offset = (0.0 if latest is None else latest.time + now - arrived) - seconds
                        latest, arrived = replace(frame, index=first_index + frame.index, time=seconds + offset), now
                        yield latest
            except UserError:  # this connection gave no frame
                if latest is None:
                    raise
            if offset is not None and latest is not None:
                self._note_break(f"broke off after frame {latest.index}; trying to connect for {self._patience:g} s")
                deadline = time.monotonic() + self._patience
            if not self._reconnect(deadline):
                return


def read_live(videos: Sequence[Video], stride: int, keep_all: bool) -> Generator[tuple[Video, VideoFrame], None, None]:
    """Yield the frames of live sources, each read by a thread of its own. Unless ``keep_all``, stale ones are dropped.

    The sources take turns, and none waits for another. An error of one is raised when all have ended.
    """
    waiting = {video: deque[VideoFrame](maxlen=None if keep_all else 1) for video in videos}
    running, errors = set(videos), list[Exception]()
    news, stop = threading.Event(), threading.Event()

    def read(video: Video) -> None:
        try:
            with closing(video.frames(stride)) as frames:
                for frame in itertools.takewhile(lambda _: not stop.is_set(), frames):
                    waiting[video].append(frame)
                    news.set()
        except Exception as error:
            errors.append(error)
        finally:
            running.remove(video)
            news.set()

    readers = [threading.Thread(target=read, args=(video,), daemon=True) for video in videos]
    for reader in readers:
        reader.start()
    try:
        while running or any(waiting.values()):
            if not any(waiting.values()):
                news.wait(_RETRY_PAUSE)
                news.clear()
            for video, frames in waiting.items():
                if frames:
                    yield video, frames.popleft()
        if errors:
            raise errors[0]
    finally:
        stop.set()
        for video in videos:
            video.interrupt()
        for reader in readers:
            reader.join(_STOP_SECONDS)
