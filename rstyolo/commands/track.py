"""``rstyolo track``."""

import itertools
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from rstyolo.commands import predict
from rstyolo.geometry.calibration import Calibration
from rstyolo.inference.frames import Frame
from rstyolo.options.predict import PredictOptions
from rstyolo.options.track import TrackOptions
from rstyolo.outputs.tracks import CountsWriter, TracksWriter
from rstyolo.structures.detections import Detections
from rstyolo.tracking.settings import read_settings
from rstyolo.tracking.summary import TrackLog, TrackSummary
from rstyolo.tracking.tracker import Tracker
from rstyolo.tracking.zones import Zones
from rstyolo.utils import console


class VideoTracker:
    """Tracks each video on its own, with ids that no other has. Still images count as the frames of one video."""

    def __init__(self, options: TrackOptions) -> None:
        self._settings, self._zones_file = read_settings(options.tracker), options.zones
        self._ids = itertools.count(1)
        self._trackers: dict[str, Tracker] = {}
        self._calibration: Calibration | None = None
        self.zones: Zones | None = None

    def prepare(self, options: PredictOptions, calibration: Calibration | None) -> set[str]:
        """Get ready for a run, and return the names of the outputs that tracking adds to it."""
        self._calibration = calibration
        outputs = {"tracks"} if options.save_csv else set()
        if self._zones_file:
            self.zones = Zones.read(Path(self._zones_file).expanduser(), calibration)
            outputs.add("zones")
        return outputs

    def open_sinks(self, stack: ExitStack, folder: Path, names: Sequence[str], save_csv: bool) -> list[predict.Sink]:
        """Return what writes ``tracks.csv`` and ``counts.csv``."""
        writers: list[Callable[[TrackSummary], None]] = []
        sinks: list[predict.Sink] = []
        if save_csv:
            writers.append(TracksWriter(stack, folder, names, calibrated=self._calibration is not None))
        if self.zones:
            counts = CountsWriter(stack, folder, names)
            stack.callback(_print_counts, counts)
            writers.append(counts)
            sinks.append(counts.refresh)
        if not writers:
            return []
        log = TrackLog(writers, self._settings.track_buffer, self.zones)
        stack.callback(log.close)
        return [log, *sinks]

    def __call__(self, frame: Frame, found: Detections) -> Detections:
        if frame.video not in self._trackers:
            if not frame.live:
                self._trackers.clear()
            self._trackers[frame.video] = Tracker(self._settings, self._ids)
            if self.zones and (outside := self.zones.outside_of(frame.width, frame.height)):
                console.warn(
                    f"{', '.join(outside)} cannot be seen in the first frame of {frame.source}. "
                    f"Zones are in pixels of that frame, which has {frame.width} × {frame.height}"
                )
        return self._trackers[frame.video].update(frame, found, self._calibration)


def _print_counts(writer: CountsWriter) -> None:
    totals = Counter[tuple[str, ...]]()
    for count, number in writer.counts.items():
        totals[f"{count.kind} {count.zone}".strip(), count.origin, count.destination] += number
    if totals:
        console.table(["Zone", "From", "To", "Count"], [[*row, str(number)] for row, number in sorted(totals.items())])
    else:
        console.note("No track crossed a line or entered a polygon")


def run(options: TrackOptions) -> predict.Prediction:
    """Predict, with an id on each detection."""
    return predict.run(options, VideoTracker(options))
