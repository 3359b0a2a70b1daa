"""``rstyolo track``."""

from rstyolo.commands import predict
from rstyolo.inference.frames import Frame
from rstyolo.options.track import TrackOptions
from rstyolo.structures.detections import Detections
from rstyolo.tracking.tracker import Tracker, read_settings


class VideoTracker:
    """Tracks each video on its own. Still images count as the frames of one video."""

    def __init__(self, options: TrackOptions) -> None:
        self._tracker, self._video = Tracker(read_settings(options.tracker)), ""

    def __call__(self, frame: Frame, found: Detections) -> Detections:
        if (video := "" if frame.index is None else frame.stem) != self._video:
            self._tracker.reset()
            self._video = video
        return self._tracker.follow(found)


def run(options: TrackOptions) -> predict.Prediction:
    """Predict, with an id on each detection."""
    return predict.run(options, VideoTracker(options))
