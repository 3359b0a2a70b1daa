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
from rstyolo.structures.network_output import NetworkOutput

BOX = slice(0, 5)
STRENGTH = 5
FRONT = slice(6, 8)
SCORE = 8
CLASS = 9
THETA_ERROR = 10  # this and the next come only from a graph that returns final detections
HEADING_CONF = 11
COLUMNS = 12
_AVERAGED = 8  # the columns before this one are averaged in a vote

VOTING_SHARE = 0.4
"""Candidates down to this share of ``conf`` may vote, so that a box hardly depends on the threshold."""


def candidates(output: NetworkOutput, to_image: np.ndarray, options: DetectOptions) -> np.ndarray:
    """Return the table of one view's plausible boxes, each with its best class, in pixels of the image."""
    best_scores = output.scores.max(1)
    anchors = np.flatnonzero(best_scores >= options.conf * VOTING_SHARE)
    table = np.zeros((len(anchors), COLUMNS))
    if not len(anchors):
        return table
    table[:, BOX] = output.boxes[anchors]
    table[:, STRENGTH] = output.strength[anchors]
    table[:, SCORE] = best_scores[anchors]
    table[:, CLASS] = output.scores[anchors].argmax(1)
    if output.front is not None:
        table[:, FRONT] = output.front[anchors] @ np.sign(to_image[:, :2]).T  # views only mirror and transpose
    if not np.isfinite(table.sum()):  # half precision can overflow
        finite = np.isfinite(table).all(1)
        table, anchors = table[finite], anchors[finite]
    table[:, THETA_ERROR] = np.nan if output.theta_error is None else output.theta_error[anchors]
    table[:, HEADING_CONF] = np.nan if output.heading_conf is None else output.heading_conf[anchors]
    table[:, BOX] = transform_boxes(table[:, BOX], to_image)
    return table


def averaged(table: np.ndarray, clusters: Clusters, weights: np.ndarray) -> np.ndarray:
    """Return the survivors' rows, with box, strength and front replaced by the weighted means of their clusters."""
    rows = table[clusters.kept]
    rows[:, :_AVERAGED] = vote(table[:, :_AVERAGED], clusters, weights)
    return rows


def suppress_and_vote(windows: Sequence[Sequence[np.ndarray]], options: DetectOptions) -> list[np.ndarray]:
    """Reduce the candidates of each window's views to one row for each object. All windows share one NMS.

    With several views, an object's score is the mean of each view's best score for it, so it counts their agreement.
    """
    places = [(window, view) for window, views in enumerate(windows) for view in range(len(views))]
    parts = [windows[window][view] for window, view in places]
    if not any(map(len, parts)):
        return [np.zeros((0, COLUMNS)) for _ in windows]
    table = np.concatenate(parts)
    window_idx, view_idx = np.array(places).repeat([len(part) for part in parts], 0).T
    scores, classes = table[:, SCORE], None if options.agnostic_nms else table[:, CLASS]
    clusters = nms(table[:, BOX], scores, options.iou, classes, images=window_idx)
    weights = clusters.voters(scores)
    rows = averaged(table, clusters, weights) if options.vote else table[clusters.kept]
    if (view_count := max(map(len, windows))) > 1:
        best = np.zeros((len(table), view_count))
        np.maximum.at(best, (clusters.owner, view_idx), np.where(weights > 0, scores, 0))
        rows[:, SCORE] = best[clusters.kept].mean(1)
    kept_in = window_idx[clusters.kept]
    return [rows[kept_in == window] for window in range(len(windows))]


def to_detections(table: np.ndarray, meta: ModelMetadata) -> Detections:
    """Return the rows as canonical detections, best first."""
    table = table[np.argsort(-table[:, SCORE], kind="stable")]
    boxes = canonical(table[:, BOX])
    classes = table[:, CLASS].astype(np.int64)
    heading = heading_conf = theta_error = None
    if meta.heading:
        cos, sin = table[:, FRONT].T
        heading = snap_heading(boxes, np.arctan2(sin, cos))
        heading[np.isin(classes, meta.frontless)] = np.nan
        heading_conf = table[:, HEADING_CONF] if meta.refiner else None
    if not np.isnan(table[:, THETA_ERROR]).all():
        theta_error = table[:, THETA_ERROR]
    if meta.calibration:
        from_strength = np.interp(table[:, STRENGTH], *np.transpose(meta.calibration))
        theta_error = np.where(np.isnan(table[:, THETA_ERROR]), from_strength, table[:, THETA_ERROR])
    return Detections(
        xywhr=boxes,
        conf=table[:, SCORE],
        cls=classes,
        heading=heading,
        heading_conf=heading_conf,
        theta_error=theta_error,
        strength=table[:, STRENGTH],
    )
