"""Frames whose pixels are not square on the ground, as in EPSG:4326, are resampled so that objects keep their shape."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import cv2
import numpy as np

from rstyolo.geometry.boxes import canonical
from rstyolo.geometry.projective import map_boxes
from rstyolo.imagery.rasters import Raster, WindowLike, open_raster
from rstyolo.inference.frames import Frame
from rstyolo.structures.detections import Detections

_TOLERATED = 1.1  # ratio of a pixel's sides that is left as it is
_MOST_STRETCH = 12  # EPSG:4326 at 85°


@dataclass(kw_only=True)
class _StretchedFrame(Frame):
    original: Frame

    @property
    def stretch(self) -> tuple[float, float]:
        return self.width / self.original.width, self.height / self.original.height


class _StretchedRaster(Raster):
    """A raster that is enlarged along one axis as it is read."""

    def __init__(self, raster: Raster, frame: _StretchedFrame) -> None:
        super().__init__(raster.path, raster.header, raster.imagery)
        self.imagery = raster.imagery
        self.width, self.height = frame.width, frame.height
        self._raster, self._stretch = raster, np.array(frame.stretch)

    def _source_window(self, window: WindowLike) -> np.ndarray:
        """Return the source's pixels that a window is interpolated from."""
        low = np.floor(window[:2] / self._stretch) - 1
        high = np.ceil(window[2:] / self._stretch) + 1
        return np.append(low.clip(0), np.minimum(high, (self._raster.width, self._raster.height))).astype(int)

    def colours(self, window: WindowLike) -> np.ndarray:
        source = self._source_window(window)
        shift = (np.add(window[:2], 0.5) / self._stretch - 0.5) - source[:2]  # OpenCV counts from a pixel's centre
        to_source = np.column_stack((np.diag(1 / self._stretch), shift))
        size = int(window[2] - window[0]), int(window[3] - window[1])
        colours = np.ascontiguousarray(self._raster.colours(source))
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return np.atleast_3d(cv2.warpAffine(colours, to_source, size, flags=flags, borderMode=cv2.BORDER_REPLICATE))

    def is_blank(self, window: WindowLike) -> bool:
        return self._raster.is_blank(self._source_window(window))


@contextmanager
def open_scene(frame: Frame) -> Iterator[Raster]:
    """Open the file of a frame that is read window by window, in the frame's own pixels."""
    assert frame.scene
    with open_raster(frame.scene, frame.imagery) as raster:
        yield _StretchedRaster(raster, frame) if isinstance(frame, _StretchedFrame) else raster


def stretched(frame: Frame, ratio: float) -> Frame:
    """Return the frame with its width multiplied by ``ratio``, relative to its height. No side is made shorter."""
    if 1 / _TOLERATED <= ratio <= _TOLERATED:
        return frame
    ratio = float(np.clip(ratio, 1 / _MOST_STRETCH, _MOST_STRETCH))
    width, height = round(frame.width * max(ratio, 1)), round(frame.height * max(1 / ratio, 1))
    result = _StretchedFrame(**vars(frame), original=frame)
    result.width, result.height = width, height
    if frame.scene is None:
        assert frame.pixels is not None
        result.pixels = cv2.resize(frame.pixels, (width, height), interpolation=cv2.INTER_LINEAR)
    if frame.area is not None:
        from shapely.affinity import scale

        result.area = scale(frame.area, *result.stretch, origin=(0, 0))
    return result


def unstretched(frame: Frame, detections: Detections) -> tuple[Frame, Detections]:
    """Undo ``stretched``. Each box keeps its centre, its area and its long axis on the ground."""
    if not isinstance(frame, _StretchedFrame):
        return frame, detections
    along_x, along_y = frame.stretch
    if frame.scene and frame.pixels is not None:  # the preview
        height, width = frame.pixels.shape[:2]
        size = max(1, round(width / along_x)), max(1, round(height / along_y))
        frame.original.pixels = cv2.resize(frame.pixels, size, interpolation=cv2.INTER_AREA)
    thin = detections.xywhr.copy()
    thin[:, 3] /= _MOST_STRETCH  # so that the long side on the ground is the one whose direction is kept
    boxes, headings = map_boxes(lambda x, y: (x / along_x, y / along_y), thin, detections.heading)
    boxes[:, 3] *= _MOST_STRETCH
    return frame.original, replace(detections, xywhr=canonical(boxes), heading=headings)
