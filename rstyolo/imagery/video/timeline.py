"""The number and the time of each decoded frame, also when frames are lost.

A decoder drops a damaged frame, and a demuxer may skip damaged bytes. Neither says which frames are gone. But a gap
alone proves nothing: the frame rate may vary, and some codecs have packets that are no frame. So a gap counts as lost
frames only where there is a sign of damage.
"""

import heapq
from dataclasses import dataclass, field


@dataclass
class Timeline:
    """Follows the packets that go into a decoder and the frames that come out. Timestamps are in seconds."""

    period: float  # the usual time between frames
    index: int = -1  # of the latest frame
    time: float = 0.0  # of the latest frame, from the start of the video
    lost: list[range] = field(default_factory=list)
    _pending: list[float] = field(default_factory=list)  # heap of the timestamps of packets without a frame so far
    _resumes: list[float] = field(default_factory=list)  # timestamps of packets that follow skipped bytes
    _start: float | None = None  # the timestamp that counts as time 0
    _newest: float = float("-inf")
    _damaged_until: float = float("-inf")  # the first key frame after this timestamp is sound again
    _damaged: bool = False

    def add_packet(self, timestamp: float, after_skipped_bytes: bool = False) -> None:
        """Note a packet that should become a frame."""
        heapq.heappush(self._pending, timestamp)
        self._newest = max(self._newest, timestamp)
        if after_skipped_bytes:
            self._resumes.append(timestamp)

    def add_error(self) -> None:
        """Note that a recent packet is damaged."""
        self._damaged, self._damaged_until = True, self._newest

    def add_frame(self, timestamp: float | None, is_key: bool) -> bool:
        """Move ``index`` and ``time`` on to a decoded frame. Without a timestamp, it takes the earliest unused one.

        Returns False for a frame that damage held back in the decoder until it had been counted as lost.
        """
        if timestamp is None:
            timestamp = self._pending[0] if self._pending else (self._start or 0.0) + self.time + self.period
        if self.lost and self._start is not None and not is_key and timestamp - self._start <= self.time:
            return False
        dropped = []
        while self._pending and self._pending[0] <= timestamp:
            if (earlier := heapq.heappop(self._pending)) < timestamp:
                dropped.append(earlier)
        lost = len(dropped) if self._damaged else 0
        if self._start is None:
            self._start = dropped[0] if lost else timestamp
        time = timestamp - self._start
        if self.index >= 0 and time <= self.time:  # the clock was reset, as where two recordings are joined
            self._start -= self.time + self.period - time
            time = self.time + self.period
        if self._resumes and self.index >= 0:
            lost = max(lost, int((time - self.time) / self.period - 0.6))
        if lost:
            self.lost.append(range(self.index + 1, self.index + 1 + lost))
        self.index, self.time = self.index + lost + 1, time
        if is_key:
            self._resumes = [resume for resume in self._resumes if resume > timestamp]
            self._damaged &= timestamp <= self._damaged_until
        return True

    def finish(self) -> None:
        """Count the damaged packets at the end of the video."""
        if self._damaged and self._pending:
            self.lost.append(range(self.index + 1, self.index + 1 + len(self._pending)))
