"""Times training and prediction beside ``yolo``, each in a process of its own and with the same settings."""

import csv
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.gpu_check.checks import TORCH, Check, Skip
from benchmarks.gpu_check.workspace import Workspace
from benchmarks.machine import ROOT

_PROGRAMS = {
    "rstyolo": ["-m", "rstyolo"],
    "yolo": ["-c", "from ultralytics.cfg import entrypoint; entrypoint()", "obb"],
}
_MODELS = {"rstyolo": "rst-lite.yaml", "yolo": "yolo26n-obb.yaml"}
_LONGEST_COMMAND = 120  # seconds on a GPU
_EPOCHS = 3
_GPU_IMAGES = 320  # enough that an epoch is more than its validation and its checkpoint
_TRACKERS = ("sync", "clearml", "comet", "dvc", "mlflow", "raytune")  # `yolo` reports to any that is installed


def _imgsz(space: Workspace) -> int:
    return 96 if space.device == "cpu" else 640


def _time_command(space: Workspace, program: str, mode: str, **keys: object) -> float:
    """Return the seconds of a whole command, run offline."""
    from benchmarks.peer import offline_environment

    environment = os.environ | offline_environment(space.folder / "config")
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    environment.pop("ULTRALYTICS_API_KEY", None)
    (space.folder / "config/Ultralytics/settings.json").write_text(json.dumps(dict.fromkeys(_TRACKERS, False)))
    keys |= {"project": space.folder / program, "name": mode, "imgsz": _imgsz(space)}
    keys["device"] = space.device.removeprefix("cuda:")
    command = [sys.executable, *_PROGRAMS[program], mode, *(f"{key}={value}" for key, value in keys.items())]
    limit = None if space.device == "cpu" else _LONGEST_COMMAND
    started = time.perf_counter()
    done = subprocess.run(command, cwd=space.folder, env=environment, capture_output=True, timeout=limit)
    assert done.returncode == 0, f"{program} {mode}: {(done.stdout + done.stderr)[-2000:].decode(errors='replace')}"
    return time.perf_counter() - started


def _data_yaml(space: Workspace) -> Path:
    from rstyolo.data.synthetic.shapes import NAMES
    from rstyolo.utils.yaml_io import write_yaml

    data = space.data if space.device == "cpu" else space.generate("timed-data", train=_GPU_IMAGES)
    path = space.folder / "timed.yaml"
    write_yaml(path, {"path": str(data), "train": "images/train", "val": "images/val", "names": list(NAMES)})
    return path


def _comparison(seconds: dict[str, float]) -> str:
    ours, theirs = seconds["rstyolo"], seconds["yolo"]
    return f"rstyolo {ours:.2f} s, yolo {theirs:.2f} s; yolo takes {theirs / ours:.2f} times as long"


def time_training(space: Workspace) -> str:
    """Both use float32 where the GPU has no bfloat16, since ``yolo`` would download a model to check float16."""
    import torch

    bfloat16 = space.cuda and torch.cuda.get_device_capability(space.device)[0] >= 8
    amp = {"rstyolo": "bfloat16", "yolo": "bf16"} if bfloat16 else dict.fromkeys(_PROGRAMS, False)
    keys = {"data": _data_yaml(space), "epochs": _EPOCHS, "batch": 8, "plots": False}
    seconds = {}
    for program in _PROGRAMS:
        _time_command(space, program, "train", model=_MODELS[program], amp=amp[program], **keys)
        rows = list(csv.DictReader((space.folder / program / "train/results.csv").read_text().splitlines()))
        seconds[program] = (float(rows[_EPOCHS - 1]["time"]) - float(rows[0]["time"])) / (_EPOCHS - 1)
    precision = "bfloat16" if bfloat16 else "float32"
    return f"an epoch after the first, at {_imgsz(space)} px in {precision}: {_comparison(seconds)}"


def time_prediction(space: Workspace) -> str:
    """Both models have trained for seconds, so they find almost nothing."""
    weights = {program: space.folder / program / "train/weights/best.pt" for program in _PROGRAMS}
    if not all(path.exists() for path in weights.values()):
        raise Skip("it needs the models of the timed training")
    source = space.folder / "timed-images"
    source.mkdir()
    for index, image in enumerate(space.images * 10):
        shutil.copyfile(image, source / f"{index}.jpg")
    seconds = {name: _time_command(space, name, "predict", model=path, source=source) for name, path in weights.items()}
    return f"the whole command on {10 * len(space.images)} images at {_imgsz(space)} px: {_comparison(seconds)}"


TIMINGS = [
    Check("time training", time_training, needs=(*TORCH, "typer", "polars")),
    Check("time prediction", time_prediction, needs=(*TORCH, "typer", "polars")),
]
