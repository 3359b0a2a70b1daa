from typing import get_args, get_type_hints

import numpy as np
import pytest
import torch

from rstyolo.geometry.iou import box_iou
from rstyolo.nn.box_losses import box_losses
from rstyolo.nn.gaussian import gwd_loss, kfiou_loss, kld_loss, probiou
from rstyolo.options.method import Method
from tests.oracles import box, random_boxes

LOSSES = box_losses(10)


def test_the_key_offers_every_loss():
    assert set(get_args(get_type_hints(Method)["box_loss"])) == set(LOSSES)


@pytest.mark.parametrize("name", LOSSES)
def test_descending_the_loss_finds_the_box(name):
    target, unit = torch.tensor(box(50, 40, 60, 15, 30)), torch.tensor([20, 20, 20, 20, 1])
    moving = (torch.tensor(box(58, 35, 45, 22, 10)) / unit).requires_grad_()
    optimizer = torch.optim.Adam([moving], 0.05)
    for _ in range(150):
        optimizer.zero_grad()
        LOSSES[name][0](moving * unit, target).backward()
        optimizer.step()
        optimizer.param_groups[0]["lr"] *= 0.98
    assert box_iou(moving * unit, target) > 0.95


@pytest.mark.parametrize("name", LOSSES)
def test_identical_boxes_have_a_finite_gradient(name):
    boxes = torch.tensor(random_boxes(np.random.default_rng(0), 50), dtype=torch.float32, requires_grad=True)
    LOSSES[name][0](boxes, boxes.detach()).sum().backward()
    assert boxes.grad.isfinite().all()


def covariance(row):
    rotation = np.array([[np.cos(row[4]), -np.sin(row[4])], [np.sin(row[4]), np.cos(row[4])]])
    return rotation @ np.diag(row[2:4] ** 2 / 4) @ rotation.T


@pytest.mark.parametrize("seed", range(10))
def test_gaussian_losses_match_their_matrix_formulas(seed):
    a, b = random_boxes(np.random.default_rng(seed), 2, 20, (5, 60))
    p, t, d, det, inv = covariance(a), covariance(b), a[:2] - b[:2], np.linalg.det, np.linalg.inv
    wasserstein = np.sqrt(d @ d + np.trace(p + t) - 2 * np.sqrt(np.linalg.eigvals(p @ t).real).sum())
    divergence = d @ inv(t) @ d + np.trace(inv(t) @ p) + np.log(det(t) / det(p)) - 2
    shared, mean = np.sqrt(det(p - p @ inv(p + t) @ p)), (p + t) / 6
    bhattacharyya = d @ inv(mean) @ d / 8 + np.log(det(mean) / np.sqrt(det(p / 3) * det(t / 3))) / 2
    a, b = torch.tensor(a), torch.tensor(b)

    assert gwd_loss(a, b) == pytest.approx(np.log1p(wasserstein / (2 * (det(p) * det(t)) ** 0.125)))
    assert kld_loss(a, b) == pytest.approx(1 - 1 / (1 + np.log1p(divergence)))
    assert probiou(a, b) == pytest.approx(1 - np.sqrt(1 - np.exp(-bhattacharyya)))
    a[:2] = b[:2]
    assert kfiou_loss(a, b) == pytest.approx(1 - shared / (np.sqrt(det(p)) + np.sqrt(det(t)) - shared))
