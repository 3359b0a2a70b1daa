import copy

import numpy as np
import pytest
import torch

from rstyolo.models.architecture import read_architecture
from rstyolo.models.model import RSTModel
from rstyolo.options.method import Method
from rstyolo.options.train import Schedule
from rstyolo.training.muon import Muon, orthogonalise
from rstyolo.training.optimizers import build_optimizer, lr_factor
from tests.helpers import TINY


def polar(matrix):
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return left @ right


@pytest.mark.parametrize("shape", [(8, 40), (40, 8), (16, 16)])
def test_orthogonalising_keeps_singular_vectors_and_brings_the_values_near_one(shape):
    left, _, right = np.linalg.svd(np.random.default_rng(0).normal(size=shape), full_matrices=False)
    matrix = left * np.geomspace(50, 1.5, min(shape)) @ right
    core = left.T @ orthogonalise(torch.tensor(matrix)[None])[0].numpy() @ right.T
    np.testing.assert_allclose(core, np.diag(np.diag(core)), atol=1e-9)
    np.testing.assert_allclose(np.diag(core), 1, atol=0.175)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_muon_follows_the_polar_factor_of_the_nesterov_momentum(layout):
    rng = np.random.default_rng(0)
    kernels = [torch.tensor(rng.normal(size=(4, 5, 3, 3))).contiguous(memory_format=layout) for _ in range(2)]
    muon = Muon(kernels, lr=0.1, momentum=0.9, weight_decay=0.5, dtype=torch.float64)
    momenta = np.zeros((2, 4, 45))
    for _ in range(3):
        gradients = rng.normal(size=(2, 4, 45))
        momenta = 0.9 * momenta + gradients
        decayed = [0.95 * kernel for kernel in kernels]
        for kernel, gradient in zip(kernels, gradients, strict=True):
            kernel.grad = torch.tensor(gradient).view(4, 5, 3, 3)
        muon.step()
        for index, kernel in enumerate(kernels):
            update = (decayed[index] - kernel).reshape(4, 45).numpy() / 0.1
            assert np.linalg.norm(update - polar(gradients[index] + 0.9 * momenta[index]), 2) < 0.175


@pytest.mark.parametrize("name", ["muon", "adamw", "sgd"])
def test_every_weight_has_one_optimiser_and_only_kernels_decay(name):
    model = RSTModel(read_architecture(TINY["model"]), 2, Method())
    groups = build_optimizer(model, Schedule(optimizer=name), 100, torch.device("cpu")).param_groups
    decays = [(weight, group["weight_decay"]) for group in groups for weight in group["params"]]
    assert sorted(id(weight) for weight, _ in decays) == sorted(map(id, model.parameters()))
    assert all((decay > 0) == (weight.ndim > 1) for weight, decay in decays)


def test_the_learning_rate_warms_up_then_falls_along_a_line_or_a_cosine():
    line, cosine = Schedule(lrf=0.2, warmup_epochs=2), Schedule(lrf=0.2, warmup_epochs=2, cos_lr=True)
    assert lr_factor(line, progress=0.01, epochs_done=1) == pytest.approx(0.5 * 0.992)
    assert lr_factor(line, progress=1 / 3, epochs_done=33) == pytest.approx(1 - 0.8 / 3)
    assert lr_factor(cosine, progress=1 / 3, epochs_done=33) == pytest.approx(1 - 0.8 / 4)
    assert lr_factor(cosine, progress=1.1, epochs_done=110) == pytest.approx(0.2)


@pytest.mark.parametrize("name", ["musgd", "sgd", "adamw", "adam", "adamax", "nadam", "radam", "rmsprop"])
def test_each_named_optimiser_is_that_one_and_learns_and_resumes_exactly(name):
    torch.manual_seed(0)
    inputs = torch.randn(8, 4, 5, 5)
    models = [torch.nn.Conv2d(4, 4, 1) for _ in range(2)]
    first, second = (build_optimizer(model, Schedule(optimizer=name), 100, torch.device("cpu")) for model in models)

    def step(model, optimizer):
        loss = (model(inputs) - inputs).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.item()

    losses = [step(models[0], first) for _ in range(20)]
    models[1].load_state_dict(models[0].state_dict())
    second.load_state_dict(copy.deepcopy(first.state_dict()))
    step(models[0], first)
    step(models[1], second)
    assert [type(optimizer).__name__.lower() for optimizer in first.optimizers] == [name]
    assert losses[-1] < losses[0]
    assert torch.equal(models[0].weight, models[1].weight)
