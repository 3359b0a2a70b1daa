"""Ultralytics' keys, and the YAML files that it writes."""

from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import pytest
import yaml

from rstyolo.options.parse import keys, modes_with, options_class, parse_options
from rstyolo.options.stock_cfg import STOCK_DEFAULTS
from rstyolo.options.ultralytics import stock_key
from rstyolo.utils.errors import UserError
from tests.helpers import write

STOCK = yaml.safe_load(Path(find_spec("ultralytics").origin).with_name("cfg").joinpath("default.yaml").read_bytes())
OLD_RUN = STOCK | {
    "task": "obb",
    "model": "yolo26n-obb.pt",
    "data": "ships.yaml",
    "epochs": 30,
    "imgsz": 1024,
    "name": "train",
    "device": "",
    "save_dir": "/old/runs/obb/train",
}


def parse(mode, **values):
    return parse_options(options_class(mode), {"model": "a.pt", **values})


def from_old_run(mode, **changes):
    return parse_options(options_class(mode), {"cfg": write("args.yaml", yaml.safe_dump(OLD_RUN | changes))})


def test_every_key_of_the_pinned_release_is_ours_or_has_advice():
    translated = {"mode", "cfg", "quantize"}
    modes = ("train", "val", "predict", "export")
    unknown = [name for name in STOCK if not modes_with(name) and not any(stock_key(name, mode) for mode in modes)]
    assert set(unknown) == translated


def test_the_listed_defaults_are_those_of_the_pinned_release():
    listed = {name: default.value for name, default in STOCK_DEFAULTS.items()}
    assert listed == {name: STOCK[name] for name in listed}


@pytest.mark.parametrize(
    ("mode", "theirs", "ours"),
    [
        ("train", {"cache": "ram", "save_period": -1}, {"cache": True, "save_period": 0}),
        ("train", {"amp": "fp32", "shear": 0.0, "rect": "False", "cutmix": "0", "task": "obb"}, {"amp": False}),
        ("val", {"workers": 0, "dnn": False, "quantize": "fp16"}, {"half": True}),
        ("predict", {"hide_labels": True, "line_thickness": 2}, {"show_labels": False, "line_width": 2}),
        ("predict", {"save_dir": Path("out/today")}, {"project": "out", "name": "today", "exist_ok": True}),
        ("export", {"simplify": True, "quantize": 8}, {"int8": True}),
    ],
)
def test_their_spelling_gives_the_same_options_as_ours(mode, theirs, ours):
    assert parse(mode, **theirs) == parse(mode, **ours)


@pytest.mark.parametrize(
    ("mode", "name", "value", "advice"),
    [
        ("train", "rect", True, "square"),
        ("train", "perspective", 0.001, "spoil the angles"),
        ("train", "quantize", 8, "export with int8=True"),
        ("predict", "dnn", True, "backend="),
        ("predict", "epochs", 3, "belongs to train"),
    ],
)
def test_a_value_that_would_have_no_effect_is_refused_with_advice(mode, name, value, advice):
    with pytest.raises(UserError, match=advice):
        parse(mode, **{name: value})


def test_an_old_run_gives_what_applies_and_one_list_of_the_rest(capsys):
    options = from_old_run("train", cutmix=0.2, batch=0.7, resume="/old/last.pt", v5loader=False)
    assert (options.data, options.epochs, options.imgsz, options.degrees) == ("ships.yaml", 30, 1024, 0)
    assert (options.lr0, options.weight_decay, options.resume, options.project) == (None, None, False, None)
    report = capsys.readouterr().err
    assert report.count("Warning") == 1
    for listed in ("lr0=0.01", "cutmix=0.2", "batch=0.7", "iou=0.7", "degrees=0.0", "resume=", "v5loader"):
        assert listed in report
    assert "epochs=30" not in report and "shear" not in report


def test_a_learning_rate_that_ultralytics_used_is_taken():
    assert from_old_run("train", optimizer="SGD", lr0=0.02).lr0 == 0.02


@pytest.mark.parametrize("mode", ["val", "predict", "track", "export"])
def test_stock_defaults_that_mean_something_else_leave_ours_in_place(capsys, mode):
    options = from_old_run(mode)
    plain = parse(mode)
    for name in {"iou", "max_det", "batch", "rect", "name", "format", "tracker", "conf"} & keys(type(plain)).keys():
        assert getattr(options, name) == getattr(plain, name), name
    assert "iou=0.7" in capsys.readouterr().err


def test_a_file_of_our_own_keys_is_taken_as_it_is(capsys):
    options = parse("predict", cfg=write("mine.yaml", "iou: 0.7\nname: 007\n"))
    assert options == replace(parse("predict"), iou=0.7, name="007")
    assert capsys.readouterr().err == ""
