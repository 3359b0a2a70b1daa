"""Running the second stage on one frame's detections, from the frame's original pixels."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rstyolo.geometry.boxes import envelopes
from rstyolo.geometry.nms import nms
from rstyolo.geometry.roi import TOP_LEVEL, roi_sides
from rstyolo.inference.frames import Frame
from rstyolo.inference.ground import open_scene
from rstyolo.inference.pyramid import Pyramid
from rstyolo.inference.refinement import LEAST_SCORE, Proposals, Reading, apply_reading, is_unrefined, read_boxes
from rstyolo.options.detect import DetectOptions
from rstyolo.structures.detections import Detections
from rstyolo.structures.metadata import ModelMetadata
from rstyolo.structures.refiner_output import RefinerNetwork

_CELL = 1024  # in a scene, the boxes whose centres lie in one such square share a read of the file
_BOXES_AT_ONCE = 64  # their crops and features stay in the CPU's cache


def _regions(frame: Frame, boxes: np.ndarray) -> Iterator[tuple[np.ndarray, Pyramid, np.ndarray]]:
    """Yield groups of rows, with the pixels that hold their RoIs and the x and y at which those begin."""
    if frame.scene is None:
        assert frame.pixels is not None
        yield np.arange(len(boxes)), Pyramid(frame.pixels), np.zeros(2)
        return
    rois = boxes.copy()
    rois[:, 2:4] = 1.5 * np.column_stack(roi_sides(boxes)) + 4  # room for the boxes to move between passes
    bounds = envelopes(rois)
    size, block = np.array([frame.width, frame.height]), 2**TOP_LEVEL  # whole blocks halve as the whole scene would
    cells = np.unique(boxes[:, 1::-1] // _CELL, axis=0, return_inverse=True)[1].ravel()
    with open_scene(frame) as raster:
        for cell in range(cells.max() + 1):
            rows = np.flatnonzero(cells == cell)
            low = bounds[rows, :2].min(0).clip(0, size - 1).astype(int) // block * block
            high = (bounds[rows, 2:].max(0) // block * block + block).clip(low + 1, size).astype(int)
            yield rows, Pyramid(raster.read((*low, *high))), low


def read_frame(frame: Frame, detections: Detections, network: RefinerNetwork, views: tuple[int, ...]) -> Reading | None:
    """Read the detections that score at least LEAST_SCORE, which come first; None if there are none."""
    boxes = detections.xywhr[detections.conf >= LEAST_SCORE]
    if not len(boxes):
        return None
    order, parts = [], []
    for rows, pyramid, origin in _regions(frame, boxes):
        shift = np.append(origin, (0, 0, 0))
        for start in range(0, len(rows), _BOXES_AT_ONCE):
            chunk = rows[start : start + _BOXES_AT_ONCE]
            reading = read_boxes(boxes[chunk] - shift, pyramid.crops, network, views)
            parts.append(reading._replace(boxes=reading.boxes + shift))
            order.append(chunk)
    if len(parts) == 1:
        return parts[0]
    place = np.argsort(np.concatenate(order))
    return Reading(*(np.concatenate(column)[place] for column in zip(*parts, strict=True)))


def refine(detections: Detections, reading: Reading | None, meta: ModelMetadata, options: DetectOptions) -> Detections:
    """Return the detections after the second stage, best first. Boxes that have met on one object become one."""
    if reading is None or meta.refiner is None:
        return detections
    count = len(reading.boxes)
    unknown = np.full(len(detections), np.nan)
    columns = Proposals(
        boxes=detections.xywhr.copy(),
        scores=detections.conf.copy(),
        classes=detections.cls.copy(),
        theta_error=unknown.copy() if detections.theta_error is None else detections.theta_error.copy(),
        heading=np.nan_to_num(unknown if detections.heading is None else detections.heading),
        heading_conf=unknown,
    )
    refined = apply_reading(Proposals(*(column[:count] for column in columns)), reading, meta.refiner)
    for column, values in zip(columns, refined, strict=True):
        column[:count] = values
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
    classes = None if options.agnostic_nms else detections.cls
    kept = is_unrefined(columns, meta.refiner)
    kept[nms(detections.xywhr, detections.conf, options.iou, classes).kept] = True
    order = np.argsort(-detections.conf, kind="stable")
    return detections[order[kept[order]]]
