import copy

import numpy as np
import pytest
import torch

from rstyolo.models.architecture import read_architecture
from rstyolo.models.model import RSTModel
from rstyolo.options.method import Method
from rstyolo.options.train import Schedule
from rstyolo.training.muon import _QUINTICS, Muon, orthogonalise
from rstyolo.training.optimizers import CombinedOptimizer, build_optimizer, lr_factor
from tests.helpers import TINY


def polar(matrix):
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return left @ right


@pytest.mark.parametrize("shape", [(8, 40), (40, 8), (16, 16)])
def test_orthogonalising_keeps_singular_vectors_and_brings_the_values_near_one(shape):
    left, _, right = np.linalg.svd(np.random.default_rng(0).normal(size=shape), full_matrices=False)
    matrix = left * np.geomspace(50, 1.5, min(shape)) @ right
    core = left.T @ orthogonalise([torch.tensor(matrix)[None]])[0][0].numpy() @ right.T
    np.testing.assert_allclose(core, np.diag(np.diag(core)), atol=1e-9)
    np.testing.assert_allclose(np.diag(core), 1, atol=0.175)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 0.25)], ids=str)
@pytest.mark.parametrize("scale", [1e-12, 1, 1e6])
def test_matrices_of_mixed_shapes_and_ranks_follow_the_quintics(scale, dtype, tolerance):
    rng = np.random.default_rng(0)
    shapes = [(2, 16, 144), (1, 8, 27), (3, 40, 16), (1, 16, 16), (2, 64, 576)]
    stacks = [rng.normal(size=shape) * np.geomspace(1, 1e-4, shape[1])[:, None] for shape in shapes]
    stacks = [np.linalg.qr(rng.normal(size=(x.shape[1],) * 2)).Q @ x for x in stacks]
    stacks[0][1] = np.outer(rng.normal(size=16), rng.normal(size=144))
    found = orthogonalise([torch.tensor(scale * x).to(dtype) for x in stacks])
    for x, result in zip(stacks, found, strict=True):
        left, values, right = np.linalg.svd(x, full_matrices=False)
        values /= np.linalg.norm(values, 4, axis=1, keepdims=True)
        for a, b, c in _QUINTICS:
            values = a * values + b * values**3 + c * values**5
        errors = result.double().numpy() - left * values[:, None] @ right
        assert np.linalg.norm(errors, 2, axis=(1, 2)).max() < tolerance


def test_a_gradient_of_zero_moves_nothing():
    assert not orthogonalise([torch.zeros(1, 4, 9)])[0].any()


def test_muon_goes_on_from_momenta_stored_by_shape():
    """Checkpoints hold one channels-last stack for each shape, under the index of its first kernel."""
    kernels = [torch.zeros(shape) for shape in ((4, 2, 3, 3), (8, 2, 1, 1), (4, 2, 3, 3))]
    rng = np.random.default_rng(0)
    wide, tall = rng.normal(size=(2, 4, 3, 3, 2)), rng.normal(size=(1, 8, 1, 1, 2))
    optimizer = CombinedOptimizer([Muon(kernels, lr=1, momentum=0.9, weight_decay=0, dtype=torch.float32)])
    optimizer.load_state_dict([{0: {"momentum": torch.tensor(wide)}, 1: {"momentum": torch.tensor(tall)}}])
    for kernel in kernels:
        kernel.grad = torch.zeros_like(kernel)
    optimizer.step()
    for kernel, momentum, gain in zip(kernels, (wide[0], tall[0], wide[1]), (1, 2, 1), strict=True):
        update = -kernel.permute(0, 2, 3, 1).flatten(1).numpy() / gain
        assert np.linalg.norm(update - polar(momentum.reshape(len(kernel), -1)), 2) < 0.175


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
