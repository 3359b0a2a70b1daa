import cv2
import numpy as np
import pytest
import torch

from rstyolo import RSTYOLO, Detector
from rstyolo.models.checkpoint import load_model
from tests.helpers import json_lines, run
from tests.models.stock_files import save_stock, stock_model


@pytest.fixture(scope="module")
def stock(tmp_path_factory):
    model = stock_model("yolov8n-obb.yaml", dict(enumerate(("bar", "needle", "square", "arrow"))))
    for branch in model.model[-1].cv3:
        torch.nn.init.constant_(branch[-1].bias, -1)
    return save_stock(tmp_path_factory.mktemp("stock") / "stock.pt", model, imgsz=64)


def test_every_way_to_run_a_stock_model_gives_the_same_boxes(stock, shapes):
    image = shapes / "images/val/val0.png"
    wanted = Detector(stock, backend="torch")(image)
    assert len(wanted)
    for found in (Detector(stock)(image), Detector(run("export", model=stock, out="."))(image)):
        np.testing.assert_allclose(found.xywhr, wanted.xywhr, atol=0.05)
    assert len(RSTYOLO(stock)(cv2.imread(image))[0].obb) == len(wanted)
    run("predict", model=stock, source=image, save_json=True, project=".", name="out")
    assert len(json_lines("out")[0]["detections"]) == len(wanted)


def test_a_frozen_stock_model_keeps_its_detector(stock, shapes):
    best = run("train", model=stock, data=shapes, refine="only", refine_steps=2, plots=False, device="cpu").best
    before, after = (load_model(path)[0].model.state_dict() for path in (stock, best))
    assert all(torch.equal(after[name], x) for name, x in before.items())
