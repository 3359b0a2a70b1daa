"""Merging the detections of overlapping tiles, so that each object counts once, by its whole box.

Two tiles can be compared only on the ground that both saw. There, a fragment and the whole box of one object coincide,
however little of it the fragment holds, while neighbours do not.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rstyolo.geometry.boxes import align_to_angle, envelopes, to_box_frame
from rstyolo.geometry.iou import intersection
from rstyolo.geometry.nms import Clusters, nms
from rstyolo.geometry.tiles import Window
from rstyolo.inference.postprocess import BOX, CLASS, COLUMNS, SCORE, averaged
from rstyolo.options.detect import DetectOptions

_WINDOW, _SCALE = slice(COLUMNS, COLUMNS + 4), COLUMNS + 4  # what the tile of each row saw, and how finely
_SAME_OBJECT = 0.5  # tiles that agree this well saw one object, however lenient `iou` is
_FRAGMENT_RANK = 0.25  # a box at a tile's edge leads only over a whole one that scores less than this share of it
EDGE_SHARE = 0.03  # a box that ends within this share of its length of a tile's edge may go on beyond it
_UNSEEN = 0.05  # a box with more than this share of its area outside a window adds to what was seen there
UNCONFIRMED_SHARE = 0.5  # what is left of a fragment's score when no other tile finds the rest of the object


class TileTable(NamedTuple):
    """What one tile found, in the image's pixels, and the window and the share of the full scale that it saw."""

    table: np.ndarray
    window: Window
    scale: float


def merge_tiles(tiles: Sequence[TileTable], width: int, height: int, options: DetectOptions) -> np.ndarray:
    """Merge each tile's (table, window, scale) into one table for the whole image."""
    rows = np.concatenate(
        [np.column_stack((table, np.tile((*window, scale), (len(table), 1)))) for table, window, scale in tiles]
    )
    first = True
    while len(rows):
        cut = _at_inner_edge(rows, width, height)
        rank = rows[:, SCORE] * np.sqrt(rows[:, _SCALE]) * np.where(cut, _FRAGMENT_RANK, 1)
        classes = None if options.agnostic_nms else rows[:, CLASS]
        clusters = nms(rows, rank, min(options.iou, _SAME_OBJECT), classes, _agreement)
        merged = rows[clusters.kept]
        if options.vote and first:
            weights = clusters.voters(rows[:, SCORE] * rows[:, _SCALE]) * ~(cut | cut[clusters.owner])
            weights[clusters.kept] = np.maximum(weights[clusters.kept], 1e-30)
            merged = averaged(rows, clusters, weights)
        grown = _grow(merged, rows, clusters, cut)
        rows, first = merged, False
        if not grown:  # a joined box may now reach a piece in a third tile
            break
    rows[_at_inner_edge(rows, width, height), SCORE] *= UNCONFIRMED_SHARE
    return rows[:, :COLUMNS]


def _at_inner_edge(rows: np.ndarray, width: int, height: int) -> np.ndarray:
    bounds, windows, margin = envelopes(rows), rows[:, _WINDOW], EDGE_SHARE * rows[:, 2:4].max(1, keepdims=True) + 1
    before = (bounds[:, :2] < windows[:, :2] + margin) & (windows[:, :2] > 0)
    after = (bounds[:, 2:] > windows[:, 2:] - margin) & (windows[:, 2:] < (width, height))
    return (before | after).any(1)


def _area_within(rows: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return intersection(rows, np.column_stack(((low + high) / 2, (high - low).clip(0), np.zeros(len(rows)))))


def _reaches_beyond(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Tell, pair by pair, whether a box covers ground that the other's tile did not see."""
    seen = others[:, _WINDOW]
    return _area_within(rows, seen[:, :2], seen[:, 2:]) < (1 - _UNSEEN) * rows[:, 2] * rows[:, 3]


def _agreement(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the IoU of pairs of rows, over the ground that both tiles saw if that is higher; 0 within a tile."""
    seen_a, seen_b = a[:, _WINDOW], b[:, _WINDOW]
    low, high = np.maximum(seen_a[:, :2], seen_b[:, :2]), np.minimum(seen_a[:, 2:], seen_b[:, 2:])
    shared, part_a, part_b = intersection(a, b), _area_within(a, low, high), _area_within(b, low, high)
    shared_part = np.minimum(shared, np.minimum(part_a, part_b))
    overall = shared / (a[:, 2] * a[:, 3] + b[:, 2] * b[:, 3] - shared + 1e-9)
    agreement = np.maximum(overall, shared_part / (part_a + part_b - shared_part + 1e-9))
    return np.where((seen_a == seen_b).all(1) & (a[:, _SCALE] == b[:, _SCALE]), 0, agreement)


def _grow(merged: np.ndarray, rows: np.ndarray, clusters: Clusters, cut: np.ndarray) -> bool:
    """Join each survivor, in place, with the pieces of it that lie beyond its tile. Returns whether any grew."""
    members = np.flatnonzero(clusters.owner != np.arange(len(rows)))
    owners = clusters.owner[members]
    beyond = cut[owners] & _reaches_beyond(rows[members], rows[owners])
    slot = np.zeros(len(rows), np.intp)
    slot[clusters.kept] = np.arange(len(merged))
    confirmed = cut[owners]
    for corner, widen in ((0, np.minimum), (1, np.minimum), (2, np.maximum), (3, np.maximum)):
        widen.at(merged[:, COLUMNS + corner], slot[owners[confirmed]], rows[members[confirmed], COLUMNS + corner])
    pieces: dict[int, list[int]] = {}
    for owner, member in zip(owners[beyond].tolist(), members[beyond].tolist(), strict=True):
        pieces.setdefault(owner, [owner]).append(member)
    for owner, indices in pieces.items():
        merged[slot[owner], BOX] = _joined(rows[indices])
    return bool(pieces)


def _joined(pieces: np.ndarray) -> np.ndarray:
    """Return the box that the pieces of one object make together."""
    weights = pieces[:, SCORE] * pieces[:, 2:4].max(1) ** 2  # long pieces know the direction best
    smaller, larger = np.nonzero(weights[:, None] < weights)
    needed = np.delete(np.arange(len(pieces)), smaller[~_reaches_beyond(pieces[smaller], pieces[larger])])
    pieces, weights = pieces[needed], weights[needed]  # a fragment says nothing about ground that a larger piece saw
    lead = pieces[weights.argmax(), BOX].copy()
    aligned = align_to_angle(pieces[:, BOX], lead[4])
    lead[4] = np.average(aligned[:, 4], weights=weights)
    middle, sides = [], []
    places = np.array(to_box_frame(aligned[:, 0], aligned[:, 1], lead))
    for centres, extents in zip(places, aligned[:, 2:4].T, strict=True):
        abreast = np.ptp(centres) < 0.35 * max(extents.mean(), np.ptp(places, axis=1).max())
        if abreast and extents.max() < aligned[:, 2:4].max():  # the seam did not cut this side
            middle.append(np.average(centres, weights=weights))
            sides.append(np.average(extents, weights=weights))
        else:
            start, end = (centres - extents / 2).min(), (centres + extents / 2).max()
            middle.append((start + end) / 2)
            sides.append(end - start)
    (u, v), cos, sin = middle, np.cos(lead[4]), np.sin(lead[4])
    return np.array([lead[0] + u * cos - v * sin, lead[1] + u * sin + v * cos, *sides, lead[4]])
