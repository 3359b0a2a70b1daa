import math

import numpy as np
import pytest
import torch

from rstyolo.models.head import Predictions
from rstyolo.nn.candidates import Level
from rstyolo.nn.coders import StructureTensor
from rstyolo.nn.orientation import Orientation
from rstyolo.options.method import Method
from rstyolo.options.train import LossGains
from rstyolo.training.augment import Instances
from rstyolo.training.loss import DetectionLoss
from rstyolo.training.targets import make_targets

ORIENTATION = Orientation(StructureTensor(), squares=True, heading=False)


def terms(box, label, gains=None):
    """The loss of a single anchor, at (32, 32)."""
    code = torch.tensor([[ORIENTATION.bias]])
    found = Predictions(torch.tensor([[box]]), torch.zeros(1, 1, 1), code, torch.ones(1, 1))
    zero = np.zeros(1, int)
    targets = make_targets(Instances(np.array([label]), zero, np.zeros(1), zero > 0, zero), zero, 1, [Level(1, 1, 64)])
    return {name: float(term) for name, term in DetectionLoss(Method(), ORIENTATION, gains)(found, targets).items()}


def test_a_near_square_may_name_its_sides_either_way_and_a_long_box_may_not():
    assert terms([32, 32, 40, 44, 0.3 + math.pi / 2], [32, 32, 44, 40, 0.3])["l1_loss"] == pytest.approx(0, abs=1e-6)
    wrong_sides = 2 * math.log(4) / 4
    assert terms([32, 32, 11, 44, 0.3 + math.pi / 2], [32, 32, 44, 11, 0.3])["l1_loss"] == pytest.approx(
        wrong_sides, 1e-3
    )


def test_the_fourth_harmonic_is_taught_harder_on_a_square():
    code = torch.zeros(2, 5, requires_grad=True)
    ORIENTATION.loss(code, torch.tensor([[0, 0, 40, 40, 0.3], [0, 0, 40, 4, 0.3]]), torch.zeros(2)).sum().backward()
    square, bar = code.grad[:, 3:].abs().sum(1)
    assert square > 2 * bar > 0


def test_the_gains_scale_their_own_terms():
    box, label = [30, 33, 40, 12, 0.2], [32, 32, 44, 11, 0.3]
    plain, scaled = terms(box, label), terms(box, label, LossGains(box=15, cls=1.5))
    ratios = {name: scaled[name] / plain[name] for name in plain}
    assert ratios == pytest.approx({"box_loss": 2, "l1_loss": 2, "cls_loss": 3, "angle_loss": 1})
