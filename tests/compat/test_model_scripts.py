"""What Ultralytics' docs do with a model object, with only the import changed."""

from pathlib import Path

import cv2
import pytest
import torch

from rstyolo import RSTYOLO, YOLO, checks
from tests.models.stock_files import save_stock, stock_model


def test_yolo_is_our_model_class():
    assert isinstance(YOLO("best.pt"), RSTYOLO)


@pytest.mark.parametrize("keys", [{"task": "obb"}, {"task": None}, {"verbose": False}], ids=str)
def test_a_model_opens_from_a_path_with_the_usual_keys(keys):
    assert len(YOLO(Path("best.pt"), **keys)("a.png")[0]) > 0


def test_verbose_prints_a_summary(capsys):
    YOLO("best.pt", verbose=True)
    assert "parameters" in capsys.readouterr().out


def test_checks_prints_the_setup(capsys):
    checks()
    assert torch.__version__.partition("+")[0] in capsys.readouterr().out


def test_a_stock_yaml_builds_a_network():
    assert 2e6 < YOLO("yolo26n-obb.yaml").info()[1] < 3e6


def test_names_task_and_stride_describe_the_model(model):
    assert model.names == model.model.names and model.names[0] == "bar"
    assert model.task == "obb" and model.stride.tolist() == [8, 16]


def test_the_model_knows_its_file(model):
    assert model.ckpt_path == model.model_name == model.overrides["model"] == "best.pt"


def test_info_counts_the_parameters(model):
    layers, parameters, _, gflops = model.info()
    assert parameters == sum(tensor.numel() for tensor in model.parameters()) and layers > 10 and gflops > 0


def test_detailed_info_lists_the_tensors(model, capsys):
    model.info(detailed=True)
    assert "model.0.conv.weight" in capsys.readouterr().out


@pytest.mark.parametrize("device", ["cpu", torch.device("cpu")], ids=repr)
def test_to_moves_the_model(model, device):
    assert model.to(device) is model and model.device == torch.device("cpu")
    assert len(model("a.png")[0]) > 0


def test_fuse_folds_the_normalisation_and_keeps_the_boxes(model):
    before = model("a.png")[0].obb.data
    assert model.fuse().model.is_fused()
    assert torch.equal(model("a.png")[0].obb.data, before)


def test_eval_returns_the_model(model):
    model.model.train()
    assert model.eval() is model and not model.model.training


def test_the_torch_module_runs_on_a_tensor(model):
    with torch.no_grad():
        output = model.model(torch.zeros(2, 3, 64, 64))
    assert isinstance(model.model, torch.nn.Module) and len(output[0]) == 2


def test_layers_can_be_listed_and_frozen(model):
    for name, parameter in model.named_parameters():
        parameter.requires_grad = not name.startswith("model.0.")
    assert not model.model.model[0].conv.weight.requires_grad and "backbone" in model.model.yaml


def test_a_saved_model_loads_again(model):
    model.save("copy.pt")
    assert torch.equal(YOLO("copy.pt")("a.png")[0].obb.data, model("a.png")[0].obb.data)


def test_a_yaml_takes_the_weights_of_a_checkpoint(model):
    loaded = YOLO("model.yaml").load("best.pt")
    assert torch.equal(loaded.model.model[0].conv.weight, model.model.model[0].conv.weight)


def test_reset_weights_forgets_what_was_learnt(model):
    assert model.reset_weights().val(data="data.yaml", plots=False).box.map50 < 0.05


def test_overrides_hold_for_later_calls(model):
    model.overrides["max_det"] = 1
    model.overrides["conf"] = 0.01
    assert len(model("a.png")[0]) == 1


def test_a_renamed_class_shows_in_results(model):
    index = int(model("a.png")[0].obb.cls[0])
    model.names[index] = "boat"
    assert model("a.png")[0].summary()[0]["name"] == "boat"


def test_benchmark_scores_the_back_ends(model):
    assert len(model.benchmark(data="data.yaml", imgsz=64, device="cpu", half=False)) >= 2


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"dynamic": True, "simplify": True},
        {"imgsz": [96, 128], "opset": 17},
        {"half": True, "device": "cpu"},
        {"nms": True},
        {"batch": 2},
        {"quantize": "w8a8", "data": "data.yaml"},
    ],
    ids=str,
)
def test_an_onnx_export_predicts_again(model, keys):
    path = model.export(format="onnx", **keys)
    assert path == "best.onnx" and len(YOLO(path, task="obb")(cv2.imread("a.png"))[0].obb) > 0


@pytest.mark.parametrize("format", ["torchscript", "openvino", "ncnn"])
def test_other_exports_predict_again(model, format):
    pytest.importorskip({"torchscript": "torch", "openvino": "openvino", "ncnn": "pnnx"}[format])
    assert len(YOLO(model.export(format=format))("a.png")[0]) == len(model("a.png")[0])


def test_export_callbacks_see_the_file(model):
    seen = []
    model.add_callback("on_export_start", lambda exporter: seen.append(exporter.args.format))
    model.add_callback("on_export_end", lambda exporter: seen.append(exporter.file.name))
    model.export(format="onnx")
    assert seen == ["onnx", "best.onnx"]


def test_callbacks_can_be_cleared_and_reset(model):
    seen = []
    for event in ("on_predict_start", "on_predict_end"):
        model.add_callback(event, lambda predictor, event=event: seen.append(event))
    model.clear_callback("on_predict_start")
    model("a.png")
    model.reset_callbacks()
    model("a.png")
    assert seen == ["on_predict_end"]


def test_a_stock_checkpoint_predicts(stock):
    assert YOLO("yolo26n-obb.pt")("a.png", imgsz=64)[0].obb.xywhr.shape[1] == 5


def test_a_stock_checkpoint_opens_by_its_stem(stock):
    assert YOLO("yolo26n-obb").names[0] == "plane"


def test_a_yaml_takes_the_weights_of_a_stock_detector():
    detector = stock_model("yolo11n.yaml", scales={"n": [0.5, 0.25, 1024]})
    loaded = YOLO("yolo11n-obb.yaml").load(save_stock("detector.pt", detector))
    assert torch.equal(loaded.model.model[0].conv.weight, detector.model[0].conv.weight)


def test_a_stock_checkpoint_validates(stock, dota):
    assert YOLO("yolo26n-obb.pt").val(data="dota8.yaml", imgsz=64, plots=False).box.map < 0.05


def test_a_stock_checkpoint_exports(stock):
    assert YOLO("yolo26n-obb.pt").export(format="onnx", imgsz=64) == "yolo26n-obb.onnx"


def test_a_stock_checkpoint_describes_itself(stock):
    model = YOLO("yolo26n-obb.pt")
    assert len(model.names) == 4 and model.info()[1] > 5e5
