"""What Ultralytics' docs show and rstyolo does not do. Each message must say what to do instead."""

import sys

import pytest

from rstyolo import UserError
from rstyolo.cli import main


def save_only_some(model):
    model.add_callback("on_predict_postprocess_end", lambda predictor: setattr(predictor.args, "save", False))
    model("a.png", save=True)


REFUSED = {
    "tune": (lambda model: model.tune(data="data.yaml", iterations=5), "train.. in a loop"),
    "embed": (lambda model: model.embed("a.png"), "forward hook"),
    "custom trainer": (lambda model: model.train(data="data.yaml", trainer=object), "add_callback"),
    "batch as a share of memory": (lambda model: model.train(data="data.yaml", batch=0.7), "whole number"),
    "mixup": (lambda model: model.train(data="data.yaml", mixup=0.1), "mosaic="),
    "visualize": (lambda model: model.val(data="data.yaml", visualize=True), "worst errors"),
    "no source": (lambda model: model.predict(), "source="),
    "screen": (lambda model: model("screen"), "screen"),
    "coreml": (lambda model: model.export(format="coreml"), "one of onnx"),
    "changing keys in a callback": (save_only_some, r"result\.save"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_script_is_told_what_to_do_instead(model, name):
    script, advice = REFUSED[name]
    with pytest.raises(UserError, match=advice):
        script(model)


def test_the_settings_command_names_what_takes_its_place(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["rstyolo", "settings"])
    with pytest.raises(SystemExit):
        main()
    assert "project=" in capsys.readouterr().err
