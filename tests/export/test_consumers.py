"""Other programs read our exports, as docs/deployment.md says."""

import os
import shutil
import subprocess
from functools import partial
from pathlib import Path
from unittest import mock

import cv2
import numpy as np
import pytest
import torch

from rstyolo import Detector
from rstyolo.backends.base import to_nchw
from rstyolo.backends.onnxruntime import OnnxSession
from rstyolo.backends.openvino import import_openvino
from rstyolo.export.formats import FORMATS
from rstyolo.imagery.resize import resize
from rstyolo.utils.offline import import_ultralytics
from tests.export.samples import IMAGE
from tests.helpers import ROOT, write

SMALL = resize(IMAGE, 128, 128)
ONNXRUNTIME = Path(os.environ.get("ONNXRUNTIME_ROOT", ROOT / ".venv/onnxruntime"))


def test_opencv_reads_the_plain_graph(exported):
    network = cv2.dnn.readNetFromONNX(str(exported()))
    network.setInput(cv2.dnn.blobFromImage(SMALL, 1 / 255, swapRB=True))
    wanted = OnnxSession(exported())(to_nchw(SMALL[None]))["output0"]
    np.testing.assert_allclose(network.forward("output0"), wanted, atol=0.01)


@pytest.mark.parametrize("name", ["onnx", "openvino", "torchscript", "ncnn"])
@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_stock_ultralytics_finds_the_first_stages_boxes(two_stage, exported, request, name):
    if missing := FORMATS[name].missing_packages():
        pytest.skip(f"needs {missing[0]}")
    if name == "openvino":
        import_openvino()  # before Ultralytics imports it with its analytics
    import_ultralytics()
    from ultralytics import YOLO

    path = exported() if name == "onnx" else exported(format=name)
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    with mock.patch.dict(os.environ):  # it sets variables and threads for the whole process
        (result,) = YOLO(path).predict(SMALL, conf=0.5, iou=0.3, device="cpu", verbose=False)
    wanted = Detector(two_stage, refine=False, vote=False, conf=0.5)(SMALL)
    assert len(wanted) and [result.names[int(index)] for index in result.obb.cls] == [
        Detector(two_stage).names[index] for index in wanted.cls
    ]
    np.testing.assert_allclose(
        result.obb.xywhr, wanted.xywhr, atol=1 if name == "openvino" else 0.01
    )  # it takes bfloat16


@pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler")
@pytest.mark.skipif(not ONNXRUNTIME.is_dir(), reason="needs onnxruntime's C++ library: set ONNXRUNTIME_ROOT")
def test_the_cpp_example_prints_the_detectors_poses(exported, calibration):
    headers = next(ONNXRUNTIME.glob("include/**/onnxruntime_cxx_api.h")).parent
    library = [f"-L{ONNXRUNTIME}/lib", f"-Wl,-rpath,{ONNXRUNTIME}/lib", "-lonnxruntime"]
    source = ROOT / "examples/cpp/poses.cpp"
    subprocess.run(["c++", "-std=c++17", source, "-I", headers, *library, "-o", "poses"], check=True)

    def poses(model, image):
        quiet = os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
        done = subprocess.run(["./poses", model, image], capture_output=True, text=True, env=quiet)
        return done, [dict(word.split("=") for word in line.split()) for line in done.stdout.splitlines()]

    grey, calibrated = cv2.cvtColor(IMAGE, cv2.COLOR_BGR2GRAY), exported(nms=True, calibration=calibration)
    for image in write("colour.ppm", IMAGE), write("grey.pgm", grey):
        rows, wanted = poses(calibrated, image)[1], Detector(calibrated)(cv2.imread(str(image)))
        assert [int(row["class"]) for row in rows] == wanted.cls.tolist() and rows
        columns = {"cy": wanted.xywhr[:, 1], "world_x": wanted.world.x, "world_theta": np.degrees(wanted.world.theta)}
        for name, values in columns.items():
            assert [float(row[name]) for row in rows] == pytest.approx(values, abs=0.05)
    assert len(poses(exported(nms=True), "colour.ppm")[1]) == len(Detector(exported(nms=True))(IMAGE))
    done, rows = poses(calibrated, write("empty.pgm", np.full_like(grey, 114)))
    assert done.returncode == 0 and not rows
    assert "nms=True" in poses(exported(), "colour.ppm")[0].stderr
