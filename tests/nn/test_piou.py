import numpy as np
import pytest
import torch

from rstyolo.geometry.iou import box_iou
from rstyolo.nn import piou, piou_loss
from tests.oracles import box, random_boxes


def pixel_sum(a, b, k, hard_union=False, step=0.125):
    """The paper's sum, on a grid fine enough that where the pixels' centres happen to fall does not matter."""
    axis = torch.arange(-48, 48, step, dtype=torch.float64) + step / 2
    y, x = torch.meshgrid(axis, axis, indexing="ij")

    def mask(row):
        cx, cy, w, h, theta = row
        u, v = (x - cx) * theta.cos() + (y - cy) * theta.sin(), (y - cy) * theta.cos() - (x - cx) * theta.sin()
        return (1 - 1 / (1 + (-k * (u.abs() - w / 2)).exp())) * torch.sigmoid(k * (h / 2 - v.abs()))

    first, second = mask(a), mask(b)
    shared = (first * second).sum() * step**2
    return shared / ((a[2] * a[3] + b[2] * b[3] if hard_union else (first + second).sum() * step**2) - shared)


PAIRS = {
    "upright": (box(0, 0, 40, 20, 0), box(5, 3, 36, 24, 0)),
    "identical": (box(1, 2, 50, 14, 33), box(1, 2, 50, 14, 33)),
    "nearly identical": (box(1, 2, 50, 14, 33), box(1.4, 2.1, 51, 14.2, 34)),
    "contained": (box(0, 0, 20, 8, 50), box(2, 1, 60, 40, 20)),
    "containing": (box(2, 1, 60, 40, 20), box(0, 0, 20, 8, 50)),
    "very thin": (box(0, 0, 70, 1.5, 20), box(0.5, 0.3, 66, 1.2, 21)),
    "crossed": (box(0, 0, 70, 8, 45), box(3, 0, 70, 8, -45)),
    "squares": (box(0, 0, 40, 40, 0), box(0, 0, 40, 40, 30)),
    "disjoint": (box(-20, 0, 20, 10, 10), box(20, 5, 20, 10, 70)),
}
PAIRS |= {f"random {i}": random_boxes(np.random.default_rng(i), 2, 8, (6, 50)) for i in range(6)}


@pytest.mark.parametrize("name", PAIRS)
@pytest.mark.parametrize(("k", "hard_union"), [(10, False), (10, True), (5, False)])
def test_value_and_gradient_match_the_literal_pixel_sum(name, k, hard_union):
    a, b = (torch.tensor(row, requires_grad=True) for row in PAIRS[name])
    ours, literal = piou(a, b, k, hard_union), pixel_sum(a, b, k, hard_union)
    blurred = k * min(a[3], b[3]) < 8  # the mask of so thin a box never reaches 1, and the closed form is rougher
    assert ours.item() == pytest.approx(literal.item(), abs=0.03 if blurred else 0.01)

    per_pixel = torch.tensor([1, 1, 1, 1, 2 / a[2].item()])  # a turn counts by how far it moves the box's end
    slope, expected = (torch.autograd.grad(value, a)[0] * per_pixel for value in (ours, literal))
    assert (slope - expected).norm() <= (0.2 if blurred else 0.1) * expected.norm() + 1e-3


def test_it_matches_the_sum_over_whole_pixels():
    for a, b in (map(torch.tensor, PAIRS[f"random {i}"]) for i in range(6)):
        assert piou(a, b).item() == pytest.approx(pixel_sum(a, b, 10, step=1).item(), abs=0.01)


def test_disjoint_boxes_are_brought_together():
    target, moving = torch.tensor(box(90, -60, 40, 10, 30)), torch.tensor(box(0, 0, 40, 10, 0), requires_grad=True)
    optimizer = torch.optim.Adam([moving], 1.0)
    for _ in range(120):
        optimizer.zero_grad()
        piou_loss(moving, target).backward()
        moving.grad[2:] = 0
        optimizer.step()
    assert box_iou(moving, target) > 0.2


def test_a_square_at_the_wrong_angle_costs_more():
    target = torch.tensor(box(100, 100, 40, 40, 30))
    assert piou_loss(torch.tensor(box(100, 100, 40, 40, 0)), target) > piou_loss(target, target) + 0.2


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_extreme_boxes_stay_finite(dtype):
    rows = [box(0, 0, 0, 0, 0), box(900, 900, 800, 300, 30), box(3e4, 3e4, 9, 1e-3, 1), box(0, 0, 3e4, 3e4, 45)]
    boxes = torch.tensor(np.array(rows), dtype=dtype, requires_grad=True)
    overlaps = piou(boxes[:, None], boxes[None])
    overlaps[1:, 1:].sum().backward()
    assert ((overlaps >= 0) & (overlaps <= 1.001)).all() and boxes.grad.isfinite().all()
    assert overlaps[1, 1] > 0.99
