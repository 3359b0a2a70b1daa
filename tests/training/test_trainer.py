import copy
import signal
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from rstyolo.training import trainer as trainer_module
from rstyolo.training.results import FITNESS
from rstyolo.utils.errors import UserError
from tests.helpers import run, write
from tests.training.runs import column, live_weights, same, stored, train

pytestmark = pytest.mark.usefixtures("no_export")


def scripted_scores(monkeypatch, scores):
    """Return the callbacks of a run whose epochs get these scores."""
    current = {}
    real = trainer_module.metric_columns
    monkeypatch.setattr(trainer_module, "metric_columns", lambda metrics: real(metrics) | current)
    return {"on_train_epoch_start": lambda trainer: current.update({FITNESS: scores[trainer.epoch]})}


@pytest.mark.parametrize("save", [True, False])
def test_patience_stops_the_run_and_best_is_the_best_epoch(shapes, monkeypatch, save):
    callbacks = scripted_scores(monkeypatch, [0.1, 0.5, 0.4, 0.45, 0.9])
    existed = []
    callbacks["on_fit_epoch_end"] = lambda trainer: existed.append(trainer.last.exists())
    result = train(shapes, callbacks, epochs=5, patience=2, save_period=1, save=save)
    assert column(result, "epoch") == [1, 2, 3, 4] and existed == [save] * 4
    assert same(stored(result.best)["weights"], stored(result.best.with_name("epoch2.pt"))["weights"])
    assert same(stored(result.last)["weights"], stored(result.best.with_name("epoch4.pt"))["weights"])


def test_time_ends_a_run_and_its_schedule_whatever_the_epochs(shapes, monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(trainer_module, "time", clock)
    rates = []

    def tick(trainer):
        clock.now += 600
        rates.append(trainer.lr["lr/pg0"])

    result = train(shapes, {"on_train_batch_end": tick}, time=1, epochs=1, lr0=0.01, lrf=0, warmup_epochs=0)
    assert column(result, "epoch") == [1, 2, 3]
    assert rates == pytest.approx([0.01 * (1 - step / 6) for step in range(6)])


@pytest.mark.parametrize(("freeze", "layers"), [(2, {0, 1}), ([1, 4], {1, 4})])
def test_frozen_layers_keep_their_weights_and_statistics(shapes, model, freeze, layers):
    start = {}
    remember = {"on_train_start": lambda trainer: start.update(copy.deepcopy(trainer.model.state_dict()))}
    end = live_weights(train(shapes, remember, model=model, freeze=freeze))
    changed = {int(name.split(".")[1]) for name in start if not torch.equal(start[name], end[name])}
    assert changed == {0, 1, 2, 3, 4, 5, 8, 9} - layers


@pytest.mark.parametrize("freeze", [10, [3, 9], [99]])
def test_the_head_cannot_be_frozen(shapes, freeze):
    with pytest.raises(UserError, match="has 10 layers"):
        train(shapes, freeze=freeze)


def test_callbacks_come_in_ultralytics_order_and_can_stop_the_run(shapes):
    batch = ["train_batch_start", "train_batch_end"]
    epoch = ["train_epoch_start", *batch, *batch, "train_epoch_end", "model_save", "fit_epoch_end"]
    expected = ["pretrain_routine_start", "pretrain_routine_end", "train_start", *epoch, *epoch, "train_end"]
    events = []

    def listener(event):
        def listen(trainer):
            events.append(event)
            trainer.stop = trainer.epoch == 1

        return listen

    train(shapes, {f"on_{event}": listener(event) for event in expected}, epochs=9)
    assert events == expected
    with pytest.raises(UserError, match="on_epoch_end is not an event"):
        train(shapes, {"on_epoch_end": print})


def test_results_csv_held_open_does_not_end_the_run(shapes, monkeypatch, capsys):
    """Windows refuses to replace a file that a spreadsheet has open."""
    held, replace = [], Path.replace

    def refuse(scratch, target):
        if held[-1:] == [1] and target.name == "results.csv":
            raise PermissionError(13, "Access is denied")
        return replace(scratch, target)

    monkeypatch.setattr(Path, "replace", refuse)
    result = train(shapes, {"on_train_epoch_start": lambda trainer: held.append(trainer.epoch)}, epochs=3)
    assert column(result, "epoch") == [1, 2, 3] and "open in another program" in capsys.readouterr().err


def test_training_leaves_the_callers_random_state_and_signal_handlers(shapes):
    state, handlers = torch.get_rng_state(), [signal.getsignal(signal.SIGTERM)]
    train(shapes, {"on_train_start": lambda trainer: handlers.append(signal.getsignal(signal.SIGTERM))})
    assert torch.equal(torch.get_rng_state(), state) and handlers[0] == handlers[1]


def test_a_reused_folder_loses_our_stale_files_and_none_of_the_users(shapes):
    first = train(shapes, save_period=1)
    train(shapes, exist_ok=True, model=first.best)
    assert not first.best.with_name("epoch1.pt").exists()
    mine = write("project/mine/results.csv", "my own figures")
    with pytest.raises(UserError, match="did not write"):
        train(shapes, project="project", name="mine", exist_ok=True)
    assert mine.read_text() == "my own figures"


def test_a_run_stores_a_calibration_that_matches_its_angle_errors(shapes, model):
    result = train(shapes, model=model, imgsz=128, lr0=0, freeze=9)
    errors = [error for _, error in stored(result.best)["card"]["calibration"]]
    matches = run("val", model=result.best, data=shapes, backend="torch", plots=False).metrics.matches
    assert sum(errors) / len(errors) == pytest.approx(matches.angle_error.mean(), rel=0.1)
