import os
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
import pytest
import torch

from rstyolo import Detector, UserError
from rstyolo.geometry.boxes import align_to_angle
from tests.helpers import python
from tests.models.stock_files import save_stock, stock_model

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")

IMAGE = np.random.default_rng(0).integers(256, size=(96, 96, 3), dtype=np.uint8)


@pytest.fixture(autouse=True)
def undo_what_ultralytics_sets():
    threads = torch.get_num_threads()
    with mock.patch.dict(os.environ):
        yield
    torch.set_num_threads(threads)


def exported(description, **keys):
    """Return the checkpoint, and the ONNX file that Ultralytics makes of it."""
    model = stock_model(description)
    head = model.model[-1]
    for branch in (*head.cv3, *getattr(head, "one2one_cv3", ())):
        torch.nn.init.constant_(branch[-1].bias, -1)
    checkpoint = save_stock("stock.pt", model)
    from ultralytics import YOLO

    return checkpoint, YOLO(checkpoint).export(format="onnx", imgsz=96, simplify=False, device="cpu", **keys)


@pytest.mark.parametrize(
    ("description", "keys"),
    [
        ("yolov8n-obb.yaml", {"batch": 2}),
        ("yolov8n-obb.yaml", {"dynamic": True}),
        ("yolo11n-obb.yaml", {"nms": True}),
        ("yolo26n-obb.yaml", {"nms": False}),
    ],
    ids=["plain", "dynamic", "with NMS", "one-to-one"],
)
def test_the_best_box_is_that_of_ultralytics(description, keys):
    _, graph = exported(description, **keys)
    from ultralytics import YOLO

    wanted = YOLO(graph, task="obb").predict([IMAGE] * keys.get("batch", 1), imgsz=96, device="cpu")[0].obb
    got = Detector(graph, vote=False)(IMAGE)

    box = wanted.xywhr[:1].numpy()
    np.testing.assert_allclose(align_to_angle(got.xywhr[:1], box[:, 4]), box, atol=0.01)
    assert (got.cls[0], got.conf[0]) == (wanted.cls[0].item(), pytest.approx(wanted.conf[0].item(), abs=1e-5))


def test_a_stock_export_needs_no_torch_and_must_be_of_rotated_boxes():
    _, graph = exported("yolov8n-obb.yaml")
    code = f"import sys, numpy, rstyolo; rstyolo.Detector({graph!r})(numpy.zeros((50, 70, 3), 'uint8'))"
    assert python(f"{code}; print('torch' in sys.modules)").strip() == "False"

    other = onnx.load(graph)
    onnx.helper.set_model_props(other, {entry.key: entry.value for entry in other.metadata_props} | {"task": "pose"})
    Path("pose.onnx").write_bytes(other.SerializeToString())
    with pytest.raises(UserError, match="is a pose model"):
        Detector("pose.onnx")
