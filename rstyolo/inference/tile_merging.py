"""Merging the detections of overlapping tiles, so that each object counts once, by its whole box.

Two tiles can be compared only on the ground that both saw. There, a fragment and the whole box of one object coincide,
however little of it the fragment holds, while neighbours do not.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rstyolo.geometry.boxes import align_to_angle, envelopes, to_box_frame
from rstyolo.geometry.columns import Columns
from rstyolo.geometry.iou import intersection
from rstyolo.geometry.nms import Clusters, nms
from rstyolo.geometry.tiles import Window
from rstyolo.inference.postprocess import BOX, CLASS, SCORE, averaged
from rstyolo.options.detect import DetectOptions

EDGE_SHARE = 0.03  # a box that ends within this share of its length of a tile's edge may go on beyond it
UNCONFIRMED_SHARE = 0.5  # what is left of a fragment's score when no other tile finds the rest of the object
_SAME_OBJECT = 0.5  # tiles that agree this well saw one object, however lenient `iou` is
_FRAGMENT_RANK = 0.25  # a box at a tile's edge leads only over a whole one that scores less than this share of it
_UNSEEN = 0.05  # a box with more than this share of its area outside a window adds to what was seen there
_ABREAST = 0.35  # pieces whose centres differ by less than this share of their extent lie side by side


class TileTable(NamedTuple):
    """What one tile found, in the image's pixels, and the window and the share of the full scale that it saw."""

    table: np.ndarray
    window: Window
    scale: float


