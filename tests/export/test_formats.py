import shutil
from pathlib import Path

import onnx
import pytest
import torch

from rstyolo import Detector, UserError
from rstyolo.export.formats import FORMATS
from tests.export.samples import IMAGE, assert_same
from tests.helpers import python, run, write
from tests.models.stock_files import save_stock, stock_model

OTHERS = ["openvino", "torchscript", "ncnn"]


def need(name):
    if missing := FORMATS[name].missing_packages():
        pytest.skip(f"needs {missing[0]}")


@pytest.mark.parametrize("name", OTHERS)
def test_each_format_is_loaded_again_with_both_stages(two_stage, exported, shapes, name):
    need(name)
    path, wanted = exported(format=name), Detector(two_stage)(IMAGE)
    assert path.name == "v2" + FORMATS[name].suffix
    detector = Detector(path)
    for found in (detector(IMAGE), *detector.stream([IMAGE] * 3)):
        assert_same(found, wanted)
    score, original = (
        run("val", model=model, data=shapes, plots=False).metrics.map for model in (f"{path}/", two_stage)
    )
    assert score == pytest.approx(original, abs=2e-3)


@pytest.mark.parametrize("name", OTHERS)
def test_half_and_dynamic_where_a_format_has_them(two_stage, exported, name):
    need(name)
    keys = {"imgsz": 160} if "dynamic" in FORMATS[name].keys else {}
    path = exported(format=name, half=True, dynamic=bool(keys))
    assert_same(Detector(path, conf=0.5, **keys)(IMAGE), Detector(two_stage, conf=0.5, **keys)(IMAGE), 0.5)


@pytest.mark.parametrize(
    ("name", "body"), [("onnx", "yolo26n"), ("openvino", "yolov8n"), ("torchscript", "yolov8n"), ("ncnn", "yolo11n")]
)
def test_a_stock_model_exports(name, body):
    need(name)
    save_stock("stock.pt", stock_model(f"{body}-obb.yaml"))
    path, keys = run("export", model="stock.pt", format=name), {"conf": 0.001, "max_det": 3}
    assert_same(Detector(path, **keys)(IMAGE), Detector("stock.pt", backend="torch", **keys)(IMAGE))


@pytest.mark.parametrize("name", OTHERS)
def test_a_damaged_export_is_named(exported, name):
    need(name)
    source = exported(format=name)
    path = Path((shutil.copytree if source.is_dir() else shutil.copy)(source, source.name))
    weights = next(path.glob("*.bin")) if path.is_dir() else path
    write(weights, weights.read_bytes()[:5000])
    with pytest.raises(UserError, match=path.name):
        Detector(path)


def test_a_folder_without_its_second_stage_is_not_run_in_silence(exported):
    need("openvino")
    folder = shutil.copytree(exported(format="openvino"), Path("a_openvino_model"))
    assert len(Detector(folder / "v2.xml")(IMAGE))
    (folder / "refiner.onnx").unlink()
    with pytest.raises(UserError, match="lost its second stage"):
        Detector(folder)


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_torchscript_creates_its_tensors_on_the_inputs_device(exported):
    graph = torch.jit.load(exported(format="torchscript")).graph
    creations = graph.findAllNodes("aten::arange")
    devices = [value for node in creations for value in node.inputs() if isinstance(value.type(), torch.DeviceObjType)]
    assert devices and {value.node().kind() for value in devices} == {"prim::device"}


def test_no_converter_or_runtime_opens_a_socket_or_loads_analytics(model, tmp_path):
    for name in OTHERS:
        need(name)
    code = f"""
import socket, sys
attempts = []
def refuse(*arguments, **keys):
    attempts.append(arguments)
    raise OSError("no internet in this test")
socket.socket.connect = socket.socket.connect_ex = socket.socket.sendto = socket.getaddrinfo = refuse

class NoAnalytics:
    def find_spec(self, name, *_):
        if name.startswith("openvino_telemetry"):
            refuse(name)
sys.meta_path.insert(0, NoAnalytics())

import numpy as np
from rstyolo import RSTYOLO, Detector
for name in "openvino", "ncnn":
    Detector(RSTYOLO({model!r}).export(format=name, out="out"))(np.zeros((64, 64, 3), np.uint8))
assert "openvino" in sys.modules and not attempts, attempts
"""
    python(code, HOME=str(tmp_path))
    assert not (tmp_path / "intel").exists()


def test_openvino_runs_a_graph_that_has_only_ultralytics_metadata(exported):
    need("openvino")
    graph = onnx.load(exported())
    stock = {entry.key: entry.value for entry in graph.metadata_props if not entry.key.startswith("rstyolo")}
    onnx.helper.set_model_props(graph, stock)
    path = write("stock.onnx", graph.SerializeToString())
    assert_same(Detector(path, backend="openvino")(IMAGE), Detector(path)(IMAGE))


def test_openvino_refuses_a_graph_with_nms_and_benchmark_leaves_it_out(exported, shapes):
    need("openvino")
    with pytest.raises(UserError, match="exported with nms=True"):
        Detector(exported(nms=True), backend="openvino")
    (row,) = run("benchmark", model=exported(nms=True), data=shapes, device="cpu")
    assert row.name.startswith("onnxruntime")


@pytest.mark.parametrize(("half", "tolerance"), [(False, 0.01), (True, 1)])
def test_openvino_runs_both_stages_of_a_checkpoint(two_stage, half, tolerance):
    need("openvino")
    detector = Detector(two_stage, backend="openvino", half=half, conf=0.5)
    for found in (detector(IMAGE), *detector.stream([IMAGE] * 5)):
        assert_same(found, Detector(two_stage, conf=0.5)(IMAGE), tolerance)


def test_signals_are_still_handled_after_openvino_models_are_freed(exported):
    need("openvino")
    code = f"""
import gc, signal
from rstyolo import Detector
detectors = [Detector({str(exported())!r}, backend="openvino") for _ in range(2)]
while detectors:
    del detectors[0]
    gc.collect()
signal.signal(signal.SIGINT, lambda *_: print("handled"))
signal.raise_signal(signal.SIGINT)
"""
    assert python(code, MALLOC_MMAP_THRESHOLD_="4096") == "handled\n"  # so that freed memory is unmapped
