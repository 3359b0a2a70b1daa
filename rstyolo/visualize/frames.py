"""The pictures of ``predict`` and ``track``: each frame with its boxes, and the trails and zones of a video."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from rstyolo.geometry.projective import project_points
from rstyolo.inference.frames import Frame
from rstyolo.options.predict import Outputs
from rstyolo.structures.detections import Detections
from rstyolo.visualize.boxes import default_line_width, draw
from rstyolo.visualize.captions import caption_height, legible
from rstyolo.visualize.strokes import SHIFT, colour_of, fixed_point
from rstyolo.visualize.text import FONT_SHARE, paste, tag

Outlines = dict[str, np.ndarray]
"""Named lines to draw, each as (P, 2) points in a frame's pixels."""

_TRAIL_SECONDS = 1.5
_TRAIL_POINTS = 45
_ZONE_COLOUR = (255, 255, 255)


@dataclass
class _VideoState:
    """What stays the same, or builds up, over the frames of one video."""

    sizes: tuple[int, float] | None = None  # line width and font size; chosen once, or they would flicker
    trails: dict[int, deque[tuple[float, np.ndarray]]] = field(default_factory=dict)  # times and first-frame pixels


class FramePainter:
    """Draws frames. Those of a video, and tracked images, must come in order."""

    def __init__(
        self, names: Sequence[str], options: Outputs, zones: Callable[[Frame], Outlines] | None = None
    ) -> None:
        self._names, self._options, self._zones = names, options, zones
        self._videos: dict[str, _VideoState] = {}

    def _state_of(self, frame: Frame, found: Detections) -> _VideoState:
        if frame.index is None and found.id is None:
            return _VideoState()
        if frame.video not in self._videos and not frame.live:
            self._videos.clear()
        return self._videos.setdefault(frame.video, _VideoState())

    def __call__(self, frame: Frame, found: Detections) -> np.ndarray:
        """Return a frame, or a scene's preview, with its detections on it."""
        assert frame.pixels is not None
        options, image = self._options, frame.pixels
        state = self._state_of(frame, found)
        gain = image.shape[1] / frame.width
        shown = found.scaled(gain) if options.show_boxes else found[:0]
        sizes = state.sizes or (default_line_width(image.shape, shown), FONT_SHARE * caption_height(image.shape, shown))
        if len(shown):
            state.sizes = sizes
        line_width, font_size = options.line_width or sizes[0], options.font_size or sizes[1]
        if frame.motion is not None:
            image = image.copy()
            if self._zones:
                _draw_zones(image, {name: points * gain for name, points in self._zones(frame).items()})
            if options.show_boxes:
                _draw_trails(image, _extend_trails(state, frame, found), gain, line_width)
        return draw(
            image,
            shown,
            self._names,
            line_width,
            show_labels=options.show_labels,
            show_conf=options.show_conf,
            font_size=font_size,
        )


def _extend_trails(state: _VideoState, frame: Frame, found: Detections) -> dict[int, np.ndarray]:
    """Add the frame's centres, and return each shown track's recent path over the ground, in this frame's pixels."""
    assert frame.motion is not None and found.id is not None
    now, to_frame = frame.time or 0.0, np.linalg.inv(frame.motion)
    for track_id, centre in zip(found.id.tolist(), project_points(frame.motion, found.xywhr[:, :2]), strict=True):
        state.trails.setdefault(track_id, deque(maxlen=_TRAIL_POINTS)).append((now, centre))
    for track_id, trail in list(state.trails.items()):
        while trail and trail[0][0] < now - _TRAIL_SECONDS:
            trail.popleft()
        if not trail:
            del state.trails[track_id]
    paths = {track_id: np.array([centre for _, centre in state.trails[track_id]]) for track_id in found.id.tolist()}
    return {track_id: project_points(to_frame, path) for track_id, path in paths.items()}


def _draw_trails(image: np.ndarray, trails: dict[int, np.ndarray], gain: float, width: int) -> None:
    for track_id, path in trails.items():
        if np.ptp(path, axis=0).max() * gain > 3 * width + 3:  # a parked object's jitter is no trail
            cv2.polylines(image, [fixed_point(path * gain)], False, colour_of(track_id), width, cv2.LINE_AA, SHIFT)


def _draw_zones(image: np.ndarray, outlines: Outlines) -> None:
    nothing = Detections.empty()
    width = max(default_line_width(image.shape, nothing) // 2, 1)
    height = max(caption_height(image.shape, nothing) * 2 // 3, 14)
    for number, (name, points) in enumerate(outlines.items(), 1):
        points = points[np.isfinite(points).all(axis=1)]
        cv2.polylines(image, [fixed_point(points)], False, _ZONE_COLOUR, width, cv2.LINE_AA, SHIFT)
        patch = tag(legible(name, f"zone {number}"), height, _ZONE_COLOUR)
        size = np.array(image.shape[1::-1])
        if len(visible := points[((points >= 0) & (points <= size)).all(axis=1)]):
            x, y = np.maximum(np.minimum(visible[0], size - patch.shape[1::-1]), 0).astype(int)
            paste(image, patch, x, y)
