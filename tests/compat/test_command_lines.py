"""Command lines from Ultralytics' docs, with `rstyolo` in place of `yolo`."""

import shlex
import sys
from pathlib import Path

import pytest
import yaml

from rstyolo import __version__
from rstyolo.cli import main
from tests.compat.test_train_scripts import QUICK
from tests.helpers import FIXTURES, write
from tests.options.test_ultralytics import OLD_RUN

SHORT = " ".join(f"{name}={value}" for name, value in QUICK.items() if name != "data")
BEST = "runs/obb/train/weights/best.pt"
SCORES = "runs/obb/val/metrics.json"


@pytest.fixture
def rstyolo(monkeypatch):
    def run(line):
        monkeypatch.setattr(sys, "argv", ["rstyolo", *shlex.split(line)])
        main()

    return run


@pytest.mark.parametrize(
    ("line", "written"),
    [
        (f"obb train data=dota8.yaml model=model.yaml {SHORT}", BEST),
        (f"obb train data=DOTAv1.yaml model=yolo26n-obb.pt lr0=0.01 {SHORT}", BEST),
        (f"obb train data=dota8.yaml model=model.yaml pretrained=yolo26n-obb.pt {SHORT}", BEST),
        (f"task=obb mode=train model=best.pt data=data.yaml batch=4 workers=0 cos_lr=True save=True {SHORT}", BEST),
        ("obb val model=best.pt data=data.yaml plots=False", SCORES),
        ("val obb model=best.pt data=data.yaml batch=1 device=cpu imgsz=128 workers=2 plots=False", SCORES),
        ("val obb model=yolo26n-obb.pt data=DOTAv1.yaml split=test imgsz=64 plots=False", "runs/obb/val/Task1.zip"),
        ("obb predict model=best.pt source=a.png", "runs/obb/predict/a.jpg"),
        ("obb predict model=yolo26n-obb.pt source=a.png imgsz=64", "runs/obb/predict/a.jpg"),
        ("predict model=best.pt source='{url}/a.png' imgsz=320", "runs/obb/predict/a.jpg"),
        ("predict model=best.pt source=images/val conf=0.25 save_txt save_conf", "runs/obb/predict/labels/val0.txt"),
        ("predict model=best.pt source=video.mp4 save_frames show_boxes=False project=p name=n", "p/n/video.mp4"),
        ("track model=best.pt source=video.mp4 tracker=botsort.yaml", "runs/obb/track/video.mp4"),
        ("track model=best.pt source=video.mp4 conf=0.3, iou=0.5 show", "runs/obb/track/video.mp4"),
        ("export model=best.pt format=onnx imgsz=224,128", "best.onnx"),
        ("export model=best.pt format=onnx dynamic=True simplify=True opset=17", "best.onnx"),
        ("export model=yolo26n-obb.pt format=onnx imgsz=64", "yolo26n-obb.onnx"),
        ("export model=best.pt format=torchscript", "best.torchscript"),
        ("export model=best.pt format=onnx int8=True data=data.yaml", "best.onnx"),
        ("copy-cfg", "default_copy.yaml"),
    ],
)
def test_a_command_writes_its_file(rstyolo, stock, dota, url, screen, line, written):
    rstyolo(line.format(url=url))
    assert Path(written).is_file()


@pytest.mark.parametrize(
    ("line", "printed"),
    [
        ("help", "predict"),
        ("version", __version__),
        ("checks", "Devices"),
        ("cfg", "epochs"),
        ("settings", "runs_dir"),
        ("benchmark model=best.pt data=data.yaml imgsz=64 half=False device=cpu", "onnxruntime"),
    ],
)
def test_a_command_prints_its_answer(rstyolo, capsys, line, printed):
    rstyolo(line)
    assert printed in capsys.readouterr().out


@pytest.mark.parametrize(
    ("line", "written"),
    [("predict source=a.png", "runs/obb/predict/a.jpg"), ("val data=data.yaml plots=False", SCORES)],
)
def test_an_export_takes_the_place_of_a_checkpoint(rstyolo, line, written):
    rstyolo(f"{line} model='{FIXTURES / 'v1.onnx'}'")
    assert Path(written).is_file()


def test_val_remembers_the_data_of_a_run(rstyolo):
    rstyolo(f"train model=best.pt data=data.yaml {SHORT}")
    rstyolo(f"val model={BEST} plots=False")
    assert Path(SCORES).is_file()


def test_an_old_run_is_repeated_from_its_args_and_resumed(rstyolo):
    write("args.yaml", yaml.safe_dump(OLD_RUN | {"model": "best.pt", "data": "data.yaml"}))
    rstyolo(f"cfg=args.yaml {SHORT}")
    rstyolo("train resume model=runs/obb/train/weights/last.pt epochs=2")
    assert len(Path("runs/obb/train/results.csv").read_text().splitlines()) == 3
