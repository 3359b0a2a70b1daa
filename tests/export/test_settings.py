from pathlib import Path
from typing import get_args, get_type_hints

import pytest

from rstyolo import UserError
from rstyolo.export.formats import FORMATS, Format
from rstyolo.options.benchmark import BenchmarkOptions
from rstyolo.options.export import ExportOptions
from rstyolo.utils.errors import user_errors
from tests.helpers import run


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"format": "ncnn", "dynamic": True}, "ncnn does not take dynamic.*onnx or openvino"),
        ({"format": "openvino", "nms": True}, "does not take nms.*format=onnx"),
        ({"workspace": 4}, "format=engine"),
        ({"conf": 0}, "only with nms=True"),
        ({"calibration": "camera.yaml"}, "only with nms=True"),
        ({"calibration": "camera.yaml", "nms": True}, r"camera\.yaml does not exist"),
        ({"nms": True, "opset": 17}, "opset=18"),
        ({"nms": True, "batch": 2}, "one image"),
        ({"int8": True}, "needs data="),
        ({"fraction": 0.5}, "int8=True"),
        ({"overlap": 10}, "tile=N"),
        ({"out": "model.engine"}, r"end in \.onnx"),
        ({"out": "model_ncnn_model"}, r"end in \.onnx"),
    ],
    ids=str,
)
def test_keys_that_do_not_go_together_are_refused(model, keys, cause):
    with pytest.raises(UserError, match=cause):
        run("export", **{"model": model, "out": "out"} | keys)
    assert not list(Path().iterdir())


def test_a_missing_converter_names_its_extra(model, monkeypatch):
    monkeypatch.setattr(Format, "missing_packages", lambda _: ["pnnx"])
    with pytest.raises(UserError, match="`ncnn` extra"), user_errors():
        run("export", model=model, format="ncnn", out="out")


def test_the_keys_offer_the_formats_of_the_table():
    offered = get_type_hints(ExportOptions)["format"]
    assert get_args(offered) == tuple(FORMATS) and offered in get_args(get_type_hints(BenchmarkOptions)["format"])
