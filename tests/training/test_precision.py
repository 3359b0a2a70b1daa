"""What a GPU would do, proved on a CPU."""

import copy

import numpy as np
import pytest
import torch

from benchmarks.speed.operations import count_step
from rstyolo.data.dataset import load_dataset
from rstyolo.options.parse import parse_options
from rstyolo.options.train import TrainOptions
from rstyolo.training.batches import AugmentedDataset, Batch, BatchIndices
from rstyolo.training.distributed import ProcessWorld
from rstyolo.training.precision import autocast
from rstyolo.training.preparation import prepare
from rstyolo.training.step import TrainStep
from tests.helpers import TINY, run
from tests.training.runs import column, live_weights, same, stored, train

pytestmark = pytest.mark.usefixtures("no_export")
CPU = torch.device("cpu")


def step_and_batch(data, device="cpu", **keys):
    options = parse_options(TrainOptions, TINY | {"data": data} | keys)
    setup = prepare(options, load_dataset(options, ("train", "val")), ProcessWorld(CPU), None)
    views = AugmentedDataset(setup.samples, setup.meta, setup.options, setup.model.head.level_strides)
    batch = views[BatchIndices(0, [0, 1, 2, 3], False)]
    return TrainStep(setup.model, setup.options, 100, ProcessWorld(torch.device(device)), setup.pretrained), batch


def total_loss(result):
    return np.sum([column(result, f"train/{name}_loss") for name in ("box", "cls", "l1", "angle")], axis=0)


@pytest.mark.parametrize("amp", ["float16", "bfloat16"])
def test_a_run_in_16_bits_learns_as_one_in_float32_does(shapes, amp):
    seen = set()

    def watch(trainer):
        trainer.model.model[1].register_forward_hook(lambda layer, inputs, output: seen.add(output.dtype))

    narrow = total_loss(train(shapes, {"on_train_start": watch}, amp=amp, epochs=24, val=False))
    wide = total_loss(train(shapes, amp=False, epochs=24, val=False))
    assert seen == {getattr(torch, amp)}
    assert narrow[-6:].mean() < 0.9 * narrow[:4].mean()
    assert narrow[-6:].mean() == pytest.approx(wide[-6:].mean(), rel=0.1)


@pytest.mark.parametrize("optimizer", ["muon", "adamw", "sgd"])
@pytest.mark.parametrize("fault", ["kernel gradient", "bias gradient", "activation"])
def test_an_overflow_leaves_no_trace_but_a_lower_scale(shapes, optimizer, fault):
    calm, batch = step_and_batch(shapes, amp="float16", optimizer=optimizer)
    upset, _ = step_and_batch(shapes, amp="float16", optimizer=optimizer)
    calm.scaler = torch.GradScaler("cpu", init_scale=64)
    upset.scaler = torch.GradScaler("cpu", init_scale=128)
    factors = iter([float("inf"), 1])
    layer = upset.model.model[1]
    if fault == "activation":
        layer.conv.register_forward_hook(lambda module, inputs, output: output * next(factors))
    else:
        weight = layer.conv.weight if fault == "kernel gradient" else layer.bn.bias
        weight.register_hook(lambda gradient: gradient * next(factors))
    before = copy.deepcopy(calm.model.state_dict())

    assert upset(batch, 1.0) == calm(batch, 1.0)

    assert upset.scaler.get_scale() == 64
    assert not same(calm.model.state_dict(), before)
    assert same(upset.model.state_dict(), calm.model.state_dict())
    assert same(upset.ema.ema.state_dict(), calm.ema.ema.state_dict())


def test_a_model_too_large_for_float16_goes_on_in_float32(shapes, capsys):
    step, batch = step_and_batch(shapes, amp="float16")
    step.model.model[1].conv.weight.data *= 1e7
    losses = step(batch, 1.0)
    assert step.is_finite() and all(loss.isfinite() for loss in losses.values())
    assert step.dtype == torch.float32 and "float32" in capsys.readouterr().err


def test_a_float16_run_resumes_exactly_with_its_loss_scale(shapes):
    def interrupt(trainer):
        raise KeyboardInterrupt

    def lower_scale(trainer):
        trainer.step.scaler = torch.GradScaler("cpu", init_scale=8)

    whole = train(shapes, {"on_train_start": lower_scale}, amp="float16", epochs=2, name="whole")
    with pytest.raises(KeyboardInterrupt):
        train(shapes, {"on_train_start": lower_scale, "on_fit_epoch_end": interrupt}, amp="float16", epochs=2)
    resumed = run("train", resume=True, name="train")
    assert stored(resumed.last)["training"]["learner"]["scaler"]["scale"] == 8
    assert same(live_weights(resumed), live_weights(whole))


@pytest.mark.parametrize(("first", "then"), [("float16", False), (False, "float16")])
def test_a_resumed_run_may_change_its_precision(shapes, first, then):
    train(shapes, amp=first)
    assert column(run("train", resume=True, amp=then, epochs=2), "epoch") == [1, 2]


def test_emulated_float16_convolutions_match_torchs_own_and_overflow_like_them():
    generator = torch.Generator().manual_seed(0)
    images = torch.randn(2, 4, 6, 6, generator=generator)
    kernel = torch.randn(3, 4, 3, 3, generator=generator).requires_grad_()
    with autocast(CPU, torch.float16):
        ours = torch.nn.functional.conv2d(images, kernel, padding=1)
        assert torch.nn.functional.conv2d(images * 2e4, kernel).isinf().any()
    torch.testing.assert_close(ours, torch.conv2d(images.half(), kernel.half(), padding=1), atol=1e-2, rtol=2e-3)
    assert torch.autograd.grad(ours.float().sum() * 3e4, kernel)[0].isinf().any()


@pytest.mark.parametrize("keys", [{}, {"heading": True, "optimizer": "sgd"}, {"supervision": "hbb"}], ids=str)
def test_a_step_never_reads_the_device_or_mixes_in_a_cpu_tensor(shapes, keys, monkeypatch):
    """Tensors on the meta device have no values, so either mistake raises."""
    monkeypatch.setattr(torch, "is_autocast_enabled", lambda device=None: False)  # torch knows no autocast there
    step, batch = step_and_batch(shapes, "meta", **keys)
    losses = step(batch, 1.0)
    assert {loss.device.type for loss in losses.values()} == {"meta"}
    assert all(optimizer.state for optimizer in step.optimizer.optimizers)


@pytest.mark.parametrize("keys", [{}, {"supervision": "hbb"}], ids=str)
def test_a_step_leaves_all_work_on_the_labels_to_the_loader(shapes, keys, monkeypatch):
    """The step is given the labels' shapes, and none of their values."""
    monkeypatch.setattr(torch, "is_autocast_enabled", lambda device=None: False)
    step, batch = step_and_batch(shapes, "meta", **keys)
    blind = Batch(batch.images, instances=None, batch_idx=None, targets=batch.targets.to(torch.device("meta")))
    assert step(blind, 1.0)["box_loss"].is_meta


@pytest.mark.parametrize(("model", "most"), [("rst-lite.yaml", 1400), ("rst26n.yaml", 2000)])
def test_a_step_has_few_operations_and_none_that_waits_for_a_gpu(shapes, model, most):
    count = count_step(*step_and_batch(shapes, model=model, amp=False))
    waiting = {"_local_scalar_dense", "nonzero", "masked_select", "bincount", "repeat_interleave", "_unique2", "equal"}
    assert count.names["convolution_backward"] > 50  # so the count has seen the whole step
    assert count.parts.total() <= most, count.parts
    assert not waiting & set(count.names)
