"""What Ultralytics' docs show and rstyolo does not do. Each message must say what to do instead."""

import sys

import pytest

from rstyolo import UserError
from rstyolo.cli import main

REFUSED = {
    "tune": (lambda model: model.tune(data="data.yaml", iterations=5), "train.. in a loop"),
    "embed": (lambda model: model.embed("a.png"), "forward hook"),
    "custom trainer": (lambda model: model.train(data="data.yaml", trainer=object), "add_callback"),
    "batch as a share of memory": (lambda model: model.train(data="data.yaml", batch=0.7), "whole number"),
    "visualize": (lambda model: model.val(data="data.yaml", visualize=True), "worst errors"),
    "no source": (lambda model: model.predict(), "source="),
    "screen": (lambda model: model("screen"), "screen"),
    "coreml": (lambda model: model.export(format="coreml"), "one of onnx"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_script_is_told_what_to_do_instead(model, name):
    script, advice = REFUSED[name]
    with pytest.raises(UserError, match=advice):
        script(model)


def test_a_command_that_changes_a_setting_is_told_what_to_do_instead(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["rstyolo", "settings", "tensorboard=True"])
    with pytest.raises(SystemExit):
        main()
    assert "loggers=" in capsys.readouterr().err
