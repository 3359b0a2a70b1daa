import json
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

from rstyolo import Detector, UserError
from rstyolo.backends.onnxruntime import cuda_devices, open_session
from rstyolo.commands import export
from rstyolo.data.synthetic.shapes import draw_sample
from rstyolo.export.nms_graph import FinalDetections
from rstyolo.imagery.resize import resize
from tests.helpers import FIXTURES, ROOT, Blobs, python, run, write
from tests.oracles import box

IMAGE = draw_sample(np.random.default_rng(3))[0]


def assert_same(found, wanted, tolerance=0.01):
    assert len(wanted) and found.cls.tolist() == wanted.cls.tolist()
    for name in ("xywhr", "conf", "heading", "theta_error"):
        np.testing.assert_allclose(getattr(found, name), getattr(wanted, name), atol=tolerance)


@pytest.mark.parametrize("keys", [{}, {"dynamic": True}, {"batch": 3}, {"nms": True}, {"imgsz": "96,160"}], ids=str)
def test_an_export_gives_the_models_boxes(model, keys):
    """Case A25."""
    path = run("export", model=model, out="out", **keys)
    onnx.checker.check_model(path, full_check=True)
    original = Detector(model, backend="torch", rect="dynamic" in keys, imgsz=keys.get("imgsz"))
    assert_same(Detector(path)(IMAGE[:200]), original(IMAGE[:200]))
    graph = onnx.load(path)
    metadata = {entry.key: entry.value for entry in graph.metadata_props}
    assert (graph.graph.input[0].name, graph.graph.output[0].name) == ("images", "output0")
    assert json.loads(metadata["columns"])["output0"][-1] == "theta" and "radians" in metadata["units"]
    assert {node.domain for node in graph.graph.node} == {""}
    assert not re.search(rb"site-packages|\.py\b|" + re.escape(bytes(ROOT)), path.read_bytes())


def test_a_graph_that_disagrees_is_not_saved(model, monkeypatch):
    def shifted(network, *rest):
        network = network.for_inference()
        network.head.cv2[0][-1].bias += 0.05
        return build_graph(network, *rest)

    build_graph = export.build_graph
    monkeypatch.setattr(export, "build_graph", shifted)
    with pytest.raises(UserError, match="differs from the model"):
        run("export", model=model, out="a.onnx")
    assert not list(Path().iterdir())


@pytest.mark.parametrize("dynamic", [False, True])
def test_the_final_graph_takes_any_image(model, dynamic):
    session = open_session(run("export", model=model, out="a.onnx", nms=True, dynamic=dynamic), "cpu")
    image = resize(IMAGE[:230], 640, 460)
    rows, corners = session.run(["output0", "corners"], {"images": image[None, ..., ::-1]})
    wanted = Detector(model, rect=dynamic, conf=0.5)(image)
    assert len(wanted)
    for row, outline in zip(wanted.xywhr, wanted.corners, strict=True):
        nearest = abs(rows[0, :, :2] - row[:2]).sum(1).argmin()
        assert abs(corners[0, nearest].mean(0) - outline.mean(0)).max() < 3  # the two resize with different filters
    assert session.run(None, {"images": np.full((1, 7, 900, 3), 114, np.uint8)})[0].shape == (1, 0, 7)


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
    ids=["A26", "A17", "A19"],
)
def test_nms_in_the_graph_is_greedy_and_exact(boxes, iou, kept):
    rows = torch.tensor(np.array(boxes)).float().T
    output = torch.cat((rows[:4], torch.linspace(0.9, 0.7, len(boxes))[None], rows[4:]))[None]
    final = FinalDetections(lambda _: (output, output[:, :1]), Blobs().meta, (1024, 1024), False, 0.25, iou)
    assert final(torch.zeros(1, 1024, 1024, 3))[0].shape == (1, kept, 7)


def test_half_keeps_geometry_in_float32(model):
    """Case A26."""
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


@pytest.mark.skipif(cuda_devices() > 0, reason="needs a machine without a GPU")
@pytest.mark.parametrize("name", ["v1.pt", "v1.onnx"])
def test_a_missing_gpu_is_an_error(name):
    with pytest.raises(UserError, match="device=0 is not available"):
        Detector(FIXTURES / name, device=0)
