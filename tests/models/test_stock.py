import collections
import copy
import functools
import http.server
import os
import pickle
import shutil
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from rstyolo import Detector, UserError
from rstyolo.geometry.boxes import align_to_angle
from rstyolo.loading import find_model
from rstyolo.models.architecture import read_architecture
from rstyolo.models.checkpoint import load_model, save_checkpoint
from rstyolo.models.refiner import Refiner
from tests.helpers import write
from tests.models.stock_files import save_stock, stock_model

IMAGES = torch.rand(2, 3, 96, 128, generator=torch.Generator().manual_seed(1))


def assert_same_outputs(ours, stock, stock_images=IMAGES):
    with torch.no_grad():
        got = ours.for_inference()(IMAGES)
        stock = copy.deepcopy(stock)
        head = stock.model[-1]
        head.postprocess = lambda rows: rows.transpose(1, 2)  # all anchors, also from a one-to-one head
        wanted = stock(stock_images)[0].transpose(1, 2)
    boxes = wanted[..., [0, 1, 2, 3, -1]]
    assert boxes[..., 4].std() > 0.01
    errors = abs(align_to_angle(got.boxes, boxes[..., 4]) - boxes)
    assert errors[..., :4].max() < 0.01
    assert errors[..., 4].max() < 1e-4
    torch.testing.assert_close(got.scores, wanted[..., 4:-1], atol=1e-6, rtol=1e-3)


@pytest.mark.parametrize("description", ["yolov8n-obb.yaml", "yolo11n-obb.yaml", "yolo26n-obb.yaml"])
def test_a_stock_model_gives_the_outputs_of_ultralytics(description):
    stock = stock_model(description)
    ours, meta = load_model(save_stock("stock.pt", stock, imgsz=[90, 70]))
    assert_same_outputs(ours, stock)
    assert (meta.names, meta.imgsz, meta.tile) == (("ship", "small vehicle"), 96, None)


def test_activations_come_from_the_layers_and_not_from_the_description():
    stock = stock_model("yolo11n-obb.yaml")
    stock.model[9].cv1.act = torch.nn.Identity()  # as Ultralytics 8.4.0 built it
    stock.model[1].act = torch.nn.ReLU()
    assert_same_outputs(load_model(save_stock("stock.pt", stock))[0], stock)
    stock.model[1].act = torch.nn.LeakyReLU(0.3)
    with pytest.raises(UserError, match="LeakyReLU"):
        load_model(save_stock("stock.pt", stock))


def test_a_fused_model_with_only_its_one_to_one_head_opens():
    stock = stock_model("yolo26n-obb.yaml")
    stock.end2end = True
    stock = stock.fuse(verbose=False).half().float()
    assert_same_outputs(load_model(save_stock("stock.pt", stock))[0], stock)


def test_a_model_for_one_band_sees_grey():
    stock = stock_model("yolo11n-obb.yaml", channels=1)
    grey = 0.299 * IMAGES[:, :1] + 0.587 * IMAGES[:, 1:2] + 0.114 * IMAGES[:, 2:]
    assert_same_outputs(load_model(save_stock("stock.pt", stock))[0], stock, grey)


def test_a_stock_model_with_a_second_stage_survives_our_checkpoint():
    stock = stock_model("yolov8n-obb.yaml")
    model, meta = load_model(save_stock("stock.pt", stock))
    model.refiner = Refiner(2)
    save_checkpoint(Path("ours.pt"), model, meta)
    again, _ = load_model(Path("ours.pt"))
    assert_same_outputs(again, stock)
    assert torch.equal(again.refiner.context.bias, model.refiner.context.bias)


def test_a_model_of_dota_runs_on_its_tiles():
    names = ["plane", "ship", "storage tank", "harbor", "large vehicle", "small vehicle", "roundabout", "bridge"]
    _, meta = load_model(save_stock("stock.pt", stock_model("yolov8n-obb.yaml", dict(enumerate(names))), imgsz=1024))
    assert (meta.imgsz, meta.tile, meta.overlap) == (1024, 1024, 200)


class LikeDill(pickle._Pickler):
    """Names built-in types through a function, as dill does."""

    dispatch = pickle._Pickler.dispatch.copy()

    def save_builtin_type(self, kind):
        if kind.__module__ != "builtins":
            return self.save_type(kind)
        self.write(pickle.GLOBAL + b"dill._dill\n_load_type\n")
        self.save((kind.__name__,))
        return self.write(pickle.REDUCE)

    dispatch[type] = save_builtin_type


def test_what_else_a_checkpoint_holds_does_not_matter():
    stock = stock_model("yolov8n-obb.yaml")
    extras = {
        "best_fitness": np.float64(0.5),
        "train_metrics": {"fitness": np.float32(0.5), "curve": np.arange(3), "range": range(3), "cut": slice(2)},
        "counts": collections.defaultdict(list, a=[1]),
        "arguments": SimpleNamespace(epochs=np.int64(3)),
    }
    content = {"model": copy.deepcopy(stock).half(), "train_args": {"imgsz": 96}} | extras
    torch.save(content, "plain.pt")
    torch.save(content, "dill.pt", pickle_module=SimpleNamespace(Pickler=LikeDill, __name__="like_dill"))
    assert b"dill._dill" in Path("dill.pt").read_bytes()
    for name in ("plain.pt", "dill.pt"):
        assert_same_outputs(load_model(Path(name))[0], stock)


def test_a_model_of_upright_boxes_must_be_fine_tuned():
    save_stock("stock.pt", stock_model("yolo11n.yaml"))
    with pytest.raises(UserError, match="Fine-tune it first"):
        Detector("stock.pt")


@pytest.fixture
def site(monkeypatch):
    Path("site").mkdir()
    monkeypatch.setenv("RSTYOLO_CACHE", str(Path("cache").absolute()))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory="site")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("RSTYOLO_STOCK_URL", f"http://127.0.0.1:{server.server_port}")
        yield Path("site")
        server.shutdown()


def test_an_official_name_is_downloaded_once(site):
    served = save_stock(site / "yolo26n-obb.pt", stock_model("yolo26n-obb.yaml"))
    first = find_model("yolo26n-obb.pt")
    assert first.read_bytes() == served.read_bytes()
    served.unlink()
    assert find_model("yolo26n-obb") == first
    assert find_model(str(write("yolo26n-obb.pt", "mine"))) == Path("yolo26n-obb.pt")


def test_a_failed_download_leaves_nothing_behind(site):
    write(site / "yolo11n-obb.pt", "<html>Sign in to this network</html>")
    for name in ("yolo11n-obb.pt", "yolo26s.pt"):
        with pytest.raises(UserError, match=f"could not download {name}"):
            find_model(name)
    assert not list(Path("cache/stock").iterdir())


class MakesAFolder:
    def __reduce__(self):
        return os.makedirs, ("ran",)


class CopiesAFolder:
    def __reduce__(self):
        return shutil.copytree, (".", "ran")


def test_opening_a_model_runs_no_code_from_it():
    torch.save({"model": MakesAFolder()}, "odd.pt")
    write("odd.yaml", "body: yolo26n-obb.yaml\nactivation: __import__('os').makedirs('ran')")
    for opening in (lambda: Detector("odd.pt"), lambda: read_architecture("odd.yaml")):
        with pytest.raises(UserError, match="odd"):
            opening()
    stock = stock_model("yolov8n-obb.yaml")
    stock.yaml["activation"] = "__import__('os').makedirs('ran')"
    load_model(save_stock("sound.pt", stock, extra=CopiesAFolder()))
    assert not Path("ran").exists()
