import pytest
import torch

from rstyolo.commands import train as command
from rstyolo.models.checkpoint import load_model, read_checkpoint
from rstyolo.options.parse import parse_options
from rstyolo.options.train import Schedule, TrainOptions
from rstyolo.training.optimizers import build_optimizer
from rstyolo.training.validation import validate
from tests.helpers import FIXTURES
from tests.models.stock_files import save_stock, stock_model
from tests.training.runs import stored, train

pytestmark = pytest.mark.usefixtures("no_export")


class Started(Exception):
    pass


def started(data, **keys):
    """Return the trainer of a run that is stopped before its first step."""

    def stop(trainer):
        raise Started(trainer)

    with pytest.raises(Started) as stopped:
        train(data, {"on_train_start": stop}, **keys)
    return stopped.value.args[0]


def resumed(trainer):
    def stop(trainer):
        raise Started(trainer)

    with pytest.raises(Started) as stopped:
        command.run(parse_options(TrainOptions, {"resume": str(trainer.last)}), {"on_train_start": [stop]})
    return stopped.value.args[0]


def rates(trainer):
    groups = trainer.optimizer.param_groups
    by_weight = {weight: group["initial_lr"] for group in groups for weight in group["params"]}
    return {name: by_weight[weight] for name, weight in trainer.model.named_parameters() if weight in by_weight}


@pytest.mark.parametrize(
    ("steps", "lr0", "wanted"), [(10, None, 0.002), (640, None, 0.004), (64_000, None, 0.0025), (10, 0.03, 0.03)]
)
def test_fine_tuning_lowers_only_the_automatic_rate(steps, lr0, wanted):
    schedule = Schedule(optimizer="sgd", lr0=lr0)
    optimizer = build_optimizer(torch.nn.Conv2d(1, 1, 1), schedule, steps, torch.device("cpu"), fine_tuning=True)
    assert [group["lr"] for group in optimizer.param_groups] == pytest.approx([wanted, wanted])


def test_only_a_start_that_scores_on_the_data_learns_slower_also_after_a_resume(shapes):
    random = started(shapes, optimizer="sgd")
    knows_only_the_names = started(shapes, optimizer="sgd", model=str(random.last))
    trained = started(shapes, optimizer="sgd", model=str(FIXTURES / "v1.pt"), imgsz=None)
    assert set(rates(random).values()) == set(rates(knows_only_the_names).values()) == {0.01}
    assert set(rates(trained).values()) == {0.002}
    assert rates(resumed(trained)) == rates(trained)


def test_only_a_pretrained_backbone_gets_a_fifth_of_the_rate(shapes):
    pytest.importorskip("timm")
    keys = {"optimizer": "sgd", "lr0": 0.5}
    first = started(shapes, model="rst-mobilenetv4.yaml", backbone="test_convnext", pretrained=False, **keys)
    second = started(shapes, model=str(first.last), **keys)
    assert set(rates(first).values()) == {0.5}
    assert rates(second) == {name: 0.1 if name.startswith("model.0.") else 0.5 for name in rates(first)}
    assert rates(resumed(second)) == rates(second)

    checkpoint = stored(second.last)
    del checkpoint["training"]["pretrained"]  # as earlier versions stored it
    torch.save(checkpoint, second.last)
    assert rates(resumed(second)) == rates(first)


@pytest.mark.parametrize("is_stock", [True, False])
def test_only_a_stock_start_is_scored_and_kept_without_the_padding(shapes, monkeypatch, is_stock):
    scored_with = []

    def validate_a_trained_model(model, meta, dataset, device):  # the stock one is random, and would not be kept
        scored_with.append(meta.rect)
        return validate(*load_model(FIXTURES / "v1.pt"), dataset, device)

    monkeypatch.setattr("rstyolo.training.trainer.validate", validate_a_trained_model)
    monkeypatch.setattr("rstyolo.training.trainer.take_over", lambda *args: None)
    start = FIXTURES / "v1.pt"
    if is_stock:
        start = save_stock("stock.pt", stock_model("yolov8n-obb.yaml", {0: "bar"}))
    trainer = started(shapes, model=str(start))
    assert scored_with == [is_stock]
    assert read_checkpoint(trainer.best).meta.rect == is_stock
    assert not read_checkpoint(trainer.last).meta.rect
