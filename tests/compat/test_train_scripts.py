"""What Ultralytics' docs do to train, with only the import changed."""

from pathlib import Path

import pytest
import torch
import yaml

from rstyolo import YOLO
from tests.helpers import TINY, write
from tests.options.test_ultralytics import OLD_RUN

QUICK = TINY | {"data": "data.yaml"}
del QUICK["model"]


def arguments(model):
    return yaml.safe_load((model.trainer.save_dir / "args.yaml").read_text())


def test_train_val_predict_and_export_follow_one_another():
    model = YOLO("model.yaml")
    results = model.train(**QUICK)
    assert results.save_dir == Path("runs/obb/train") and results.box.map == results.results_dict["fitness"]
    assert model.val(plots=False).box.map == pytest.approx(results.box.map, abs=0.01)
    assert model("a.png")[0].names[0] == "bar"
    assert Path(model.export(format="onnx")) == model.trainer.best.with_suffix(".onnx")


def test_the_trainer_names_the_files_of_the_run(model):
    model.train(**QUICK, project="runs/mine", name="first", exist_ok=True)
    trainer = model.trainer
    assert trainer.best == Path("runs/mine/first/weights/best.pt") and trainer.last.is_file() and trainer.csv.is_file()
    assert trainer.args.epochs == 1 and trainer.metrics["metrics/mAP50(B)"] == model.metrics.box.map50


def test_a_stock_checkpoint_is_fine_tuned_on_dota8_and_predicts_from_a_url(stock, dota, url):
    model = YOLO("yolo26n-obb.pt")
    model.train(**QUICK | {"data": "dota8.yaml"})
    assert len(model.names) == 15 and model.names[0] == "plane"
    assert model(f"{url}/a.png")[0].names == model.names


def test_a_yaml_with_loaded_weights_starts_from_them(model):
    loaded = YOLO("model.yaml").load("best.pt")
    loaded.train(**QUICK, freeze=1)
    assert torch.equal(loaded.model.model[0].conv.weight, model.model.model[0].conv.weight)


def test_a_run_resumes_from_its_last_checkpoint():
    YOLO("model.yaml").train(**QUICK)
    YOLO("runs/obb/train/weights/last.pt").train(resume=True, epochs=2)
    assert len(Path("runs/obb/train/results.csv").read_text().splitlines()) == 3


def test_an_old_run_is_repeated_from_its_args(model):
    write("args.yaml", yaml.safe_dump(OLD_RUN | {"data": "data.yaml", "epochs": 1, "imgsz": 64, "seed": 3}))
    model.train(cfg="args.yaml", **{name: value for name, value in QUICK.items() if name not in ("epochs", "data")})
    assert arguments(model)["seed"] == 3 and arguments(model)["epochs"] == 1


@pytest.mark.parametrize(
    "keys",
    [
        {"optimizer": "AdamW", "lr0": 0.001, "lrf": 0.1, "cos_lr": True, "warmup_epochs": 0, "weight_decay": 0.0005},
        {"optimizer": "SGD", "momentum": 0.9, "box": 5.0, "cls": 1.0},
        {"batch": -1, "workers": 0, "patience": 10, "seed": 1, "deterministic": True, "cache": "ram", "amp": False},
        {"save": True, "save_period": 1, "val": False, "fraction": 0.5, "freeze": [0, 1], "pretrained": False},
        {"degrees": 10, "hsv_h": 0.03, "translate": 0.2, "scale": 0.5, "mosaic": 1.0, "close_mosaic": 0, "flipud": 0.5},
        {
            "mosaic": 0.0,
            "fliplr": 0.0,
            "shear": 0.0,
            "perspective": 0.0,
            "mixup": 0.0,
            "erasing": 0.0,
            "auto_augment": None,
        },
    ],
    ids=["schedule", "losses", "loading", "saving", "augmentation", "no augmentation"],
)
def test_the_usual_keys_reach_the_run(model, keys):
    model.train(**QUICK, **keys)
    stored = arguments(model)
    plain = {name: value for name, value in keys.items() if name in stored and name not in ("batch", "cache")}
    assert {name: str(stored[name]).lower().removesuffix(".0") for name in plain} == {
        name: str(value).lower().removesuffix(".0") for name, value in plain.items()
    }


