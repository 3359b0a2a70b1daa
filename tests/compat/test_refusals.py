"""What Ultralytics' docs show and rstyolo does not do. Each message must say what to do instead."""

import pytest

from rstyolo import UserError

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
    "several datasets": (lambda model: model.train(data=["data.yaml", "data.yaml"]), "data must be text"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_script_is_told_what_to_do_instead(model, name):
    script, advice = REFUSED[name]
    with pytest.raises(UserError, match=advice):
        script(model)
