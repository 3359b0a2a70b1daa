"""Ultralytics' ByteTrack, matching by true rotated overlap and following each object's bearing."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import lap  # noqa: F401  # if it were missing, Ultralytics would try to install it
import numpy as np
import yaml
from ultralytics.trackers.basetrack import TrackState
from ultralytics.trackers.byte_tracker import BYTETracker, STrack
from ultralytics.trackers.utils.matching import linear_assignment

from rstyolo.geometry.boxes import align_to_angle, canonical, envelopes
from rstyolo.geometry.iou import box_iou
from rstyolo.geometry.neighbours import measure_pairs, overlapping_pairs
from rstyolo.structures.detections import Detections
from rstyolo.tracking.angle_filter import AngleFilter
from rstyolo.utils.errors import UserError
from rstyolo.utils.files import CFG

_WEAK_MATCH = 0.6  # one minus the IoU that a low-scoring detection needs


def read_settings(name: str) -> SimpleNamespace:
    """Read a tracker YAML over the defaults."""
    defaults = yaml.safe_load((CFG / "trackers/bytetrack.yaml").read_bytes())
    path = Path(name).expanduser()
    try:
        given = (
            {} if name in ("bytetrack", "bytetrack.yaml") and not path.exists() else yaml.safe_load(path.read_bytes())
        )
    except (OSError, yaml.YAMLError):
        given = None
    if not isinstance(given, dict) or given.get("tracker_type", "bytetrack") != "bytetrack":
        raise UserError(
            f"tracker={name} must be bytetrack.yaml, or a changed copy of {CFG / 'trackers/bytetrack.yaml'}"
        )
    for key, value in given.items():
        if key not in defaults or isinstance(value, int | float) == (key == "tracker_type"):
            raise UserError(f"{path}: `{key}: {value}` is not valid; the keys are {', '.join(defaults)}")
    return SimpleNamespace(**defaults | given)


class Track(STrack):
    """One object, or one detection that may become one."""

    def __init__(self, xywh: np.ndarray, score: float, cls: Any) -> None:
        super().__init__(xywh, score, cls)
        self.box: list[float] = xywh[:5].tolist()
        self.bearing = AngleFilter(self.box)

    def _aligned(self, detection: "Track", frame_id: int) -> "Track":
        box = self.bearing.aligned(detection.box, frame_id - self.frame_id)
        self.bearing.update(box, frame_id - self.frame_id)
        detection._tlwh = np.array([box[0] - box[2] / 2, box[1] - box[3] / 2, *box[2:4]], np.float32)
        return detection

    def update(self, new_track: "Track", frame_id: int) -> None:
        super().update(self._aligned(new_track, frame_id), frame_id)

    def re_activate(self, new_track: "Track", frame_id: int, new_id: bool = False) -> None:
        super().re_activate(self._aligned(new_track, frame_id), frame_id, new_id)


class Tracker(BYTETracker):
    """Gives the detections of successive frames their ids."""

    track_class = Track

    def get_dists(self, tracks: list[Track], detections: list[Track]) -> np.ndarray:
        """Return one minus the true IoU of each track's expected box with each detection."""
        overlap = np.zeros((len(tracks), len(detections)))
        if overlap.size:
            rows = [(*t.mean[:2], *t.bearing.sides, t.bearing.expected(self.frame_id - t.frame_id)) for t in tracks]
            expected, found = np.array(rows), np.array([detection.box for detection in detections])
            i, j = overlapping_pairs(envelopes(expected), envelopes(found))
            overlap[i, j] = measure_pairs(box_iou, expected, found, i, j)
        return 1 - overlap * (np.array([detection.score for detection in detections]) if self.args.fuse_score else 1)

    def _second_association(
        self, pool: list[Track], left: list[int], weak: list[Track], activated: list, refound: list, lost: list
    ) -> None:
        tracks = [pool[index] for index in left if pool[index].state == TrackState.Tracked]
        matches, unmatched, _ = linear_assignment(self.get_dists(tracks, weak), thresh=_WEAK_MATCH)
        self._apply_matches(matches, tracks, weak, activated, refound)
        super()._second_association(tracks, list(unmatched), [], activated, refound, lost)

    def follow(self, found: Detections) -> Detections:
        """Return the next frame's detections that belong to a track, with ids and smoothed angles and headings."""
        self.update(found)
        tracks = sorted((track for track in self.tracked_stracks if track.is_activated), key=lambda track: track.idx)
        found = found[np.array([track.idx for track in tracks], np.intp)]
        for track, heading in zip(tracks, found.heading, strict=True) if found.heading is not None else ():
            track.bearing.add_front(heading)
        angles = np.array([track.bearing.angle for track in tracks])
        return replace(
            found,
            xywhr=canonical(np.column_stack((align_to_angle(found.xywhr, angles)[:, :4], angles))),
            id=np.array([track.track_id for track in tracks], np.int64),
            theta_unwrapped=angles,
            heading=np.array([track.bearing.heading() for track in tracks]),
        )
