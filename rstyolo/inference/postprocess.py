"""From the network's raw output to one box for each object.

Boxes travel as the rows of one float64 table, so that picking, joining and averaging take one NumPy call each.
"""

from collections.abc import Sequence

import numpy as np

from rstyolo.geometry.boxes import canonical, snap_heading, transform_boxes
from rstyolo.geometry.nms import Clusters, nms, vote
from rstyolo.options.detect import DetectOptions
from rstyolo.structures.detections import Detections
from rstyolo.structures.metadata import ModelMetadata

BOX, STRENGTH, FRONT, SCORE, CLASS = slice(0, 5), 5, slice(6, 8), 8, 9
COLUMNS = 10
_AVERAGED = 8  # the columns before this one are averaged in a vote

VOTING_SHARE = 0.4
"""Candidates down to this share of ``conf`` may vote, so that a box hardly depends on the threshold."""


def candidates(output: np.ndarray, orientation: np.ndarray, to_image: np.ndarray, keys: DetectOptions) -> np.ndarray:
    """Return the table of one view's plausible boxes, each with its best class, in pixels of the image."""
    best = output[4:-1].max(0)
    anchors = np.flatnonzero(best >= keys.conf * VOTING_SHARE)
    if not len(anchors):
        return np.zeros((0, COLUMNS))
    raw, table = output.take(anchors, 1), np.zeros((len(anchors), COLUMNS))
    table[:, :4], table[:, 4], table[:, SCORE], table[:, CLASS] = raw[:4].T, raw[-1], best[anchors], raw[4:-1].argmax(0)
    table[:, STRENGTH : STRENGTH + len(orientation)] = orientation.take(anchors, 1).T
    if not np.isfinite(table.sum()):  # half precision can overflow
        table = table[np.isfinite(table).all(1)]
    if keys.classes is not None:
        table = table[np.isin(table[:, CLASS], keys.classes)]
    table[:, BOX] = transform_boxes(table[:, BOX], to_image)
    if len(orientation) > 1:
        table[:, FRONT] = table[:, FRONT] @ np.sign(to_image[:, :2]).T  # views only mirror and transpose
    return table


def averaged(table: np.ndarray, clusters: Clusters, weights: np.ndarray) -> np.ndarray:
    """Return the survivors' rows, with box, strength and front replaced by the weighted means of their clusters."""
    rows = table[clusters.kept]
    rows[:, :_AVERAGED] = vote(table[:, :_AVERAGED], clusters, weights)
    return rows


def suppress_and_vote(views: Sequence[np.ndarray], keys: DetectOptions) -> np.ndarray:
    """Reduce the candidates of a window's views to one row for each object.

    With several views, an object's score is the mean of each view's best score for it, so it counts their agreement.
    """
    table = views[0] if len(views) == 1 else np.concatenate(views)
    if not len(table):
        return table
    scores = table[:, SCORE]
    clusters = nms(table[:, BOX], scores, keys.iou, None if keys.agnostic_nms else table[:, CLASS])
    weights = clusters.voters(scores)
    rows = averaged(table, clusters, weights) if keys.vote else table[clusters.kept]
    if len(views) > 1:
        best = np.zeros((len(table), len(views)))
        view = np.repeat(np.arange(len(views)), [len(part) for part in views])
        np.maximum.at(best, (clusters.owner, view), np.where(weights > 0, scores, 0))
        rows[:, SCORE] = best[clusters.kept].mean(1)
    return rows


def to_detections(table: np.ndarray, meta: ModelMetadata, conf: float) -> Detections:
    """Return the rows that score at least ``conf``, canonical and best first."""
    order = np.argsort(-table[:, SCORE], kind="stable")
    table = table[order[: np.count_nonzero(table[:, SCORE] >= conf)]]
    boxes, strength = canonical(table[:, BOX]), table[:, STRENGTH]
    heading = None
    if meta.heading:
        heading = snap_heading(boxes, np.arctan2(*table[:, FRONT].T[::-1]))
        heading[np.isin(table[:, CLASS], meta.frontless)] = np.nan
    return Detections(
        xywhr=boxes,
        conf=table[:, SCORE],
        cls=table[:, CLASS].astype(np.int64),
        heading=heading,
        theta_error=np.interp(strength, *np.transpose(meta.calibration)) if meta.calibration else None,
        strength=strength,
    )
