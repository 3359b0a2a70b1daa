import sys
from unittest.mock import MagicMock

import pytest

from rstyolo.utils.errors import UserError
from tests.training.runs import column, train

pytestmark = pytest.mark.usefixtures("no_export")


def test_tensorboard_gets_the_metrics_only_when_asked(shapes):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    assert not list(train(shapes).folder.glob("events*"))
    folder = train(shapes, loggers="tensorboard").folder
    assert [event.step for event in EventAccumulator(str(folder)).Reload().Scalars("metrics/mAP50")] == [1]


@pytest.fixture
def mlflow(monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    module = pytest.importorskip("mlflow")
    yield module
    module.set_tracking_uri(None)


def logged_losses(mlflow, run_id):
    return [metric.value for metric in mlflow.MlflowClient().get_metric_history(run_id, "train/box_loss")]


def test_mlflow_logs_to_a_folder_store(shapes, mlflow, tmp_path):
    mlflow.set_tracking_uri((tmp_path / "mlruns").as_uri())
    ids = []
    remember = {"on_train_start": lambda trainer: ids.append(mlflow.active_run().info.run_id)}
    result = train(shapes, remember, loggers="mlflow", epochs=2)
    (file,) = tmp_path.glob(f"mlruns/*/{ids[0]}/metrics/train/box_loss")
    losses = [float(line.split()[1]) for line in file.read_text().splitlines()]
    assert losses == pytest.approx(column(result, "train/box_loss"), 1e-5) and mlflow.active_run() is None


def test_mlflow_logs_into_the_users_own_run_and_leaves_it_open(shapes, mlflow, tmp_path):
    mlflow.set_tracking_uri(f"sqlite:///{tmp_path / 'mlflow.db'}")
    with mlflow.start_run() as mine:
        result = train(shapes, loggers="mlflow", epochs=2)
        assert mlflow.active_run().info.run_id == mine.info.run_id
    assert logged_losses(mlflow, mine.info.run_id) == pytest.approx(column(result, "train/box_loss"), 1e-5)


def test_open_runs_are_joined_and_wandb_gets_each_epoch_at_once(shapes, monkeypatch):
    """Against stand-ins, so that it runs without the packages."""
    mlflow, wandb = MagicMock(), MagicMock(**{"run.step": 0})
    monkeypatch.setitem(sys.modules, "mlflow", mlflow)
    monkeypatch.setitem(sys.modules, "wandb", wandb)
    train(shapes, loggers="mlflow,wandb", epochs=2)
    assert not mlflow.start_run.called and not wandb.init.called
    assert [call.kwargs for call in mlflow.log_metrics.call_args_list] == [{"step": 1}, {"step": 2}]
    assert [call.kwargs for call in wandb.run.log.call_args_list] == [{"step": n, "commit": True} for n in (1, 2)]


def test_a_tracker_that_is_down_does_not_end_the_run(shapes, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "mlflow", MagicMock(**{"log_metrics.side_effect": ConnectionError("down")}))
    assert column(train(shapes, loggers="mlflow", epochs=2), "epoch") == [1, 2]
    assert "mlflow did not take epoch 2" in capsys.readouterr().err


def test_a_missing_tracker_is_named_before_any_work(shapes, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "wandb", None)
    with pytest.raises(UserError, match="pip install wandb"):
        train(shapes, loggers="wandb")
    assert not (tmp_path / "runs").exists()
