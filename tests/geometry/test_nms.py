import math
import tracemalloc

import numpy as np
import pytest

from rstyolo.geometry.boxes import envelopes
from rstyolo.geometry.neighbours import overlapping_pairs
from rstyolo.geometry.nms import nms, vote
from tests.oracles import box, polygon, random_boxes, shapely_iou


def test_overlapping_pairs_finds_exactly_the_overlapping_envelopes():
    rng = np.random.default_rng(0)
    a, b = envelopes(random_boxes(rng, 900, 1500)), envelopes(random_boxes(rng, 700, 1500, (2, 400)))
    expected = ((a[:, None, :2] < b[:, 2:]) & (b[:, :2] < a[:, None, 2:])).all(2)
    assert sorted(zip(*overlapping_pairs(a, b), strict=True)) == list(zip(*np.nonzero(expected), strict=True))


@pytest.mark.parametrize("count", [0, 1, 50, 500])
def test_nms_matches_the_textbook_loop(count):
    rng = np.random.default_rng(count)
    boxes, scores, classes = random_boxes(rng, count, 120, (20, 60)), rng.random(count), rng.integers(0, 2, count)
    shapes, kept, owner = [polygon(row) for row in boxes], [], np.arange(count)
    for i in np.argsort(-scores):
        owner[i] = next(
            (k for k in kept if shapely_iou(shapes[k], shapes[i]) > (0.3 if classes[k] == classes[i] else 0.65)), i
        )
        if owner[i] == i:
            kept.append(i)

    clusters = nms(boxes, scores, 0.3, classes)

    assert clusters.kept.tolist() == kept
    assert clusters.owner.tolist() == owner.tolist()
    assert vote(boxes, clusters, clusters.voters(scores)).shape == (len(kept), 5)


def test_a_suppressed_box_suppresses_nothing():
    boxes = np.array([box(x, 100, 100, 20, 0) for x in (100, 125, 150)])
    assert nms(boxes, np.array([0.9, 0.8, 0.7]), 0.5).kept.tolist() == [0, 2]


def test_thirty_thousand_candidates_need_little_memory_and_have_no_cap():
    rng = np.random.default_rng(1)
    objects = np.array([box(40 * x, 40 * y, 20, 10, 30) for x in range(50) for y in range(60)])
    boxes = np.repeat(objects, 10, 0) + rng.normal(0, 0.02, (30000, 5))
    tracemalloc.start()
    kept = nms(boxes, rng.random(30000), 0.3).kept
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(kept) == 3000 and peak < 100e6


@pytest.mark.parametrize(
    ("voters", "degrees"),
    [([box(0, 0, 40, 39, 29), box(0, 0, 40, 39.5, -59)], 30), ([box(0, 0, 90, 20, 88), box(0, 0, 90, 20, -89)], 89.5)],
    ids=["squares", "across the wrap"],
)
def test_voters_are_aligned_before_the_mean(voters, degrees):
    boxes, scores = np.array(voters), np.array([0.5, 0.5])
    clusters = nms(boxes, scores, 0.3)
    assert math.degrees(vote(boxes, clusters, clusters.voters(scores))[0, 4]) == pytest.approx(degrees)


@pytest.mark.parametrize(
    ("second", "kept"),
    [(box(100, 100, 40, 40, 45), 1), (box(101, 100, 38, 39, 3), 1), (box(100, 100, 30, 8, 0), 2)],
    ids=["turned square", "near copy", "small object inside"],
)
def test_boxes_of_different_classes_are_one_object_only_if_they_nearly_coincide(second, kept):
    boxes = np.array([box(100, 100, 40, 40, 0), second])
    assert len(nms(boxes, np.array([0.9, 0.8]), 0.1, np.array([0, 1])).kept) == kept


def test_one_call_for_several_images_keeps_what_a_call_for_each_keeps():
    rng = np.random.default_rng(5)
    boxes = rng.uniform((0, 0, 20, 5, -1.5), (150, 150, 60, 20, 1.5), (900, 5))
    scores, images = rng.random(900), rng.integers(6, size=900)
    rows_of = [np.flatnonzero(images == image) for image in range(6)]
    expected = np.concatenate([rows[nms(boxes[rows], scores[rows], 0.3).kept] for rows in rows_of])
    assert sorted(nms(boxes, scores, 0.3, images=images).kept) == sorted(expected)
