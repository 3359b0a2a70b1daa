"""Video files and network addresses, read by FFmpeg through PyAV."""

import zlib
from collections.abc import Generator, Iterator
from typing import Any

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from rstyolo.imagery.video.base import USUAL_FPS, Video, VideoFrame, plausible_fps
from rstyolo.imagery.video.timeline import Timeline
from rstyolo.utils.errors import UserError

_TIMEOUT = 10.0  # seconds without data, after which a connection counts as stalled
_PLAYLIST_TIMEOUT = 30.0  # HLS is silent between its segments
_FILE_OPTIONS = {"fflags": "+sortdts"}  # reads an AVI by its index, so that damage does not shift the timestamps
_NETWORK_OPTIONS = {"analyzeduration": "1000000", "fpsprobesize": "0"}
_RTSP_OPTIONS = _NETWORK_OPTIONS | {"rtsp_flags": "prefer_tcp"}
_ANY_METADATA: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
"""Before PyAV 19, a title that is not UTF-8 keeps a file from opening."""
_WITHOUT_TIMESTAMPS = ("mpjpeg", "mjpeg", "jpeg_pipe")
_BYTES_BETWEEN_PACKETS = {"matroska,webm": 128, "mpegts": 2048, "mpeg": 4096, "flv": 64}  # more means damage
_TS_PACKET_BYTES = (188, 192, 204)  # plain, with a time code as in .m2ts, and with error correction
_STATING_THEIR_LENGTH = ("mov", "matroska", "avi", "flv")
_MOST_READ_ERRORS = 1000  # in a row
_TURNS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}