@dataclass(frozen=True)
class _Pieces(Columns):
    """N detections, each of which may be a whole object or a part of one."""

    table: np.ndarray
    windows: np.ndarray  # (N, 4) the ground that was seen for each
    scales: np.ndarray  # (N,) and how finely

    @property
    def boxes(self) -> np.ndarray:
        return self.table[:, BOX]

    @property
    def scores(self) -> np.ndarray:
        return self.table[:, SCORE]

    @property
    def areas(self) -> np.ndarray:
        return self.boxes[:, 2] * self.boxes[:, 3]

    @property
    def lengths(self) -> np.ndarray:
        return self.boxes[:, 2:4].max(1)

    def are_cut(self, width: int, height: int) -> np.ndarray:
        """Tell which touch an edge of their window that is no edge of the image."""
        bounds = envelopes(self.boxes)
        margin = EDGE_SHARE * self.lengths[:, None] + 1
        low, high = self.windows[:, :2], self.windows[:, 2:]
        at_low_edge = (bounds[:, :2] < low + margin) & (low > 0)
        at_high_edge = (bounds[:, 2:] > high - margin) & (high < (width, height))
        return (at_low_edge | at_high_edge).any(1)

    def areas_within(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """Return each box's area inside an upright rectangle with these (N, 2) corners."""
        rectangles = np.column_stack(((low + high) / 2, (high - low).clip(0), np.zeros(len(self))))
        return intersection(self.boxes, rectangles)

    def reach_beyond(self, others: "_Pieces") -> np.ndarray:
        """Tell, pair by pair, whether a box covers ground that the other's tile did not see."""
        return self.areas_within(others.windows[:, :2], others.windows[:, 2:]) < (1 - _UNSEEN) * self.areas


def merge_tiles(tiles: Sequence[TileTable], width: int, height: int, options: DetectOptions) -> np.ndarray:
    """Return one table for the whole image, which has this width and height."""
    counts = [len(tile.table) for tile in tiles]
    pieces = _Pieces(
        table=np.concatenate([tile.table for tile in tiles]),
        windows=np.repeat(np.array([tile.window for tile in tiles], float), counts, axis=0),
        scales=np.repeat([tile.scale for tile in tiles], counts),
    )
    vote = options.vote
    has_grown = len(pieces) > 0
    while has_grown:  # a joined box may now reach a piece in a third tile
        is_cut = pieces.are_cut(width, height)
        clusters = _cluster(pieces, is_cut, options)
        survivors = pieces[clusters.kept]
        if vote:
            survivors.table[:] = averaged(pieces.table, clusters, _voting_weights(pieces, clusters, is_cut))
        has_grown = _grow(survivors, pieces, clusters, is_cut)
        pieces, vote = survivors, False
    pieces.scores[pieces.are_cut(width, height)] *= UNCONFIRMED_SHARE
    return pieces.table


def _cluster(pieces: _Pieces, is_cut: np.ndarray, options: DetectOptions) -> Clusters:
    """Group the pieces of each object under the best one: whole before cut, and finely seen before coarsely."""
    rank = pieces.scores * np.sqrt(pieces.scales) * np.where(is_cut, _FRAGMENT_RANK, 1)
    classes = None if options.agnostic_nms else pieces.table[:, CLASS]
    numbered_boxes = np.column_stack((pieces.boxes, np.arange(len(pieces))))  # NMS hands rows to the measure

    def measure(better: np.ndarray, worse: np.ndarray) -> np.ndarray:
        return _agreement(pieces[better[:, -1].astype(int)], pieces[worse[:, -1].astype(int)])

    return nms(numbered_boxes, rank, min(options.iou, _SAME_OBJECT), classes, measure)


def _agreement(a: _Pieces, b: _Pieces) -> np.ndarray:
    """Return the IoU of pairs, over the ground that both tiles saw if that is higher; 0 within a tile."""
    shared = intersection(a.boxes, b.boxes)
    overall_iou = shared / (a.areas + b.areas - shared + 1e-9)

    low = np.maximum(a.windows[:, :2], b.windows[:, :2])
    high = np.minimum(a.windows[:, 2:], b.windows[:, 2:])
    part_a, part_b = a.areas_within(low, high), b.areas_within(low, high)
    shared_part = np.minimum(shared, np.minimum(part_a, part_b))
    common_ground_iou = shared_part / (part_a + part_b - shared_part + 1e-9)

    same_tile = (a.windows == b.windows).all(1) & (a.scales == b.scales)
    return np.where(same_tile, 0, np.maximum(overall_iou, common_ground_iou))


def _voting_weights(pieces: _Pieces, clusters: Clusters, is_cut: np.ndarray) -> np.ndarray:
    """Only whole boxes vote, and only on whole boxes. A survivor with no voters keeps its box."""
    weights = clusters.voters(pieces.scores * pieces.scales)
    weights[is_cut | is_cut[clusters.owner]] = 0
    weights[clusters.kept] = np.maximum(weights[clusters.kept], 1e-30)
    return weights


def _grow(survivors: _Pieces, pieces: _Pieces, clusters: Clusters, is_cut: np.ndarray) -> bool:
    """Join each cut survivor, in place, with the pieces of it that lie beyond its tile. Returns whether any grew."""
    is_suppressed = clusters.owner != np.arange(len(pieces))
    members = np.flatnonzero(is_suppressed & is_cut[clusters.owner])
    owners = clusters.owner[members]
    survivor_of = np.zeros(len(pieces), np.intp)
    survivor_of[clusters.kept] = np.arange(len(survivors))

    # The survivor now stands for all the ground that its members' tiles saw.
    np.minimum.at(survivors.windows[:, :2], survivor_of[owners], pieces.windows[members, :2])
    np.maximum.at(survivors.windows[:, 2:], survivor_of[owners], pieces.windows[members, 2:])

    adds_ground = pieces[members].reach_beyond(pieces[owners])
    additions = defaultdict(list)
    for owner, member in zip(owners[adds_ground].tolist(), members[adds_ground].tolist(), strict=True):
        additions[owner].append(member)
    for owner, added in additions.items():
        survivors.boxes[survivor_of[owner]] = _joined(pieces[np.array([owner, *added])])
    return bool(additions)


def _joined(pieces: _Pieces) -> np.ndarray:
    """Return the box that the pieces of one object make together."""
    weights = pieces.scores * pieces.lengths**2  # long pieces know the direction best
    smaller, larger = np.nonzero(weights[:, None] < weights)
    is_needed = np.ones(len(pieces), bool)
    is_needed[smaller[~pieces[smaller].reach_beyond(pieces[larger])]] = False  # a larger piece saw all of its ground
    boxes, weights = pieces.boxes[is_needed], weights[is_needed]

    lead = boxes[weights.argmax()].copy()
    aligned = align_to_angle(boxes, lead[4])
    angle = lead[4] = np.average(aligned[:, 4], weights=weights)
    along, across = to_box_frame(aligned[:, 0], aligned[:, 1], lead)
    spread = max(np.ptp(along), np.ptp(across))
    longest = aligned[:, 2:4].max()

    def span(centres: np.ndarray, extents: np.ndarray) -> tuple[float, float]:
        """Return the middle and the extent along one of the object's axes."""
        are_abreast = np.ptp(centres) < _ABREAST * max(extents.mean(), spread)
        if are_abreast and extents.max() < longest:  # the seam did not cut this side
            return float(np.average(centres, weights=weights)), float(np.average(extents, weights=weights))
        start, end = (centres - extents / 2).min(), (centres + extents / 2).max()
        return (start + end) / 2, end - start

    middle_along, length = span(along, aligned[:, 2])
    middle_across, width = span(across, aligned[:, 3])
    x = lead[0] + middle_along * np.cos(angle) - middle_across * np.sin(angle)
    y = lead[1] + middle_along * np.sin(angle) + middle_across * np.cos(angle)
    return np.array([x, y, length, width, angle])
