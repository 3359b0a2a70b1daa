import copy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from rstyolo import UserError
from rstyolo.export import end_to_end, onnx
from rstyolo.export.parity import Gap, final_gap
from tests.helpers import detections, run


@pytest.mark.parametrize(
    "layer",
    [lambda model: model.head.box_branch[0][-1], lambda model: model.refiner.geometry],
    ids=["first stage", "second stage"],
)
def test_an_export_that_disagrees_is_not_saved(two_stage, monkeypatch, layer):
    def write_shifted(conversion, path):
        model = copy.deepcopy(conversion.model)
        layer(model).bias.data += 0.2
        write(replace(conversion, model=model), path)

    write = onnx.write
    monkeypatch.setattr(onnx, "write", write_shifted)
    with pytest.raises(UserError, match="differs from the model"):
        run("export", model=two_stage, out="a.onnx")
    assert not list(Path().iterdir())


def test_boxes_at_the_threshold_prove_nothing_but_a_lost_sure_box_fails():
    sure, unsure = [100, 100, 40, 10, 0], [200, 100, 40, 10, 0]
    both = detections([sure, unsure], conf=np.array([0.9, 0.255]))
    assert final_gap([both], [both[0]], conf=0.25) == Gap(0, 0, 0)
    assert final_gap([both[1]], [both[:0]], conf=0.25) is None
    assert final_gap([both], [both[1]], conf=0.25).pixels == 100
    assert final_gap([both[:0]], [both], conf=0.25).pixels == np.inf


def test_a_wrong_second_stage_is_caught_even_if_the_graph_finds_nothing(two_stage, monkeypatch):
    def shifted(*arguments):
        refined = apply_reading(*arguments)
        return refined._replace(boxes=refined.boxes + 1)

    apply_reading = end_to_end.apply_reading
    monkeypatch.setattr(end_to_end, "apply_reading", shifted)
    with pytest.raises(UserError, match="differs from the model"):
        run("export", model=two_stage, out="a.onnx", nms=True, conf=0.9999)
