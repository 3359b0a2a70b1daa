"""What each track did, summed up as its frames arrive."""

import cmath
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from rstyolo.geometry.projective import project
from rstyolo.inference.frames import Frame
from rstyolo.structures.detections import Detections
from rstyolo.tracking.speed import SPEED_SECONDS
from rstyolo.tracking.zones import Passage, Zones

_LEAST_STEP = 0.5  # lengths; smaller steps would add the boxes' jitter to the distance


@dataclass
class Trajectory:
    """One track's path in one unit. Positions are complex numbers x + iy."""

    start: complex = complex(math.nan, math.nan)
    end: complex = complex(math.nan, math.nan)
    length: float = 0.0  # the object's mean sides
    width: float = 0.0
    mean_speed: float = math.nan
    max_speed: float = math.nan
    _points: int = 0
    _speeds: int = 0
    _waypoint: complex = 0j
    _to_waypoint: float = 0.0

    def add(self, point: complex, length: float, width: float, speed: float, is_settled: bool) -> None:
        """Take in one frame. Until a speed ``is_settled``, it rests on few frames, and only the latest is kept."""
        if cmath.isnan(point):  # beyond the horizon
            return
        if not self._points:
            self.start = self._waypoint = point
        self.end = point
        self._points += 1
        self.length += (length - self.length) / self._points
        self.width += (width - self.width) / self._points
        step = abs(point - self._waypoint)
        if step > _LEAST_STEP * length:
            self._waypoint, self._to_waypoint = point, self._to_waypoint + step
        if math.isnan(speed):
            return
        self._speeds += is_settled
        if self._speeds <= 1:
            self.mean_speed = self.max_speed = speed
        else:
            self.mean_speed += (speed - self.mean_speed) / self._speeds
            self.max_speed = max(self.max_speed, speed)

    @property
    def distance(self) -> float:
        """How far it went along its path."""
        return self._to_waypoint + abs(self.end - self._waypoint)


@dataclass
class TrackSummary:
    """One track so far."""

    id: int
    source: str
    first_frame: int
    start_time: float | None
    passage: Passage | None
    last_frame: int = 0
    end_time: float | None = None
    frames: int = 0  # in which it was seen
    last_step: int = 0  # the count of its video's processed frames, when it was last seen
    pixels: Trajectory = field(default_factory=Trajectory)  # in the first frame
    world: Trajectory = field(default_factory=Trajectory)
    class_scores: defaultdict[int, float] = field(default_factory=lambda: defaultdict(float))

    @property
    def cls(self) -> int:
        """The class with the highest sum of scores."""
        return max(self.class_scores, key=self.class_scores.__getitem__)

    @property
    def conf(self) -> float:
        """The mean score."""
        return sum(self.class_scores.values()) / self.frames


class TrackLog:
    """Sums up the tracks of a run, and hands each to the ``writers`` once it cannot come back."""

    def __init__(
        self, writers: Sequence[Callable[[TrackSummary], None]], track_buffer: int, zones: Zones | None
    ) -> None:
        self._writers, self._track_buffer, self._zones = writers, track_buffer, zones
        self._open: dict[str, dict[int, TrackSummary]] = {}  # by video and id
        self._steps = Counter[str]()

    def __call__(self, frame: Frame, found: Detections) -> None:
        if frame.video not in self._open and not frame.live:
            self.close()
        tracks = self._open.setdefault(frame.video, {})
        step = self._steps[frame.video]
        self._steps[frame.video] += 1
        assert found.id is not None
        number = step if frame.index is None else frame.index
        for track_id in found.id.tolist():
            if track_id not in tracks:
                passage = Passage(self._zones) if self._zones else None
                tracks[track_id] = TrackSummary(track_id, frame.source, number, frame.time, passage)
            tracks[track_id].last_frame, tracks[track_id].last_step = number, step
        _add_frame([tracks[track_id] for track_id in found.id.tolist()], frame, found)
        for track in list(tracks.values()):
            if step - track.last_step > self._track_buffer:
                self._end(tracks.pop(track.id))

    def _end(self, track: TrackSummary) -> None:
        for write in self._writers:
            write(track)

    def close(self) -> None:
        """End all tracks."""
        for tracks in self._open.values():
            for track in tracks.values():
                self._end(track)
        self._open.clear()


def _add_frame(tracks: list[TrackSummary], frame: Frame, found: Detections) -> None:
    assert frame.motion is not None
    x, y = project(frame.motion, found.xywhr[:, 0], found.xywhr[:, 1])
    for row, track in enumerate(tracks):
        track.frames += 1
        track.end_time = frame.time
        track.class_scores[int(found.cls[row])] += float(found.conf[row])
        is_settled = (frame.time or 0.0) - (track.start_time or 0.0) >= SPEED_SECONDS
        point, (length, width) = complex(x[row], y[row]), found.xywhr[row, 2:4].tolist()
        speed = math.nan if found.speed is None else float(found.speed[row])
        track.pixels.add(point, length, width, speed, is_settled)
        if track.passage and not cmath.isnan(point):
            track.passage.add(point, length, width)
        if (world := found.world) is not None:
            point, length, width = complex(world.x[row], world.y[row]), world.length[row], world.width[row]
            speed = math.nan if world.speed is None else float(world.speed[row])
            track.world.add(point, length, width, speed, is_settled)
