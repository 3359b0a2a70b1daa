import math
from typing import get_args, get_type_hints

import numpy as np
import pytest
import torch

from rstyolo.geometry.boxes import canonical, wrap
from rstyolo.nn import decode_rst, encode_rst
from rstyolo.nn.coders import StructureTensor, angle_coders
from rstyolo.nn.orientation import Orientation
from rstyolo.options.method import Method

CODERS = angle_coders(2)


def turning_bar(w=100.0, h=50.0):
    angles = torch.deg2rad(torch.arange(181.0))
    return canonical(torch.cat((torch.tensor([0, 0, w, h]).expand(181, 4), angles[:, None]), 1))


def test_the_key_offers_every_coder():
    assert set(get_args(get_type_hints(Method)["angle_coder"])) == set(CODERS)


@pytest.mark.parametrize("anisotropy", [1, 2, 4])
def test_the_tensor_is_the_matrix_product_and_decodes_to_its_leading_eigenvector(anisotropy):
    for theta in np.random.default_rng(0).uniform(-4, 4, 20):
        rotation = np.array([[math.cos(theta), -math.sin(theta)], [math.sin(theta), math.cos(theta)]])
        matrix = rotation @ np.diag([80 * anisotropy / 2, 8 / 2]) @ rotation.T
        code = encode_rst(torch.tensor([80.0, 8.0]), torch.tensor(theta), anisotropy)
        x, y = np.linalg.eigh(matrix).eigenvectors[:, 1]
        np.testing.assert_allclose(code, matrix[[0, 1, 0], [0, 1, 1]], atol=1e-4)
        assert abs(wrap(decode_rst(code) - math.atan2(y, x))) < 1e-5


@pytest.mark.parametrize("name", CODERS)
def test_a_turning_bar_decodes_to_its_angle(name):
    coder, bars = CODERS[name], turning_bar()
    code = coder.encode(bars)
    assert code.shape == (181, len(coder.bias))
    assert wrap(coder.decode(code)[0] - bars[:, 4]).abs().max() < math.radians(0.51 if name == "csl" else 0.01)


@pytest.mark.parametrize("name", CODERS)
def test_only_the_raw_angle_jumps(name):
    largest_step = CODERS[name].encode(turning_bar()).diff(dim=0).abs().max()
    assert largest_step > 3 if name == "raw" else largest_step < 0.11


@pytest.mark.parametrize("name", CODERS)
def test_descending_the_loss_finds_the_angle(name):
    coder, bars = CODERS[name], turning_bar()[::20]
    code = torch.tensor(coder.bias).repeat(len(bars), 1).requires_grad_()
    optimizer = torch.optim.Adam([code], 0.5)
    for _ in range(200):
        optimizer.zero_grad()
        coder.loss(code, bars).sum().backward()
        optimizer.step()
        optimizer.param_groups[0]["lr"] *= 0.97
    assert wrap(coder.decode(code)[0] - bars[:, 4]).abs().max() < math.radians(1)


def test_a_tensor_with_no_direction_decodes_with_a_bounded_gradient():
    code = torch.tensor([[0.5, 0.5, 0], [0.5, 0.5, 1e-8], [0, 0, 0]], requires_grad=True)
    angles = decode_rst(code)
    angles.sum().backward()
    assert angles[0] == 0 and code.grad.abs().max() <= 5.01


def test_the_fourth_harmonic_gives_a_square_its_angle_when_the_tensor_is_lost():
    orientation = Orientation(StructureTensor(), squares=True, heading=False)
    code = torch.tensor([0.76, 0.74, 0.01, math.cos(math.radians(120)), math.sin(math.radians(120))])
    assert math.degrees(orientation.decode(code)[0]) % 90 == pytest.approx(30, abs=0.01)


def test_an_object_with_no_front_teaches_no_heading():
    orientation, code = Orientation(StructureTensor(), True, True), torch.rand(2, 7, requires_grad=True)
    orientation.loss(code, turning_bar()[:2], torch.tensor([math.nan, 1.0])).sum().backward()
    assert (code.grad[0, 5:] == 0).all() and (code.grad[1, 5:] != 0).all()
