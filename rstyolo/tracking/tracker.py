"""Giving the detections of successive frames their ids, steady angles and speeds."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from rstyolo.geometry.boxes import align_to_angle, canonical, envelopes
from rstyolo.geometry.calibration import Calibration
from rstyolo.geometry.projective import project
from rstyolo.imagery.video.base import USUAL_FPS
from rstyolo.inference.frames import Frame
from rstyolo.structures.detections import Detections
from rstyolo.tracking.association import Association, Forecast, associate, common_shift
from rstyolo.tracking.camera_motion import CameraMotion
from rstyolo.tracking.settings import TrackerSettings
from rstyolo.tracking.speed import Speedometer
from rstyolo.tracking.track import Box, Track

_SURE_SCORE = 0.5  # confirms a new track in its second frame, even if its boxes do not overlap
_EDGE = 2.0  # pixels; a box this near to the frame's edge may be cut


def _project(homography: np.ndarray, points: np.ndarray) -> np.ndarray:
    x, y = project(homography, points.real, points.imag)
    return x + 1j * y


class Tracker:
    """Tracks one video. ``ids`` gives the numbers of new tracks, so that several videos can share it."""

    def __init__(self, settings: TrackerSettings, ids: Iterator[int] | None = None) -> None:
        self._settings, self._ids = settings, ids or itertools.count(1)
        self._camera = CameraMotion()
        self._tracks: list[Track] = []
        self._pixel_speeds, self._world_speeds = Speedometer(), Speedometer()
        self._to_first_frame = np.eye(3)
        self._previous: Frame | None = None
        self._has_shifted = False  # most tracks left their paths together in the frame before

    def update(self, frame: Frame, found: Detections, calibration: Calibration | None = None) -> Detections:
        """Return the next frame's detections that belong to a track, and set the frame's ``motion``."""
        found = found[found.conf >= min(self._settings.track_low_thresh, self._settings.track_high_thresh)]
        frames = self._frames_since_previous(frame)
        for track in self._tracks:
            track.advance(frames)
        forecast, shift = self._follow_camera(frame, found)
        association = associate(forecast, found, self._settings, shift)
        seen = self._update_tracks(found, association)
        self._tracks = [track for track in self._tracks if self._is_alive(track, frame)]
        self._previous = replace(frame, pixels=None)
        frame.motion = self._to_first_frame
        tracked = found[np.array(list(seen), int)]
        return self._measure(frame, _smoothed(tracked, list(seen.values())), calibration)

    def _frames_since_previous(self, frame: Frame) -> float:
        """Return the time since the frame before, in frames of at most 1/30 s, for which the filters are made."""
        previous = self._previous
        if previous is None or previous.index is None or frame.index is None or frame.index <= previous.index:
            return 1.0
        if frame.fps is None or frame.time is None or previous.time is None:  # times of arrival are too uneven
            return frame.index - previous.index
        return max((frame.time - previous.time) * max(frame.fps, USUAL_FPS), 0.1)

    def _follow_camera(self, frame: Frame, found: Detections) -> tuple[Forecast, complex]:
        """Move the tracks with the picture. Returns their forecast, and a step that they seem to share beyond it."""
        pixels = frame.pixels if self._settings.follows_camera and frame.scene is None else None
        step = None if pixels is None else self._camera.update(pixels, found.xywhr)
        if step is not None:
            self._move_picture(step)
        forecast = Forecast.of(self._tracks)
        shift = common_shift(forecast, found)
        is_sudden = shift and not self._has_shifted and not forecast.is_new.all()
        self._has_shifted = bool(shift)
        if pixels is not None and step is None and is_sudden:  # the background is too plain to show the jolt
            self._move_picture(np.array([[1, 0, shift.real], [0, 1, shift.imag], [0, 0, 1]]))
            return Forecast.of(self._tracks), 0j
        return forecast, shift

    def _move_picture(self, step: np.ndarray) -> None:
        if np.allclose(step, np.eye(3), rtol=0, atol=1e-10):
            return
        self._to_first_frame = self._to_first_frame @ np.linalg.inv(step)
        self._to_first_frame /= np.linalg.norm(self._to_first_frame[2])
        self._pixel_speeds.transform(partial(_project, step))
        centres = np.array([track.centre for track in self._tracks], complex)
        axes = np.exp(1j * np.array([track.shape.angle for track in self._tracks]))
        moved = _project(step, centres)
        factors = (_project(step, centres + axes) - moved) / axes
        for track, centre, factor in zip(self._tracks, moved.tolist(), factors.tolist(), strict=True):
            track.transform(centre, factor)
        self._tracks = list(itertools.compress(self._tracks, np.isfinite(factors)))

    def _update_tracks(self, found: Detections, association: Association) -> dict[int, Track]:
        """Continue and start tracks. Returns the confirmed ones of this frame, by their detections' indices."""
        for track in self._tracks:
            track.misses += 1
        continued = dict(zip(association.detections.tolist(), association.tracks.tolist(), strict=True))
        overlapping = set(association.detections[association.overlaps].tolist())
        least_new_score = max(self._settings.new_track_thresh, self._settings.track_high_thresh)
        seen = {}
        for index, (box, conf, class_index) in enumerate(
            zip(found.xywhr.tolist(), found.conf.tolist(), found.cls.tolist(), strict=True)
        ):
            if index in continued:
                track = self._tracks[continued[index]]
                track.update(Box(*box))
                track.cls = class_index
                is_confirmed = track.hits > 2 or index in overlapping or conf >= _SURE_SCORE
            elif conf >= least_new_score:
                track = Track.start(Box(*box), class_index)
                self._tracks.append(track)
                is_confirmed = self._previous is None
            else:
                continue
            if track.id is None and is_confirmed:
                track.id = next(self._ids)
            if track.id is not None:
                seen[index] = track
        return seen

    def _is_alive(self, track: Track, frame: Frame) -> bool:
        if track.misses == 0:
            return True
        if track.misses > (1 if track.id is None else self._settings.track_buffer):
            return False
        centre = track.expected_centre()
        beyond_edge = max(-centre.real, -centre.imag, centre.real - frame.width, centre.imag - frame.height)
        return beyond_edge < track.size / 2 or not track.is_moving  # one that has left must not take a newcomer

    def _measure(self, frame: Frame, found: Detections, calibration: Calibration | None) -> Detections:
        """Add the places on the calibrated plane and, in a video, the speeds."""
        assert found.id is not None
        world = calibration.locate(found.xywhr, found.heading, frame.motion) if calibration else None
        if frame.time is None:
            return replace(found, world=world)
        bounds = envelopes(found.xywhr)
        is_cut = ((bounds[:, :2] < _EDGE) | (bounds[:, 2:] > (frame.width - _EDGE, frame.height - _EDGE))).any(axis=1)
        speed = self._pixel_speeds.update(frame.time, found.id, found.xywhr[:, 0] + 1j * found.xywhr[:, 1], is_cut)
        if world is not None:
            world_speed = self._world_speeds.update(frame.time, found.id, world.x + 1j * world.y, is_cut)
            world = replace(world, speed=world_speed)
        return replace(found, speed=speed, world=world)


def _smoothed(found: Detections, tracks: list[Track]) -> Detections:
    """Return the detections with their tracks' ids, angles and headings."""
    if found.heading is not None:
        confidences = np.full(len(found), np.nan) if found.heading_conf is None else found.heading_conf
        for track, heading, confidence in zip(tracks, found.heading.tolist(), confidences.tolist(), strict=True):
            track.shape.add_vote(heading, confidence)
    angles = np.array([track.shape.angle for track in tracks])
    boxes = np.column_stack((align_to_angle(found.xywhr, angles)[:, :4], angles))
    return replace(
        found,
        xywhr=canonical(boxes),
        id=np.array([track.id for track in tracks], np.int64),
        theta_unwrapped=angles,
        heading=np.array([track.shape.heading() for track in tracks]),
        heading_conf=None if found.heading_conf is None else np.array([track.shape.heading_conf() for track in tracks]),
    )
