"""Detecting through ``calibration=``: both stages see the plane from above, where rectangles are rectangles."""

from dataclasses import dataclass, replace
from functools import lru_cache, partial

from rstyolo.backends.base import Backend
from rstyolo.backends.exported import ExportedBackend
from rstyolo.geometry.calibration import Calibration
from rstyolo.geometry.top_view import TopView
from rstyolo.imagery.rasters import read_image
from rstyolo.imagery.resize import PAD_VALUE
from rstyolo.inference.frames import Frame
from rstyolo.options.detect import DetectOptions
from rstyolo.structures.detections import Detections
from rstyolo.structures.metadata import ModelMetadata
from rstyolo.utils.errors import UserError


@dataclass(kw_only=True)
class _TopViewFrame(Frame):
    original: Frame
    view: TopView


class CalibratedCamera:
    """Turns frames into top views, and their detections into world coordinates."""

    def __init__(self, calibration: Calibration) -> None:
        self.calibration = calibration
        self._view_for_size = lru_cache(4)(partial(TopView.of, calibration))

    def from_above(self, frame: Frame) -> Frame:
        """Return the frame to detect in. A scene that is read by window stays as it is."""
        view = None if frame.scene else self._view_for_size(frame.width, frame.height)
        if view is None or frame.pixels is None:
            return frame
        top_view = _TopViewFrame(**vars(frame), original=frame, view=view)
        return replace(top_view, pixels=view.rectify(frame.pixels, PAD_VALUE), width=view.width, height=view.height)

    def locate(self, frame: Frame, detections: Detections) -> tuple[Frame, Detections]:
        """Undo ``from_above``: return the camera's own frame, and the detections in its pixels and in the world."""
        if not isinstance(frame, _TopViewFrame):
            return frame, replace(detections, world=self.calibration.locate(detections.xywhr, detections.heading))
        world = frame.view.locate(detections.xywhr, detections.heading)
        boxes, headings = frame.view.boxes_to_image(detections.xywhr, detections.heading)
        size = frame.original.width, frame.original.height
        was_seen = ((boxes[:, :2] >= 0) & (boxes[:, :2] <= size)).all(1)  # the grey margins' edges can draw boxes
        return frame.original, replace(detections, xywhr=boxes, heading=headings, world=world)[was_seen]


def check_calibrated_scale(meta: ModelMetadata, side: float) -> None:
    """Refuse to shrink frames with this longer side on trust: a graph with a calibration cannot be searched."""
    if not (meta.fixed_scale or meta.tile or meta.is_ordinary(side)):
        raise UserError(
            f"frames of {side:.0f} px are larger than the images that this model knows, and a graph with a "
            "calibration cannot find their scale: export with tile=N to cut them, or with tile=False to shrink them"
        )


class CalibratedGraph:
    """An ``nms=True`` graph with its calibration built in. It is given whole frames, and its answer is final."""

    def __init__(self, backend: ExportedBackend, calibration: Calibration) -> None:
        self.backend, self.calibration = backend, calibration

    @classmethod
    def of(cls, backend: Backend, options: DetectOptions) -> "CalibratedGraph | None":
        """Return the back end as such a graph, if it is one."""
        if not isinstance(backend, ExportedBackend) or not backend.calibration:
            return None
        for name in ("calibration", "tile", "overlap", "scales", "gsd", "augment", "agnostic_nms"):
            if getattr(options, name) and getattr(options, name) != getattr(backend.settings, name, None):
                raise UserError(f"this graph has a calibration built in, so {name} cannot apply: use the .pt model")
        return cls(backend, backend.calibration)

    def detect(self, frame: Frame) -> Detections:
        """Return the frame's detections, with ``world``."""
        check_calibrated_scale(self.backend.meta, max(frame.width, frame.height))
        if frame.scene:
            frame.pixels = read_image(frame.scene, frame.imagery)
        assert frame.pixels is not None
        return self.backend.detect(frame.pixels)
