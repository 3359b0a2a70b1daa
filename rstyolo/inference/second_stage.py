"""Running the second stage on frames' detections, from the frames' original pixels.

Several frames are taken together, since the many small steps cost about as much for fifty boxes as for one.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from rstyolo.geometry.boxes import envelopes
from rstyolo.geometry.nms import nms
from rstyolo.geometry.roi import TOP_LEVEL, roi_sides
from rstyolo.inference.frames import Frame
from rstyolo.inference.ground import open_scene
from rstyolo.inference.pyramid import Pyramid, cut_crops
from rstyolo.inference.refinement import LEAST_SCORE, Proposals, Reading, apply_reading, is_unrefined, read_boxes
from rstyolo.options.detect import DetectOptions
from rstyolo.structures.detections import Detections
from rstyolo.structures.metadata import ModelMetadata
from rstyolo.structures.refiner_output import RefinerNetwork

_CELL = 1024  # in a scene, the boxes whose centres lie in one such square share a read of the file
_BOXES_AT_ONCE = 64  # their crops and features stay in the CPU's cache
_PIXELS_AT_ONCE = 2**24  # of the regions that those boxes lie in


class _Region(NamedTuple):
    """Some boxes, and the pixels that hold their RoIs."""

    rows: np.ndarray  # among the boxes of all frames
    pyramid: Pyramid
    origin: np.ndarray  # the x and y in the frame at which the pixels begin


def _regions(frame: Frame, boxes: np.ndarray, rows: np.ndarray) -> Iterator[_Region]:
    """Yield the regions for those ``rows`` of the boxes that lie in this frame."""
    if not len(rows):
        return
    if frame.scene is None:
        assert frame.pixels is not None
        yield _Region(rows, Pyramid(frame.pixels), np.zeros(2))
        return
    rois = boxes[rows]
    rois[:, 2:4] = 1.5 * np.column_stack(roi_sides(rois)) + 4  # room for the boxes to move between passes
    bounds = envelopes(rois)
    size, block = np.array([frame.width, frame.height]), 2**TOP_LEVEL  # whole blocks halve as the whole scene would
    cells = np.unique(rois[:, 1::-1] // _CELL, axis=0, return_inverse=True)[1].ravel()
    with open_scene(frame) as raster:
        for cell in range(cells.max() + 1):
            inside = cells == cell
            low = bounds[inside, :2].min(0).clip(0, size - 1).astype(int) // block * block
            high = (bounds[inside, 2:].max(0) // block * block + block).clip(low + 1, size).astype(int)
            yield _Region(rows[inside], Pyramid(raster.read((*low, *high))), low)


def _chunks(regions: Iterable[_Region]) -> Iterator[list[_Region]]:
    """Split crowded regions and join sparse ones, for one run of the network each."""
    chunk, boxes, pixels = [], 0, 0
    for region in regions:
        for start in range(0, len(region.rows), _BOXES_AT_ONCE):
            chunk.append(region._replace(rows=region.rows[start : start + _BOXES_AT_ONCE]))
            boxes += len(chunk[-1].rows)
            pixels += region.pyramid.level(0)[..., 0].size
            if boxes >= _BOXES_AT_ONCE or pixels >= _PIXELS_AT_ONCE:
                yield chunk
                chunk, boxes, pixels = [], 0, 0
    if chunk:
        yield chunk


def join_readings(readings: Iterable[Reading | None]) -> Reading | None:
    """Return one reading with the rows of all; None if there are none."""
    parts = [reading for reading in readings if reading is not None]
    return Reading(*map(np.concatenate, zip(*parts, strict=True))) if parts else None


def read_frames(
    frames: Sequence[Frame], detections: Sequence[Detections], network: RefinerNetwork, views: tuple[int, ...]
) -> Reading | None:
    """Read each frame's detections that score at least LEAST_SCORE, in their order; None if there are none."""
    by_frame = [each.xywhr[each.conf >= LEAST_SCORE] for each in detections]
    boxes = np.concatenate(by_frame)
    frame_rows = np.split(np.arange(len(boxes)), np.cumsum([len(each) for each in by_frame[:-1]], dtype=int))
    regions = (each for frame, rows in zip(frames, frame_rows, strict=True) for each in _regions(frame, boxes, rows))
    order, parts = [], []
    for chunk in _chunks(regions):
        rows = np.concatenate([region.rows for region in chunk])
        sources = [region for region in chunk for _ in region.rows]
        shift = np.zeros((len(rows), 5))
        shift[:, :2] = [region.origin for region in sources]
        cropper = partial(cut_crops, [region.pyramid for region in sources])
        reading = read_boxes(boxes[rows] - shift, cropper, network, views)
        parts.append(reading._replace(boxes=reading.boxes + shift))
        order.append(rows)
    if (joined := join_readings(parts)) is None:
        return None
    place = np.argsort(np.concatenate(order))
    return Reading(*(column[place] for column in joined))


def _corrected(detections: Detections, reading: Reading, meta: ModelMetadata) -> tuple[Detections, np.ndarray]:
    """Return the detections with the reading applied, and which of them keep the detector's boxes."""
    assert meta.refiner
    was_read = detections.conf >= LEAST_SCORE
    unknown = np.full(len(detections), np.nan)
    columns = Proposals(
        boxes=detections.xywhr.copy(),
        scores=detections.conf.copy(),
        classes=detections.cls.copy(),
        theta_error=unknown.copy() if detections.theta_error is None else detections.theta_error.copy(),
        heading=np.nan_to_num(unknown if detections.heading is None else detections.heading),
        heading_conf=unknown,
    )
    refined = apply_reading(Proposals(*(column[was_read] for column in columns)), reading, meta.refiner)
    for column, values in zip(columns, refined, strict=True):
        column[was_read] = values
    frontless = np.isin(columns.classes, meta.frontless) if meta.heading else False
    detections = replace(
        detections,
        xywhr=columns.boxes,
        conf=columns.scores,
        cls=columns.classes,
        theta_error=columns.theta_error if meta.calibration or meta.refiner.calibration else None,
        heading=np.where(frontless, np.nan, columns.heading) if meta.heading else None,
        heading_conf=np.where(frontless, np.nan, columns.heading_conf) if meta.heading else None,
    )
    return detections, is_unrefined(columns, meta.refiner)


def refine(
    detections: Sequence[Detections], reading: Reading | None, meta: ModelMetadata, options: DetectOptions
) -> list[Detections]:
    """Return each frame's detections after the second stage, best first. Boxes that met on one object become one."""
    if reading is None or meta.refiner is None:
        return list(detections)
    joined, kept = _corrected(Detections.concatenate(detections), reading, meta)
    frame_idx = np.repeat(np.arange(len(detections)), [len(each) for each in detections])
    classes = None if options.agnostic_nms else joined.cls
    kept[nms(joined.xywhr, joined.conf, options.iou, classes, images=frame_idx).kept] = True
    order = np.lexsort((-joined.conf, frame_idx))
    order = order[kept[order]]
    starts = np.searchsorted(frame_idx[order], np.arange(1, len(detections)))
    return [joined[rows] for rows in np.split(order, starts)]
