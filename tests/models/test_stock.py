import functools
import http.server
import os
import threading
from pathlib import Path

import pytest
import torch

from rstyolo import Detector, UserError
from rstyolo.options.parse import parse_options
from rstyolo.options.train import TrainOptions
from rstyolo.training.start import build_model, starting_point
from tests.helpers import write


def stock_checkpoint(path, description):
    from ultralytics.nn.tasks import DetectionModel, OBBModel

    model = (OBBModel if "obb" in description else DetectionModel)(description, nc=2, verbose=False).half()
    torch.save({"model": None, "ema": model, "train_args": {"project": Path("runs")}}, path)
    return model


def started_from(name):
    options = parse_options(TrainOptions, {"model": name})
    return build_model(starting_point(options)[0], ("ship",), options)


@pytest.mark.parametrize("description", ["yolo26n-obb.yaml", "yolo11n.yaml"])
def test_every_fitting_weight_is_carried_over(description, capsys):
    stock = stock_checkpoint("stock.pt", description)
    ours = started_from("stock.pt").model[:-1].state_dict()
    assert all(torch.equal(x.float(), ours[name].float()) for name, x in stock.model[:-1].state_dict().items())
    assert "Carried over" in capsys.readouterr().out
    with pytest.raises(UserError, match="fine-tune it first"):
        Detector("stock.pt")


def test_an_official_name_is_downloaded_once(monkeypatch):
    Path("site").mkdir()
    stock_checkpoint("site/yolo26n-obb.pt", "yolo26n-obb.yaml")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory="site")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("RSTYOLO_STOCK_URL", f"http://127.0.0.1:{server.server_port}")
        first = started_from("yolo26n-obb.pt")
        with pytest.raises(UserError, match=r"could not download yolo26s\.pt"):
            started_from("yolo26s.pt")
        server.shutdown()
    assert torch.equal(first.model[0].conv.weight, started_from("yolo26n-obb.pt").model[0].conv.weight)


class MakesAFolder:
    def __reduce__(self):
        return os.makedirs, ("ran",)


def test_opening_a_model_runs_no_code_from_it():
    torch.save({"model": MakesAFolder()}, "odd.pt")
    write("odd.yaml", "body: yolo26n-obb.yaml\nactivation: __import__('os').makedirs('ran')")
    for opening in (lambda: started_from("odd.pt"), lambda: Detector("odd.pt"), lambda: started_from("odd.yaml")):
        with pytest.raises(UserError, match="odd"):
            opening()
    assert not Path("ran").exists()
