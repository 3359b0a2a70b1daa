import csv
import json
from pathlib import Path
from typing import get_args, get_type_hints

import cv2
import numpy as np
import pytest
import torch

from rstyolo import RSTYOLO, Detector, UserError
from rstyolo.backends.onnxruntime import OnnxSession
from rstyolo.models.architecture import read_architecture
from rstyolo.models.model import RSTModel
from rstyolo.options.method import Method
from rstyolo.options.train import TrainOptions
from rstyolo.training.start import build_model, starting_point
from rstyolo.utils.files import CFG
from tests.helpers import ROOT, TINY, blank, run, write

HINTS = get_type_hints(Method)
METHODS = [{name: value} for name in ("angle_coder", "box_loss") for value in get_args(HINTS[name])[1:]]
METHODS += [{"anisotropy": 1, "piou_k": 5, "squares": False}, {"anisotropy": 4, "assigner": "probiou"}]


def test_a_run_leaves_the_folder_that_users_know(shapes):
    model = RSTYOLO(TINY["model"])
    metrics = model.train(data=shapes, imgsz=64, epochs=2, device="cpu")
    names = {path.name for path in model.save_dir.rglob("*")}
    assert names >= {"best.pt", "last.pt", "args.yaml", "results.csv", "results.png", "labels.jpg", "train_batch0.jpg"}
    assert names >= {"metrics.json", "BoxPR_curve.png", "confusion_matrix.png", "val_batch0_pred.jpg"}
    rows = list(csv.DictReader((model.save_dir / "results.csv").read_text().splitlines()))
    assert len(rows) == 2 and {"metrics/mAP50(B)", "metrics/mAP50-95(B)", "metrics/mae_theta"} <= rows[0].keys()
    for name in ("best.pt", "last.pt"):
        stored = repr(torch.load(model.save_dir / "weights" / name, weights_only=True))
        assert str(shapes) not in stored and str(ROOT) not in stored
    assert model.val(plots=False).instances == metrics.instances > 0  # it finds its data again


def test_training_on_keeps_a_models_heading_where_the_labels_have_one(model, shapes):
    for keys, kept in (({}, True), ({"heading": False}, False), ({"supervision": "hbb"}, False)):
        best = run("train", data=shapes, **TINY | {"model": model} | keys).best
        assert torch.load(best, weights_only=True)["card"]["heading"] is kept


def test_classes_carry_over_by_name(model):
    options = TrainOptions(model=model, heading=True)
    weights, _ = starting_point(options)
    scores = build_model(weights, ("arrow", "new", "bar"), options).head.class_branch[0][-1].weight
    before = next(x for key, x in weights.tensors.items() if key.endswith("cv3.0.2.weight"))
    assert torch.equal(scores[[0, 2]], before[[3, 0]]) and not torch.equal(scores[1], before[1])


def test_a_class_without_a_front_gets_no_heading(model, shapes):
    best = run("train", data=shapes, **TINY | {"model": model, "imgsz": 128, "lr0": 0}).best
    graph, image = run("export", model=best, nms=True), shapes / "images/val/val1.png"
    for found in (Detector(best)(image), Detector(graph)(image)):
        assert 0 < (found.cls == 3).sum() < len(found) and (np.isnan(found.heading) == (found.cls != 3)).all()
    outputs = OnnxSession(graph, "cpu")(cv2.imread(image)[None])
    rows, headings = outputs["output0"], outputs["heading"]
    assert (np.isnan(headings) == (rows[..., 5] != 3)).all()


@pytest.mark.parametrize("method", METHODS, ids=str)
def test_every_method_trains_is_stored_exports_and_predicts(shapes, method):
    best = run("train", data=shapes, **TINY | method).best
    assert torch.load(best, weights_only=True)["method"].items() >= method.items()
    assert len(Detector(run("export", model=best), conf=0, max_det=2)(blank(64, 64))) == 2


@pytest.mark.parametrize("path", sorted((CFG / "models").glob("*.yaml")), ids=lambda path: path.stem)
def test_every_model_yaml_builds(path):
    with torch.no_grad():
        output, _ = RSTModel(read_architecture(path.name), 3, Method()).eval()(torch.zeros(1, 3, 64, 64)).pack()
    assert output.shape == (1, 8, 84) and output.isfinite().all()


def test_dota_is_tiled_and_validated_on_whole_scenes(real_data, capsys):
    for split in ("train", "val"):  # only the plumbing is tested, so both may be the same scenes
        Path("dota").mkdir(exist_ok=True)
        Path("dota", split).symlink_to(real_data / "dota/val")
    result = run("train", data="dota.yaml", path="dota", **TINY)
    flags = [
        line.split()[9:] for file in real_data.glob("dota/val/labelTxt/*") for line in file.read_text().splitlines()
    ]
    assert (result.metrics.images, result.metrics.instances, result.metrics.ap) == (4, flags.count(["0"]), "voc07")
    assert "tiles of 1024 px" in capsys.readouterr().out


def test_saved_predictions_score_as_the_model_does(model, shapes):
    direct = run("val", model=model, data=shapes, save_txt=True, save_conf=True)
    saved = run("val", predictions=direct.folder, data=shapes, plots=False)
    first, second = (json.loads((each.folder / "metrics.json").read_text()) for each in (direct, saved))
    for name in ("mAP50", "mAP50-95", "mae_theta", "matched"):
        assert second[name] == pytest.approx(first[name], abs=1e-5)
    assert (direct.folder / "worst_angles.jpg").is_file() and (direct.folder / "angle_error.png").is_file()
    only = run("val", model=model, data=shapes, classes=[1], plots=False).metrics
    assert only.map == pytest.approx(first["classes"]["needle"]["mAP50-95"])


def test_classes_are_matched_by_name(model, shapes):
    run("convert", data=shapes, to="dota", out="sorted")
    Path("sorted/data.yaml").unlink()  # the names now come from the labels, in another order
    scores = [run("val", model=model, data=data, plots=False).metrics.map for data in (shapes, "sorted")]
    assert scores[0] == pytest.approx(scores[1], abs=1e-3)
    write("other.yaml", f"path: {shapes}\nval: images/val\nnames: [a, b, c, d]")
    with pytest.raises(UserError, match="none of the data's"):
        run("val", model=model, data="other.yaml")
