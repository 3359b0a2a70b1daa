import numpy as np
import pytest
import shapely
import torch

from rstyolo.geometry.iou import box_iou
from rstyolo.nn.assigner import LEAST_IOU, assign
from rstyolo.nn.candidates import LEAST_SIDE, TOP_K, Level, anchors_inside, to_candidates
from tests.oracles import polygon, random_boxes, shapely_iou

LEVELS = [Level(8, 12, 8.0), Level(4, 6, 16.0)]
POINTS = np.array([((x + 0.5) * s, (y + 0.5) * s) for h, w, s in LEVELS for y in range(h) for x in range(w)])


def test_candidates_are_the_anchors_inside_each_widened_box():
    rng = np.random.default_rng(0)
    boxes, images = random_boxes(rng, 40, 130, (1, 70)) - [15, 30, 0, 0, 0], rng.integers(0, 3, 40)
    expected = {
        (i, images[i] * len(POINTS) + anchor)
        for i, row in enumerate(boxes)
        for anchor in np.flatnonzero(
            shapely.contains_xy(polygon([*row[:2], *np.maximum(row[2:4], LEAST_SIDE), row[4]]), *POINTS.T)
        )
    }
    objects, anchors = anchors_inside(boxes, images, LEVELS)
    assert set(zip(objects.tolist(), anchors.tolist(), strict=True)) == expected


@pytest.mark.parametrize("quarter_turns", [-2, -1, 0, 1])
def test_anchors_on_the_outline_of_a_level_box_are_inside(quarter_turns):
    sides = (16, 32) if quarter_turns % 2 else (32, 16)
    _, anchors = anchors_inside(np.array([[36, 28, *sides, quarter_turns * np.pi / 2]]), np.zeros(1, int), LEVELS)
    assert sorted(anchors) == np.flatnonzero((abs(POINTS - (36, 28)) <= (16, 8)).all(1)).tolist()


@pytest.mark.parametrize("boxes", [np.zeros((0, 5)), np.array([[-90, 30, 40, 20, 0], [40, 1e6, 40, 20, 1]])])
def test_a_batch_may_have_no_candidates(boxes):
    candidates = to_candidates(*anchors_inside(boxes, np.zeros(len(boxes), int), LEVELS))
    assert [len(field) for field in candidates] == [0, 0, 0]


def test_assignment_matches_a_plain_loop():
    rng = np.random.default_rng(1)
    targets, classes = torch.tensor(random_boxes(rng, 6, 64, (15, 60))), torch.tensor([0, 1, 0, 1, 0, 1])
    boxes = torch.tensor(np.column_stack((POINTS, random_boxes(rng, len(POINTS), sides=(15, 60))[:, 2:])))
    logits = torch.tensor(rng.normal(size=(len(POINTS), 2)))
    objects, anchors = anchors_inside(targets.numpy(), np.zeros(6, int), LEVELS)
    claims = {}
    for i, target in enumerate(targets):
        fits = {a: max(LEAST_IOU, shapely_iou(boxes[a], target)) for a in anchors[objects == i].tolist()}
        for a in sorted(fits, key=lambda a: -(logits[a, classes[i]].sigmoid() ** 0.5) * fits[a] ** 3)[:TOP_K]:
            claims[a] = max(claims.get(a, (0, 0)), (fits[a], i))

    matches = assign(boxes, logits, targets, classes, to_candidates(objects, anchors), box_iou)

    won = matches.quality > 0
    assert sorted(zip(matches.anchors[won].tolist(), matches.objects[won].tolist(), strict=True)) == sorted(
        (a, i) for a, (_, i) in claims.items()
    )
    for i in range(6):
        best_fit = max(fit for fit, owner in claims.values() if owner == i)
        assert abs(matches.quality[matches.objects == i].max() - best_fit) < 1e-9
