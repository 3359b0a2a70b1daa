"""The keys of ``rstyolo track``."""

from dataclasses import dataclass

from rstyolo.options.base import key
from rstyolo.options.predict import PredictOptions


@dataclass(frozen=True, kw_only=True)
class TrackOptions(PredictOptions):
    """Follow objects through a video or a stream."""

    tracker: str = key("bytetrack.yaml", help="bytetrack.yaml or botsort.yaml, or a copy with other settings")
    zones: str | None = key(None, help="a YAML of named lines and polygons; writes counts.csv")
    conf: float = key(0.1, help="lowest score that may continue a track", low=0, high=1)
    agnostic_nms: bool = key(True, help="let boxes of different classes suppress each other: one track an object")
