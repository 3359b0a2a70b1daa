"""Images that are labelled only in part, and parts cut from images."""

from dataclasses import replace

import cv2
import numpy as np

from rstyolo.data.records import Labels, Sample
from rstyolo.geometry.boxes import envelopes, to_corners
from rstyolo.geometry.cutting import clip_boxes
from rstyolo.imagery.rereading import reread_image
from rstyolo.imagery.resize import PAD_VALUE
from rstyolo.structures.imagery import Imagery

_MARGIN = 4  # pixels kept round an object that reaches out of the area


def within_area(sample: Sample, area: object) -> Sample:
    """Bound a sample by a shapely geometry. A label whose centre is outside is ignored, or left out if all is."""
    import shapely

    frame = shapely.box(0, 0, sample.width, sample.height)
    if shapely.covers(area, frame):
        return sample
    bounded, labels = replace(sample, area=shapely.intersection(area, frame)), sample.labels
    outside = ~bounded.in_area(labels.boxes[:, :2])
    touching = shapely.intersects(area, shapely.polygons(to_corners(labels.boxes)))
    labels = replace(labels, ignored=labels.ignored | outside)
    return replace(bounded, labels=labels[touching])


def cut_labels(labels: Labels, bounds: np.ndarray, window: np.ndarray) -> Labels:
    """Return the labels of a window, in its pixels. ``bounds`` are their envelopes. Whole ones keep their corners."""
    near_rows = np.flatnonzero(((bounds[:, :2] < window[2:]) & (bounds[:, 2:] > window[:2])).all(1))
    near, bounds = labels[near_rows], bounds[near_rows]
    is_cut = np.asarray(((bounds[:, :2] < window[:2]) | (bounds[:, 2:] > window[2:])).any(1))
    keep = ~is_cut
    if is_cut.any():
        seen, fitted, scraps = clip_boxes(near.boxes[is_cut], tuple(window))
        rows = np.flatnonzero(is_cut)[seen]
        near.corners[rows] = to_corners(fitted, near.headings[rows])
        near.ignored[rows] |= scraps
        keep[rows] = True
    kept = near[keep]
    return replace(kept, corners=kept.corners - window[:2])


def cut_sample(sample: Sample, window: np.ndarray, bounds: np.ndarray | None = None) -> Sample | None:
    """Return a window's size, labels and area, in its own pixels; None if none of it is in the sample's area.

    Its ``image`` is still the whole scene's. ``bounds`` saves working out the labels' envelopes for each window.
    """
    x0, y0, x1, y1 = window.tolist()
    area = None
    if sample.area is not None:
        import shapely

        frame = shapely.box(x0, y0, x1, y1)
        inside = shapely.intersection(sample.area, frame)
        if not inside.area:
            return None
        if inside.area < frame.area:
            area = shapely.transform(inside, lambda points: points - (x0, y0))
    bounds = envelopes(sample.labels.boxes) if bounds is None else bounds
    return Sample(sample.image, x1 - x0, y1 - y0, cut_labels(sample.labels, bounds, window), area)


def grey_outside_area(pixels: np.ndarray, sample: Sample) -> np.ndarray:
    """Return a sample's (H, W, 3) pixels, at any scale, grey where they are neither in its area nor on its objects."""
    if sample.area is None:
        return pixels
    import shapely

    gain = pixels.shape[1] / sample.width
    shown = np.zeros(pixels.shape[:2], np.uint8)
    for polygon in shapely.get_parts(sample.area):
        rings = [np.rint(np.array(ring.coords) * gain).astype(np.int32) for ring in shapely.get_rings(polygon)]
        if rings:
            cv2.fillPoly(shown, rings, 1)
    boxes = sample.labels.boxes[~sample.labels.ignored] + np.array([0, 0, 2 * _MARGIN, 2 * _MARGIN, 0])
    for corners in np.rint(to_corners(boxes) * gain).astype(np.int32, order="C"):
        cv2.fillConvexPoly(shown, corners, 1)
    return np.where(shown[..., None], pixels, np.uint8(PAD_VALUE))


def read_for_training(
    sample: Sample, imagery: Imagery | None = None, least_size: tuple[int, int] | None = None
) -> np.ndarray:
    """Read a sample as (H, W, 3) 8-bit BGR, grey outside its area: objects there must not be learnt as background.

    It may come shrunk, to no less than a width and height of ``least_size``.
    """
    return grey_outside_area(reread_image(sample.image, imagery, least_size), sample)
