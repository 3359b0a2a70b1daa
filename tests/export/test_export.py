import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

from rstyolo import Detector, UserError
from rstyolo.backends.devices import nvidia_gpu_count
from rstyolo.backends.onnxruntime import OnnxSession
from rstyolo.commands import export
from rstyolo.data.synthetic.shapes import draw_sample
from rstyolo.export import end_to_end, graph_nms
from rstyolo.geometry.iou import box_iou
from rstyolo.imagery.resize import resize
from rstyolo.models.checkpoint import load_model, save_checkpoint
from tests.helpers import FIXTURES, ROOT, python, run, write
from tests.oracles import box

IMAGE = draw_sample(np.random.default_rng(3))[0]


def assert_same(found, wanted, tolerance=0.01):
    assert len(wanted) and found.cls.tolist() == wanted.cls.tolist()
    for name in ("xywhr", "conf", "heading", "theta_error"):
        np.testing.assert_allclose(getattr(found, name), getattr(wanted, name), atol=tolerance)


@pytest.mark.parametrize("keys", [{}, {"dynamic": True}, {"batch": 3}, {"nms": True}, {"imgsz": "96,160"}], ids=str)
def test_an_export_gives_the_models_boxes(model, keys):
    path = run("export", model=model, out="out", **keys)
    onnx.checker.check_model(path, full_check=True)
    original = Detector(model, backend="torch", imgsz=keys.get("imgsz"))
    tolerance = 0.05 if "nms" in keys else 0.01  # that graph resizes by itself, and OpenCV rounds a little differently
    assert_same(Detector(path)(IMAGE[:200]), original(IMAGE[:200]), tolerance)
    graph = onnx.load(path)
    metadata = {entry.key: entry.value for entry in graph.metadata_props}
    assert (graph.graph.input[0].name, graph.graph.output[0].name) == ("images", "output0")
    assert json.loads(metadata["columns"])["output0"][-1] == "theta" and "radians" in metadata["units"]
    assert {node.domain for node in graph.graph.node} == {""}
    assert not re.search(rb"site-packages|\.py\b|" + re.escape(bytes(ROOT)), path.read_bytes())


def test_a_graph_that_disagrees_is_not_saved(model, monkeypatch):
    def shifted(network, *rest):
        network = network.for_inference()
        network.head.box_branch[0][-1].bias += 0.05
        return build_graph(network, *rest)

    build_graph = export.build_graph
    monkeypatch.setattr(export, "build_graph", shifted)
    with pytest.raises(UserError, match="differs from the model"):
        run("export", model=model, out="a.onnx")
    assert not list(Path().iterdir())


def test_the_graph_with_nms_takes_any_image_and_gives_the_pipelines_boxes(model):
    session, detector = OnnxSession(run("export", model=model, out="a.onnx", nms=True)), Detector(model)
    for width, height in (640, 460), (1024, 736), (333, 241), (128, 92), (90, 65):
        image = resize(IMAGE[:230], width, height)
        wanted = detector(image)
        corners = session(image[None, ..., ::-1].copy())["corners"][0]
        assert len(wanted)
        np.testing.assert_allclose(corners, wanted.corners, atol=width / 1000)
    assert session(np.full((1, 7, 900, 3), 114, np.uint8))["output0"].shape == (1, 0, 7)


def test_the_graph_with_nms_cuts_tiles_as_its_model_was_trained(model):
    network, meta = load_model(Path(model))
    save_checkpoint(Path("tiled.pt"), network, replace(meta, tile=320, overlap=160))
    samples = [draw_sample(np.random.default_rng(seed)) for seed in range(12)]
    scene = np.vstack([np.hstack([image for image, _, _ in samples[row::3]]) for row in range(3)])
    rows = OnnxSession(run("export", model="tiled.pt", nms=True, conf=0.5))(scene[None, ..., ::-1].copy())["output0"][0]
    wanted = Detector("tiled.pt", conf=0.5)(scene)
    overlaps = box_iou(wanted.xywhr[:, None], np.broadcast_to(rows[:, [0, 1, 2, 3, 6]], (len(wanted), len(rows), 5)))
    assert len(wanted) > 30 and (overlaps.max(1) > 0.6).mean() > 0.9 and (overlaps.max(0) > 0.6).mean() > 0.9
    np.testing.assert_allclose(Detector("tiled.onnx", conf=0.5)(scene).conf, rows[:, 4], atol=1e-6)