@pytest.mark.parametrize("name", ["Adam", "MuSGD"])
def test_the_named_optimizer_trains(model, name):
    used = []
    model.add_callback("on_train_epoch_end", lambda trainer: used.extend(trainer.optimizer.optimizers))
    model.train(**QUICK, optimizer=name)
    assert [type(optimizer).__name__ for optimizer in used] == [name] and used[0].state


def test_mixup_changes_what_is_learnt():
    models = YOLO("model.yaml"), YOLO("model.yaml")
    for model, mixup in zip(models, (0.0, 1.0), strict=True):
        model.train(**QUICK, mixup=mixup, close_mosaic=0)
    plain, mixed = (model.model.model[0].bn.running_var for model in models)
    assert not torch.equal(plain, mixed)


def test_all_classes_are_learnt_as_one(model):
    labels = sum(len(file.read_text().splitlines()) for file in Path("labels/val").glob("*.txt"))
    assert model.train(**QUICK, single_cls=True).nt_per_class.tolist() == [labels]
    assert model.names == {0: "object"}
    assert model.val(plots=False).nt_per_class.tolist() == [labels]


def test_each_dataset_of_a_list_gets_a_run_from_the_same_weights(model, dota):
    scores = model.train(**QUICK | {"data": ["datasets/../data.yaml", "dota8.yaml"]})
    assert list(scores) == [Path.cwd().name, "dota8"] and scores[Path.cwd().name]["fitness"] > 0
    for name in scores:
        assert yaml.safe_load(Path("runs/obb/multitrain", name, "args.yaml").read_text())["model"] == "best.pt"
    assert len(YOLO("runs/obb/multitrain/dota8/weights/best.pt").names) == 15 != len(model.names)


def test_training_events_come_in_order(model):
    events = ["on_pretrain_routine_start", "on_pretrain_routine_end", "on_train_start", "on_train_epoch_start"]
    events += ["on_train_batch_start", "on_train_batch_end", "on_train_epoch_end", "on_val_start", "on_model_save"]
    events += ["on_val_end", "on_fit_epoch_end", "on_train_end", "teardown"]
    seen = []
    for event in events:
        model.add_callback(event, lambda _, event=event: seen.append(event))
    model.train(**QUICK)
    assert list(dict.fromkeys(seen)) == events


def test_a_callback_reads_the_scores_and_losses_of_each_checkpoint(model):
    seen = []

    def report(trainer):
        seen.append((trainer.epoch, trainer.best_fitness, trainer.loss_names, trainer.metrics, trainer.tloss))

    model.add_callback("on_model_save", report)
    model.train(**QUICK)
    epoch, best_fitness, loss_names, metrics, losses = seen[-1]
    assert epoch == 0 and best_fitness == metrics["metrics/mAP50-95(B)"] and len(loss_names) == len(losses)


def test_a_callback_stops_training(model):
    model.add_callback("on_fit_epoch_end", lambda trainer: setattr(trainer, "stop", True))
    model.train(**QUICK | {"epochs": 50})
    assert len(model.trainer.csv.read_text().splitlines()) == 2


def test_a_callback_freezes_the_statistics_of_a_layer(model):
    before = model.model.model[0].bn.running_mean.clone()
    model.add_callback("on_train_epoch_start", lambda trainer: trainer.model.model[0].bn.eval())
    model.train(**QUICK)
    assert torch.allclose(model.model.model[0].bn.running_mean, before, atol=1e-6)
    assert not torch.allclose(model.model.model[1].bn.running_mean, YOLO("best.pt").model.model[1].bn.running_mean)
