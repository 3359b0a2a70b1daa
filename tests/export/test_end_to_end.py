import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest

from rstyolo import Detector, UserError
from rstyolo.backends.onnxruntime import OnnxSession
from rstyolo.geometry.iou import box_iou
from rstyolo.imagery.resize import resize
from rstyolo.models.checkpoint import load_model
from tests.export.samples import IMAGE, as_input, assert_same, mosaic, with_card
from tests.helpers import ROOT, python, run, write

BOX_COLUMNS = [0, 1, 2, 3, 6]


def best_overlaps(boxes, others):
    return np.array([box_iou(np.broadcast_to(box, others.shape), others).max() for box in boxes])


def assert_mostly_same(found, wanted):
    assert len(wanted) > 30
    assert (best_overlaps(wanted, found) > 0.6).mean() > 0.9 and (best_overlaps(found, wanted) > 0.6).mean() > 0.9


@pytest.mark.parametrize("size", [(640, 460), (2900, 2084), (333, 241), (128, 92), (90, 65)], ids=str)
def test_the_graph_gives_the_pipelines_detections_at_any_size(two_stage, exported, size):
    image = resize(IMAGE[:230], *size)
    wanted, outputs = Detector(two_stage)(image), OnnxSession(exported(nms=True))(as_input(image))
    assert len(wanted)
    np.testing.assert_allclose(outputs["corners"][0], wanted.corners, atol=size[0] / 1000)
    for name in ("heading", "heading_conf", "theta_error", "strength"):
        np.testing.assert_allclose(outputs[name][0], getattr(wanted, name), atol=0.02, err_msg=name)


@pytest.mark.parametrize("size", [(1, 1), (7, 900), (900, 7), (300, 300)], ids=str)
def test_an_empty_image_gives_empty_outputs(exported, size):
    grey = np.full((*size, 3), 114, np.uint8)
    outputs = OnnxSession(exported(nms=True))(as_input(grey))
    assert outputs["output0"].shape == (1, 0, 7) and outputs["corners"].shape == (1, 0, 4, 2)
    assert outputs["heading_conf"].shape == (1, 0)
    assert not len(Detector(exported(nms=True))(grey))


def test_the_graph_cuts_tiles_as_its_model_was_trained_and_is_scored_as_it_is_called(two_stage, capsys):
    model, scene = with_card(two_stage, "tiled.pt", tile=320, overlap=160), mosaic(4, 3)
    rows = OnnxSession(run("export", model=model, nms=True, conf=0.5))(as_input(scene))["output0"][0]
    assert "tiles of 320 px" in capsys.readouterr().out
    boxes, wanted = rows[:, BOX_COLUMNS].astype(float), Detector(model, conf=0.5)(scene).xywhr
    assert_mostly_same(boxes, wanted)
    np.testing.assert_allclose(Detector("tiled.onnx", conf=0.5, tile=True)(scene).conf, rows[:, 4], atol=1e-6)


def test_with_tile_the_graph_finds_a_thousand_objects_that_it_would_otherwise_shrink_away(two_stage, exported):
    scene = np.tile(resize(mosaic(4, 4), 512, 512), (4, 5, 1))
    found = Detector(exported(nms=True, tile=512, overlap=128))(scene).xywhr
    wanted = Detector(two_stage, tile=512, overlap=128)(scene).xywhr
    assert len(wanted) > 1000 > 10 * len(Detector(exported(nms=True), tile=False)(scene))
    assert (best_overlaps(wanted, found) > 0.8).mean() > 0.95 and (best_overlaps(found, wanted) > 0.8).mean() > 0.95


def test_a_graph_without_tiles_is_searched_and_tiled_like_its_model(two_stage, exported, capsys):
    path, scene = exported(nms=True), mosaic(5, 4)
    assert_mostly_same(Detector(path)(scene).xywhr, Detector(two_stage)(scene).xywhr)
    assert re.search(r"export it again with tile=\d+ imgsz=128", capsys.readouterr().err)


