import json
import re

import numpy as np
import onnx
import pytest

from rstyolo import Detector
from rstyolo.structures.export_metadata import ExportMetadata
from tests.export.samples import IMAGE, assert_same, mosaic, with_card
from tests.helpers import FIXTURES, ROOT, python, run


@pytest.mark.parametrize(
    "keys", [{}, {"dynamic": True, "opset": 12}, {"batch": 3, "imgsz": "96,160"}, {"nms": True}], ids=str
)
def test_an_export_gives_the_models_boxes_and_describes_itself(two_stage, exported, keys):
    path = exported(**keys)
    onnx.checker.check_model(path, full_check=True)
    original = Detector(two_stage, backend="torch", imgsz=keys.get("imgsz"))
    tolerance = 0.1 if "nms" in keys else 0.01  # that graph resizes by itself, and OpenCV rounds a little differently
    assert_same(Detector(path)(IMAGE[:200]), original(IMAGE[:200]), tolerance)
    graph = onnx.load(path)
    metadata = {entry.key: entry.value for entry in graph.metadata_props}
    assert (graph.graph.input[0].name, graph.graph.output[0].name) == ("images", "output0")
    assert metadata["outputs"].split(", ") == [output.name for output in graph.graph.output]
    assert json.loads(metadata["columns"])["output0"][-1] == "theta" and "radians" in metadata["units"]
    assert [opset.domain for opset in graph.opset_import] == [""]
    assert not re.search(rb"site-packages|\.py\b|" + re.escape(bytes(ROOT)), path.read_bytes())


def test_the_default_export_pads_a_wide_image_as_its_checkpoint_does(two_stage, exported):
    wide = mosaic(2, 1)[:250]
    assert_same(Detector(exported(), conf=0.1)(wide), Detector(two_stage, conf=0.1)(wide))


def test_a_model_for_wide_images_is_exported_in_its_own_shape(two_stage):
    model, wide = with_card(two_stage, "wide.pt", imgsz=256, canvas=(256, 128)), mosaic(2, 1)
    path = run("export", model=model)
    assert [side.dim_value for side in onnx.load(path).graph.input[0].type.tensor_type.shape.dim] == [1, 3, 128, 256]
    assert_same(Detector(path)(wide), Detector(model)(wide))


def test_the_second_stage_can_be_left_out_of_the_file_or_of_a_run(two_stage, exported):
    first_stage = Detector(two_stage, refine=False)(IMAGE)
    for detector in Detector(exported(refine=False)), Detector(exported(), refine=False):
        np.testing.assert_allclose(detector(IMAGE).xywhr, first_stage.xywhr, atol=0.01)
    sizes = [exported(**keys).stat().st_size for keys in ({"refine": False}, {}, {"nms": True})]
    assert sizes[0] < sizes[1] and sizes[2] < 1.5 * sizes[1], "the second stage is stored once"


def test_an_export_keeps_the_tiles_that_it_was_given(two_stage, exported):
    keys, scene = {"tile": 320, "overlap": 100, "imgsz": 128}, mosaic(3, 2)
    assert_same(Detector(exported(**keys))(scene), Detector(two_stage, **keys)(scene))


def quantised_convolutions(model):
    restored = {node.output[0] for node in model.graph.node if node.op_type == "DequantizeLinear"}
    return [node.name for node in model.graph.node if node.op_type == "Conv" and node.input[1] in restored]


def test_int8_is_measured_covers_both_stages_and_spares_the_last_layers(two_stage, shapes, capsys):
    path = run("export", model=two_stage, out="a.onnx", int8=True, data=shapes, fraction=0.5)
    rows = {line.split()[0]: line.split() for line in capsys.readouterr().out.splitlines() if "×" in line}
    assert abs(float(rows["int8"][4]) - float(rows["float32"][4])) < 0.1 < float(rows["float32"][4])
    model = onnx.load(path)
    angle_layers = {name.split("/")[3] for name in quantised_convolutions(model) if "/cv4." in name}
    assert {layer[-1] for layer in angle_layers} == {"0", "1"}
    properties = {entry.key: entry.value for entry in model.metadata_props}
    assert quantised_convolutions(onnx.load_from_string(ExportMetadata.from_properties(properties, path).refiner_graph))
    assert abs(Detector(path)(IMAGE).xywhr[0] - Detector(path, refine=False)(IMAGE).xywhr[0]).max() > 0.1


def test_exports_and_compiled_checkpoints_run_without_torch(two_stage, exported, shapes):
    Detector(two_stage)
    code = f"""
import sys
from rstyolo.cli import main
for model in {two_stage!r}, {str(FIXTURES / "v1.onnx")!r}, {str(exported(nms=True))!r}:
    for words in ["predict", "source={shapes}/images/val"], ["val", "data={shapes}", "plots=False"]:
        sys.argv = ["rstyolo", *words, "device=cpu", "model=" + model]
        main()
assert "torch" not in sys.modules
"""
    assert python(code).count("Results are in") == 6
