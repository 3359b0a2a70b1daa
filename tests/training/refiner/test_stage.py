"""Second stages trained on the stored detector of shapes."""

import math

import numpy as np
import pytest
import torch

from rstyolo import UserError
from rstyolo.data.formats.yolo import yolo_rows
from rstyolo.data.synthetic.shapes import draw_sample
from rstyolo.models.checkpoint import load_model
from rstyolo.models.refiner import Refiner, carried_refiner
from rstyolo.training.refiner import fitting
from tests.helpers import FIXTURES, read, run, write, write_geotiff, write_shapes
from tests.training.runs import same, stored, train

pytestmark = pytest.mark.usefixtures("no_export")


def refine_only(model, data, **keys):
    return run("train", model=model, data=data, refine="only", device="cpu", plots=False, **keys)


def unrefined(model, data):
    return run("val", model=model, data=data, refine=False, backend="torch", plots=False).metrics


def test_it_tightens_boxes_and_angles_and_leaves_the_detector_alone(model, tmp_path):
    data = write_shapes(tmp_path / "data", train=80, val=30)
    result, before = refine_only(model, data, refine_steps=600), unrefined(model, data)
    assert result.metrics.map > before.map + 0.08
    assert result.metrics.mae_theta < 0.7 * before.mae_theta
    assert result.metrics.classes["arrow"].heading_accuracy > 0.95
    detector = {name: x for name, x in stored(result.best)["weights"].items() if not name.startswith("refiner.")}
    assert same(detector, stored(model)["weights"])


def test_a_second_stage_that_harms_is_not_used_and_training_says_so(model, shapes, monkeypatch, capsys):
    def spoil(trainer, *_):
        trainer.refiner.geometry.bias.data[:5] = torch.tensor([0, 0, 0.8, 0.8, 0])  # flips cancel all but the sides

    monkeypatch.setattr(fitting.RefinerTrainer, "train", spoil)
    result, before = refine_only(model, shapes, pretrained=False), unrefined(model, shapes)
    assert load_model(result.best)[1].refiner.box_weights == (0, 0, 0, 0)
    assert result.metrics.map == pytest.approx(before.map, abs=1e-3)
    assert "Left unrefined, since validation shows no safe gain: bar, needle, square, arrow" in capsys.readouterr().out


def test_fronts_at_chance_are_not_reported_as_sure(model, shapes, monkeypatch):
    def always_right_hand(trainer, *_):
        trainer.refiner.geometry.bias.data[5] = 20

    monkeypatch.setattr(fitting.RefinerTrainer, "train", always_right_hand)
    matches = refine_only(model, shapes, pretrained=False).metrics.matches
    arrows = matches[~np.isnan(matches.heading_error)]
    right = (arrows.heading_error < math.pi / 4).mean()
    assert right < 0.9 and arrows.heading_conf.mean() < right + 0.1


def test_a_run_that_is_stopped_in_the_second_stage_ends_with_the_same_weights(shapes, monkeypatch):
    keys = {"refine": True, "refine_steps": 6, "heading": True}
    monkeypatch.setattr(fitting, "_ROUND", 2)
    monkeypatch.setattr(fitting, "_SAVE_SECONDS", 0)
    whole, learn = train(shapes, **keys), fitting.RefinerTrainer._round

    def stopping(trainer, *arguments):
        if trainer.step == 4:
            raise KeyboardInterrupt
        learn(trainer, *arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(fitting.RefinerTrainer, "_round", stopping)
        train(shapes, name="stopped", **keys)
    assert stored("runs/obb/stopped/weights/last.pt")["training"]["refiner"]["step"] == 4
    resumed = run("train", resume=True, model="runs/obb/stopped/weights/last.pt")
    assert any(name.startswith("refiner.") for name in stored(resumed.best)["weights"])
    assert same(stored(resumed.best)["weights"], stored(whole.best)["weights"])

    longer = run("train", resume=True, model=resumed.last, epochs=2)
    assert load_model(longer.last)[1].refiner and len(stored(longer.last)["training"]["rows"]) == 2


def test_labels_of_other_classes_and_orders_meet_the_models_by_name(model, shapes):
    data = write(
        "other.yaml", f"path: {shapes}\ntrain: images/train\nval: images/val\nnames: [Bar, pin, square, arrow]"
    )
    metrics = refine_only(model, data, refine_steps=2).metrics
    assert list(metrics.classes) == ["bar", "needle", "square", "arrow"]
    assert metrics.classes["bar"].map50 > 0.8 and not metrics.classes["needle"].instances


def test_keys_of_the_detector_are_refused_when_it_is_frozen(model, shapes):
    with pytest.raises(UserError, match="leave out epochs="):
        refine_only(model, shapes, epochs=3)


def test_a_second_stage_carries_over_by_class_name():
    old = Refiner(2)
    old.quality.bias.data[:] = torch.tensor([1.0, 2.0])
    carried = carried_refiner({f"refiner.{key}": x for key, x in old.state_dict().items()}, ("a", "b"), ("b", "c", "a"))
    Refiner(3).load_state_dict(carried)
    assert carried["quality.bias"].tolist() == [2, 0, 1]


def test_many_images_are_read_in_groups_that_fit_in_memory(shapes, monkeypatch):
    monkeypatch.setattr(fitting, "_SHARD_PIXELS", 4 * 320 * 320)
    samples = read(shapes)[0].splits["train"]
    shards = fitting._shards(samples, steps=10_000, seed=0)
    assert [len(shard) for shard in shards] == [4] * 4
    assert sorted(sample.image for shard in shards for sample in shard) == sorted(sample.image for sample in samples)


def test_a_run_that_spoils_both_stages_leaves_the_starting_model_as_best(shapes, monkeypatch, capsys):
    def spoil(trainer, *_):
        trainer.refiner.geometry.bias.data[2:4] += 0.8

    monkeypatch.setattr(fitting.RefinerTrainer, "train", spoil)
    before = run("val", model=FIXTURES / "v2.pt", data=shapes, backend="torch", plots=False).metrics
    result = train(shapes, model=FIXTURES / "v2.pt", imgsz=128, lr0=0.5, warmup_epochs=0, refine=True)
    assert result.metrics.map >= before.map - 0.01
    assert "No epoch beat the starting model" in capsys.readouterr().out


def has_second_stage(result):
    return load_model(result.best)[1].refiner is not None


def test_several_processes_end_with_one_second_stage(shapes):
    assert has_second_stage(train(shapes, refine=True, refine_steps=2, heading=True, device="cpu,cpu"))


def test_upright_labels_train_without_a_second_stage(shapes):
    assert not has_second_stage(train(shapes, refine=True, supervision="hbb"))


def test_a_time_limit_covers_both_stages(shapes):
    result = train(shapes, refine=True, heading=True, time=1e-5)
    assert has_second_stage(result) and stored(result.last)["training"]["refiner"]["step"] == fitting._ROUND


def test_it_trains_on_tiles_of_16_bit_scenes():
    for split, seed in (("train", 0), ("train", 1), ("val", 2)):
        image, classes, corners = draw_sample(np.random.default_rng(seed))
        write_geotiff(f"deep/images/{split}/{seed}.tif", image.transpose(2, 0, 1).astype(np.uint16) * 40)
        write(f"deep/labels/{split}/{seed}.txt", yolo_rows(np.zeros(len(classes)), corners, (320, 320)))
    result = train("deep", refine=True, refine_steps=2, heading=True, tile=192)
    assert has_second_stage(result) and load_model(result.best)[1].imagery.high