def test_a_wrong_graph_is_caught_even_if_it_finds_nothing(model, monkeypatch):
    monkeypatch.setattr(end_to_end, "canonical", lambda boxes: boxes + 1)
    with pytest.raises(UserError, match="differs from the model"):
        run("export", model=model, out="a.onnx", nms=True, conf=0.999)


def test_the_documented_example_runs_on_onnxruntime_alone(model):
    run("export", model=model, out="best.onnx", nms=True)
    write("photo.jpg", IMAGE)
    example = re.search(r"```python\n(import numpy.*?)```", (ROOT / "docs/deployment.md").read_text(), re.DOTALL)[1]
    printed = python(
        example + "\nimport sys; assert not {'torch', 'rstyolo'} & set(sys.modules)", ORT_DISABLE_TELEMETRY="1"
    )
    assert len(printed.splitlines()) > 1


@pytest.mark.parametrize(
    ("boxes", "iou", "kept"),
    [
        ([box(900, 900, 200, 80, 30), box(904, 902, 200, 80, 31)], 0.3, 1),
        ([box(x, 100, 100, 20, 0) for x in (100, 125, 150)], 0.5, 2),
        ([box(100, 100, 100, 10, 45), box(100, 100, 100, 10, -45)], 0.3, 2),
    ],
    ids=["near copies", "chain", "cross"],
)
def test_nms_in_the_graph_is_greedy_and_exact(boxes, iou, kept):
    alive, _ = graph_nms.nms(torch.tensor(np.array(boxes)).float(), torch.zeros(len(boxes), dtype=torch.int64), iou)
    assert alive.sum() == kept


def test_half_keeps_geometry_in_float32(model):
    path = run("export", model=model, out="a.onnx", half=True, nms=True)
    graph = onnx.shape_inference.infer_shapes(onnx.load(path)).graph
    halves = {value.name for value in graph.value_info if value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT16}
    narrow = {node.op_type for node in graph.node if halves & set(node.output)}
    assert "Conv" in narrow and not narrow & {"Exp", "Atan", "Cos", "Sqrt", "Less"}
    assert_same(Detector(path, conf=0.5)(IMAGE), Detector(model, conf=0.5)(IMAGE), 1)


def test_int8_is_measured_and_spares_the_angle_branch(model, shapes, capsys):
    graph = onnx.load(run("export", model=model, out="a.onnx", int8=True, data=shapes)).graph
    rows = {line.split()[0]: line.split() for line in capsys.readouterr().out.splitlines() if "×" in line}
    assert abs(float(rows["int8"][4]) - float(rows["float32"][4])) < 0.1 < float(rows["float32"][4])
    restored = {node.output[0] for node in graph.node if node.op_type == "DequantizeLinear"}
    quantised = [node.name for node in graph.node if node.op_type == "Conv" and node.input[1] in restored]
    assert quantised and not any("cv4" in name for name in quantised)


def test_benchmark_lists_each_back_end(model, shapes):
    first, *others = run("benchmark", model=model, data=shapes, device="cpu")
    scores = {way.name: way.metrics.map for way in others}
    assert first.name.startswith("torch") and "onnxruntime int8 on cpu" in scores
    for name in ("onnxruntime float32 on cpu", "OpenVINO float32 on cpu"):
        assert scores[name] == pytest.approx(first.metrics.map, abs=1e-3)


@pytest.mark.parametrize(("half", "tolerance"), [(False, 0.01), (True, 1)])
def test_openvino_gives_the_models_boxes(model, half, tolerance):
    detector = Detector(model, backend="openvino", half=half, conf=0.5)
    for found in (detector(IMAGE), *detector.stream([IMAGE] * 5)):
        assert_same(found, Detector(model, conf=0.5)(IMAGE), tolerance)


def test_exports_and_compiled_checkpoints_run_without_torch(model, shapes):
    Detector(model)
    code = f"""
import sys
from rstyolo.cli import main
for model in {model!r}, {str(FIXTURES / "v1.onnx")!r}:
    for words in ["predict", "source={shapes}/images/val"], ["val", "data={shapes}"]:
        sys.argv = ["rstyolo", *words, "device=cpu", "model=" + model]
        main()
assert "torch" not in sys.modules
"""
    assert python(code).count("Results are in") == 4


@pytest.mark.skipif(nvidia_gpu_count() > 0, reason="needs a machine without a GPU")
@pytest.mark.parametrize("name", ["v1.pt", "v1.onnx"])
def test_a_missing_gpu_is_an_error(name):
    with pytest.raises(UserError, match="device=0 is not available"):
        Detector(FIXTURES / name, device=0)
