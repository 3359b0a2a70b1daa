"""``tracks.csv`` and ``counts.csv``. Both grow as tracks end, so they can be read while a stream runs."""

import csv
import math
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from rstyolo.inference.frames import Frame
from rstyolo.outputs.records import as_text, open_text
from rstyolo.structures.detections import Detections
from rstyolo.utils.files import atomic_write

if TYPE_CHECKING:
    from rstyolo.tracking.summary import TrackSummary, Trajectory

_TRACK = ("source", "id", "class", "name", "conf", "first_frame", "last_frame", "frames", "start_time", "end_time")
_PATH = ("start_x", "start_y", "end_x", "end_y", "length", "width", "distance", "mean_speed", "max_speed")


def _path_cells(path: "Trajectory", digits: int) -> list[float | None]:
    ends = (path.start.real, path.start.imag, path.end.real, path.end.imag)
    values = (*ends, path.length, path.width, path.distance, path.mean_speed, path.max_speed)
    return [None if math.isnan(value) else round(float(value), digits) for value in values]


class TracksWriter:
    """Writes ``tracks.csv``, a row for each track."""

    def __init__(self, stack: ExitStack, folder: Path, names: Sequence[str], calibrated: bool) -> None:
        self._file = stack.enter_context(open_text(folder / "tracks.csv"))
        self._names, self._calibrated = names, calibrated
        self._writer = csv.writer(self._file)
        world = [f"world_{name}" for name in _PATH] if calibrated else []
        self._writer.writerow([*_TRACK, *_PATH, "from", "to", *world])

    def __call__(self, track: "TrackSummary") -> None:
        route = track.passage.route if track.passage else None
        row: list[object] = [as_text(track.source), track.id, track.cls, as_text(self._names[track.cls])]
        row += [round(track.conf, 5), track.first_frame, track.last_frame, track.frames]
        row += [None if time is None else round(time, 6) for time in (track.start_time, track.end_time)]
        row += _path_cells(track.pixels, 3)
        row += map(as_text, route or ("", ""))
        if self._calibrated:
            row += _path_cells(track.world, 6)
        self._writer.writerow(row)
        self._file.flush()


class Count(NamedTuple):
    """What one row of ``counts.csv`` counts."""

    source: str
    kind: str  # line, polygon or route
    zone: str
    origin: str
    destination: str
    cls: int


class CountsWriter:
    """Writes ``counts.csv``: for each video and class, line crossings, tracks in each polygon, and from-to routes."""

    def __init__(self, stack: ExitStack, folder: Path, names: Sequence[str]) -> None:
        self._path, self._names = folder / "counts.csv", names
        self.counts = Counter[Count]()
        self._written = -1
        stack.callback(self._write)

    def __call__(self, track: "TrackSummary") -> None:
        assert track.passage is not None
        source = track.source if track.start_time is not None else "images"
        for line, origin, destination in track.passage.crossings:
            self.counts[Count(source, "line", line, origin, destination, track.cls)] += 1
        for polygon in set(track.passage.visits):
            self.counts[Count(source, "polygon", polygon, "", "", track.cls)] += 1
        if route := track.passage.route:
            self.counts[Count(source, "route", "", *route, track.cls)] += 1

    def refresh(self, frame: Frame, found: Detections) -> None:
        """Write the counts so far, if they have changed. A file that a spreadsheet holds open is written later."""
        if self.counts.total() != self._written:
            with suppress(PermissionError):
                self._write()

    def _write(self) -> None:
        with atomic_write(self._path) as scratch, open_text(scratch) as file:
            writer = csv.writer(file)
            writer.writerow(("source", "kind", "zone", "from", "to", "class", "name", "count"))
            for count, number in sorted(self.counts.items()):
                texts = (count.source, count.kind, count.zone, count.origin, count.destination)
                writer.writerow((*map(as_text, texts), count.cls, as_text(self._names[count.cls]), number))
        self._written = self.counts.total()
