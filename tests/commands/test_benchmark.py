import pytest

from rstyolo.export.formats import FORMATS
from tests.helpers import FIXTURES, run


def test_benchmark_has_a_row_for_each_installed_format(model, shapes):
    first, *others = run("benchmark", model=model, data=shapes, device="cpu")
    scores = {row.name: row.metrics.map for row in others}
    assert first.name == "torch float32 on cpu" and first.metrics.map > 0.1
    for target in FORMATS.values():
        if not target.missing_packages() and not target.runtime.needs_gpu:
            assert scores[f"{target.backend} float32 on cpu"] == pytest.approx(first.metrics.map, abs=1e-3)
            if "int8" in target.keys:
                assert scores[f"{target.backend} int8 on cpu"] == pytest.approx(first.metrics.map, abs=0.1)


def test_an_export_is_measured_on_each_back_end_that_opens_it(shapes):
    rows = run("benchmark", model=FIXTURES / "v1.onnx", data=shapes, device="cpu")
    assert {row.name.split()[0] for row in rows} == {"onnxruntime", "openvino"}