class FFmpegVideo(Video):
    """A file, or one connection to an address. It goes on past damage, and notes what was lost."""

    def __init__(self, location: str, name: str, is_url: bool) -> None:
        self.name, self.losses, self._is_url = name, [], is_url
        timeout = _PLAYLIST_TIMEOUT if ".m3u8" in location else _TIMEOUT
        network_options = _RTSP_OPTIONS if location.lower().startswith("rtsp") else _NETWORK_OPTIONS
        try:
            self._container: Any = av.open(
                location,
                container_options=network_options if is_url else _FILE_OPTIONS,
                timeout=timeout if is_url else None,
                **_ANY_METADATA,
            )
        except av.FFmpegError as error:  # its own text holds the address, with any password
            reason = "it did not answer" if isinstance(error, av.ExitError) else error.strerror
            raise UserError(f"{name} cannot be opened as a video: {reason}") from None
        self._stream: Any = self._container.streams.best("video")
        if not isinstance(self._stream, av.VideoStream) or self._stream.codec_context is None:
            self.close()
            raise UserError(f"{name} holds no video that can be decoded")
        self._format: str = self._container.format.name
        self.live = is_url and not self._container.duration and (self._container.size or 0) <= 0
        self._stream.codec_context.thread_type = "SLICE" if self.live else "AUTO"  # a thread a frame adds delay
        rate = plausible_fps(self._stream.average_rate) or plausible_fps(self._stream.guessed_rate)
        self.fps = None if self.live and self._format in _WITHOUT_TIMESTAMPS else rate or USUAL_FPS
        self.count = self._stream.frames or None
        self._timeline = Timeline(1 / (self.fps or USUAL_FPS))
        self._reformatter = VideoReformatter()
        self._packets = self._errors = 0
        self._reached = 0.0  # the latest time of any stream's packets

    def close(self) -> None:
        self._container.close()

    def _demuxed(self) -> Iterator[Any]:
        """Yield the packets of all streams. A file is read on after an error."""
        errors_in_a_row = 0
        while errors_in_a_row < _MOST_READ_ERRORS:
            try:
                for packet in self._container.demux():
                    if packet.size:
                        errors_in_a_row = 0
                        yield packet
                return
            except (av.FFmpegError, IndexError):  # PyAV raises IndexError when damage looks like a new stream
                if self._packets == self.count:  # a server may end a whole file by hanging up
                    return
                self._add_error()
                errors_in_a_row += _MOST_READ_ERRORS if self._is_url else 1

    def _add_error(self) -> None:
        self._errors += 1
        self._timeline.add_error()

    def _video_packets(self) -> Iterator[Any]:
        """Yield the video's packets from the first key frame on, and enter them in the timeline."""
        allowed = _BYTES_BETWEEN_PACKETS.get(self._format, float("inf"))
        overhead = 1.05 if self._format.startswith("mpeg") else 1.0  # MPEG streams have headers inside each packet
        end, has_skipped = None, False
        for packet in self._demuxed():
            if packet.pos is not None:
                has_skipped |= end is not None and packet.pos - end > allowed
                end = max(end or 0, packet.pos + packet.size * overhead)
            elif end is not None:
                end += packet.size * overhead
            if packet.pts is None or self._format == "avi":  # an AVI stores only the order of decoding
                packet.pts = packet.dts
            if packet.pts is not None:
                self._reached = max(self._reached, float((packet.pts + (packet.duration or 0)) * packet.time_base))
            if packet.stream is not self._stream:
                continue
            if self.first_packet is None:
                self.first_packet = zlib.crc32(packet)
            if self._packets or packet.is_keyframe:  # a recording may begin between two key frames
                self._packets += 1
                if packet.pts is not None and not packet.is_discard:
                    is_suspect = has_skipped or packet.is_corrupt
                    self._timeline.add_packet(float(packet.pts * packet.time_base), is_suspect)
            has_skipped = False
            yield packet

    def _decode(self, packet: Any) -> list[Any]:
        try:
            return self._stream.codec_context.decode(packet)
        except av.FFmpegError:
            if self._packets:
                self._add_error()
            return []

    def _decoded(self) -> Iterator[Any]:
        for packet in self._video_packets():
            if packet.is_corrupt and self._format != "mpegts":  # cut short; its error would cost the frames before it
                self._add_error()
            else:
                yield from self._decode(packet)
        yield from self._decode(None)

    def _timestamp(self, frame: Any) -> float | None:
        is_reordered = self._format == "avi" and self._stream.codec_context.has_b_frames
        if frame.pts is None or (is_reordered and not (frame.key_frame and self._errors)):
            return None
        return float(frame.pts * self._stream.time_base)

    def _pixels(self, frame: Any) -> np.ndarray:
        pixels = self._reformatter.reformat(frame, format="bgr24").to_ndarray()
        if turns := round(frame.rotation / 90) % 4:
            return cv2.rotate(pixels, _TURNS[turns])
        return np.ascontiguousarray(pixels)

    def frames(self, stride: int = 1) -> Generator[VideoFrame, None, None]:
        timeline = self._timeline
        with self:
            for frame in self._decoded():
                is_in_order = timeline.add_frame(self._timestamp(frame), frame.key_frame)
                if is_in_order and timeline.index % stride == 0:
                    yield VideoFrame(timeline.index, timeline.time, self._pixels(frame))
            if timeline.index < 0:
                raise UserError(f"{self.name} has no frame that can be decoded")
            timeline.finish()
            self.losses += self._describe_losses()

    def _missing_seconds(self) -> float:
        """Return how much of its stated length the file lacks."""
        if not self._format.startswith(_STATING_THEIR_LENGTH) or self._packets >= (self.count or float("inf")):
            return 0.0
        stated = (self._container.duration or 0) / av.time_base
        if self._format == "avi" and self.count:  # FFmpeg shortens an AVI's duration to fit the file
            stated = float(self.count * self._stream.time_base)
        missing = stated - self._reached
        return missing if missing > max(3 * self._timeline.period, 0.1) else 0.0

    def _ends_inside_a_packet(self) -> bool:
        """A transport stream states no length, but all of its packets have one size."""
        if self._format != "mpegts" or self._is_url:
            return False
        return all(self._container.size % size for size in _TS_PACKET_BYTES)

    def _describe_losses(self) -> list[str]:
        losses, lost = [], self._timeline.lost
        if lost:
            places = ", ".join(str(gap[0]) if len(gap) == 1 else f"{gap[0]} to {gap[-1]}" for gap in lost[:5])
            count = sum(map(len, lost))
            amount = "1 frame" if count == 1 else f"{count} frames"
            losses.append(f"{self.name} is damaged: {amount} could not be read ({places}{', …' if lost[5:] else ''})")
        elif self._errors:
            losses.append(f"{self.name} is damaged: some of its data could not be decoded")
        if missing := self._missing_seconds():
            losses.append(f"{self.name} is cut short: {missing:.1f} s are missing after frame {self._timeline.index}")
        elif self._ends_inside_a_packet():
            losses.append(f"{self.name} is cut short after frame {self._timeline.index}")
        return losses
