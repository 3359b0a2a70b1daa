import numpy as np
import pytest
import shapely
import torch

from rstyolo.geometry.boxes import to_corners
from rstyolo.geometry.iou import box_iou, polygon_iou
from tests.oracles import box, random_boxes, shapely_iou


@pytest.mark.parametrize("kind", [np.asarray, torch.tensor])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-9), (np.float32, 1e-4)])
@pytest.mark.parametrize(("spread", "sides"), [(60, (2, 80)), (1e5, (1e4, 1e5)), (0.01, (1e-3, 0.1))])
def test_iou_matches_shapely(kind, dtype, tolerance, spread, sides):
    a, b = random_boxes(np.random.default_rng(0), 600, spread, sides).astype(dtype).reshape(2, -1, 5)
    a[:100, 4] = b[:100, 4] = 0
    a[100:150, 3] /= 1000
    expected = [shapely_iou(*pair) for pair in zip(a, b, strict=True)]
    np.testing.assert_allclose(box_iou(kind(a), kind(b)), expected, atol=tolerance)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("shift", [0, 20000])
@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ([0, 0, 180.6422271729, 136.3633728027, 0.9559648633],) * 2 + (1,),
        (box(0, 0, 2, 2, 0), box(0, 2, 2, 2, 0), 0),
        (box(0, 0, 100, 20, 0), box(0, 0, 20, 100, 90), 1),
        (box(0, 0, 100, 50, 89), box(0, 0, 100, 50, -89), 0.9584),
        (box(0, 0, 40, 40, 0), box(0, 0, 40, 40, 45), 0.7071),
        (box(0, 0, 100, 20, 0), box(35, 0, 100, 20, 0), 0.4815),
        (box(0, 0, 0, 0, 0), box(0, 0, 0, 0, 0), 0),
        (box(0, 0, 10, 0, 20), box(0, 0, 10, 0, 50), 0),
    ],
)
def test_degenerate_and_known_pairs(a, b, expected, shift, dtype):
    a, b = (np.add(row, [shift, shift, 0, 0, 0]).astype(dtype) for row in (a, b))
    assert box_iou(a, b) == pytest.approx(expected, abs=1e-4)


def test_quadrilaterals_of_either_winding_match_shapely():
    rng = np.random.default_rng(2)
    boxes = random_boxes(rng, 200)
    quads = to_corners(random_boxes(rng, 200, sides=(20, 80))) + rng.uniform(-5, 5, (200, 4, 2))
    quads[::2] = quads[::2, ::-1]
    expected = [shapely_iou(shapely.Polygon(quad), row) for quad, row in zip(quads, boxes, strict=True)]
    np.testing.assert_allclose(polygon_iou(quads, boxes), expected, atol=1e-9)


def test_iou_has_the_right_gradient():
    a, b = torch.tensor(random_boxes(np.random.default_rng(3), 20, 20).reshape(2, -1, 5))
    assert torch.autograd.gradcheck(box_iou, (a.requires_grad_(), b.requires_grad_()))
