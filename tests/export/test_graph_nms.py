import numpy as np
import pytest
import torch

from rstyolo.export import graph_nms
from tests.oracles import box, polygon


def kept_by_graph(boxes, threshold):
    boxes = torch.tensor(np.array(boxes)).float()
    return graph_nms.nms(boxes, torch.zeros(len(boxes), dtype=torch.int64), threshold)[0].nonzero()[:, 0].tolist()


@pytest.mark.parametrize(
    ("boxes", "iou", "kept"),
    [
        ([box(900, 900, 200, 80, 30), box(904, 902, 200, 80, 31)], 0.3, [0]),
        ([box(x, 100, 100, 20, 0) for x in (100, 125, 150)], 0.5, [0, 2]),
        ([box(100, 100, 100, 10, 45), box(100, 100, 100, 10, -45)], 0.3, [0, 1]),
        ([box(100, 100, 50, 10, 0)] * 3, 0.3, [0]),
        ([box(100, 100, 0, 0, 0)], 0.3, [0]),
    ],
    ids=["near copies", "chain", "cross", "exact copies", "one point"],
)
def test_nms_in_the_graph_is_greedy_and_exact(boxes, iou, kept):
    assert kept_by_graph(boxes, iou) == kept


@pytest.mark.parametrize("seed", range(3))
def test_it_keeps_what_a_plain_loop_over_polygons_keeps(seed):
    boxes = np.random.default_rng(seed).uniform((0, 0, 10, 5, -1.5), (200, 200, 90, 30, 1.5), (120, 5))
    shapes, kept = [polygon(row) for row in boxes], []
    for index, shape in enumerate(shapes):
        if all(shape.intersection(shapes[other]).area <= 0.2 * shape.union(shapes[other]).area for other in kept):
            kept.append(index)
    assert kept_by_graph(boxes, 0.2) == kept and len(kept) < 100


def test_a_hundred_thousand_boxes_need_no_table_of_all_pairs():
    boxes = np.tile(box(0, 0, 8, 4, 0), (100_000, 1)).astype(float)
    boxes[:, 0] = np.arange(100_000) // 2 * 10
    assert kept_by_graph(boxes, 0.3) == list(range(0, 100_000, 2))