def test_a_graph_keeps_the_ground_resolution_that_its_model_knows(two_stage):
    model, scene = with_card(two_stage, "map.pt", gsd=(2.5, 2.5), image_sides=(320, 320)), mosaic(4, 3)
    path, wanted = run("export", model=model, nms=True, conf=0.5), Detector(model, gsd=1, conf=0.5)(scene).xywhr
    assert_mostly_same(OnnxSession(path)(as_input(scene))["output0"][0][:, BOX_COLUMNS].astype(float), wanted)
    finer = Detector(path, gsd=0.5, conf=0.5)(resize(scene, 2 * scene.shape[1], 2 * scene.shape[0])).xywhr
    assert_mostly_same(finer / (2, 2, 2, 2, 1), wanted)


def test_export_refuses_a_scale_that_the_graph_cannot_keep(two_stage, calibration):
    with pytest.raises(UserError, match="reads no georeferencing: give tile=N"):
        run("export", model=with_card(two_stage, "map.pt", gsd=(1, 4), image_sides=(200, 800)), nms=True)
    with pytest.raises(UserError, match="export with tile=N to cut them"):
        run("export", model=with_card(two_stage, "small.pt", image_sides=(99, 99)), nms=True, calibration=calibration)


def test_a_calibrated_graph_refuses_frames_that_it_would_shrink_on_trust(exported, calibration):
    with pytest.raises(UserError, match="export with tile=N to cut them"):
        Detector(exported(nms=True, calibration=calibration))(mosaic(4, 1))


def test_symmetry_unrefined_and_frontless_classes_and_the_keys_of_nms_are_built_in(two_stage):
    refiner = replace(load_model(Path(two_stage))[1].refiner, box_weights=(0, 1, 1, 1), angle_weights=(0, 1, 1, 1))
    model = with_card(two_stage, "nuts.pt", symmetry=(6, 6, 4, 0), frontless=(0, 1, 2), refiner=refiner)
    keys = {"conf": 0.1, "iou": 0.1, "agnostic_nms": True, "max_det": 4}
    session, detector = OnnxSession(run("export", model=model, nms=True, **keys)), Detector(model, **keys)
    classes, counts = set(), set()
    for image in np.hsplit(resize(mosaic(6, 1), 6 * 128, 128), 6):
        wanted, outputs = detector(image), session(as_input(image))
        np.testing.assert_allclose(outputs["output0"][0][:, BOX_COLUMNS], wanted.xywhr, atol=0.1)
        np.testing.assert_allclose(outputs["corners"][0], wanted.corners, atol=0.1)
        for name in ("heading", "heading_conf"):
            assert np.isnan(outputs[name][0]).tolist() == (wanted.cls < 3).tolist()
        assert (abs(outputs["output0"][0, wanted.cls < 2, 6]) <= np.pi / 6).all()
        classes |= set(wanted.cls)
        counts.add(len(wanted))
    assert len(classes) == 4 and max(counts) == 4


def test_a_graph_without_the_second_stage_says_what_it_does_with_large_images(two_stage, exported, capsys):
    path = run("export", model=two_stage, out="a.onnx", nms=True, refine=False)
    assert re.search("shrinks a large image.*tile=N", capsys.readouterr().out)
    image = resize(IMAGE, 128, 128)
    np.testing.assert_allclose(Detector(path)(image).xywhr, Detector(two_stage, refine=False)(image).xywhr, atol=0.01)
    with pytest.raises(UserError, match="second stage built in"):
        Detector(exported(nms=True), refine=False)


def test_half_keeps_geometry_in_float32(two_stage, exported):
    path = exported(half=True, nms=True)
    graph = onnx.shape_inference.infer_shapes(onnx.load(path)).graph
    halves = {value.name for value in graph.value_info if value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT16}
    narrow = {node.op_type for node in graph.node if halves & set(node.output)}
    assert "Conv" in narrow and not narrow & {"Exp", "Atan", "Cos", "Sqrt", "Less"}
    assert_same(Detector(path, conf=0.5)(IMAGE), Detector(two_stage, conf=0.5)(IMAGE), 1)


def test_the_documented_example_runs_on_onnxruntime_alone(exported):
    write("best.onnx", exported(nms=True).read_bytes())
    write("photo.jpg", IMAGE)
    page = (ROOT / "docs/deployment.md").read_text("utf-8")
    example = re.search(r"```python\n(import numpy.*?)```", page, re.DOTALL)[1]
    printed = python(
        example + "\nimport sys; assert not {'torch', 'rstyolo'} & set(sys.modules)", ORT_DISABLE_TELEMETRY="1"
    )
    assert len(printed.splitlines()) > 1
