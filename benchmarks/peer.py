"""Train stock YOLO26n-obb on one core and save its predictions for the validation images.

Run as a process of its own, by ``accuracy.py``: it imports stock Ultralytics and nothing of rstyolo.
"""

import argparse
import json
import os
import shutil
import time
from pathlib import Path
from typing import Any


def offline_environment(folder: Path) -> dict[str, str]:
    """Variables that keep stock Ultralytics off the network and out of the user's settings."""
    import matplotlib

    settings = folder / "Ultralytics"
    settings.mkdir(parents=True, exist_ok=True)
    for name in ("Arial.ttf", "Arial.Unicode.ttf"):  # it downloads a font unless these exist
        shutil.copyfile(Path(matplotlib.get_data_path()) / "fonts/ttf/DejaVuSans.ttf", settings / name)
    return {"YOLO_CONFIG_DIR": str(folder), "YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "0", "ORT_DISABLE_TELEMETRY": "1"}


def train_and_predict(data: Path, out: Path, settings: dict[str, Any]) -> None:
    """Write ``out/predict/labels`` and ``out/seconds.json``, the processor time at the end of each epoch."""
    os.environ.pop("ULTRALYTICS_API_KEY", None)
    os.environ.update(offline_environment(out / "config"))
    from ultralytics import YOLO

    copy = shutil.copytree(data, out / "data", dirs_exist_ok=True)  # its scan writes into the data's folder
    seconds: list[float] = []
    model = YOLO(settings.pop("model", "yolo26n-obb.yaml"))
    model.add_callback("on_fit_epoch_end", lambda _: seconds.append(time.process_time()))
    if stop_after := settings.pop("stop_after", None):  # cuts the schedule short, without changing it
        model.add_callback("on_fit_epoch_end", lambda trainer: setattr(trainer, "stop", len(seconds) >= stop_after))
    common = {"project": str(out), "exist_ok": True, "device": "cpu", "imgsz": settings.pop("imgsz")}
    model.train(data=str(copy / "data.yaml"), name="train", plots=False, amp=False, **common, **settings)
    best = YOLO(out / "train/weights/best.pt")
    saving = {"save_txt": True, "save_conf": True, "verbose": False}
    best.predict(str(copy / "images/val"), name="predict", conf=0.01, **saving, **common)
    shutil.rmtree(copy)
    (out / "seconds.json").write_text(json.dumps(seconds[: settings["epochs"]]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("settings", type=json.loads)
    arguments = parser.parse_args()
    train_and_predict(arguments.data.resolve(), arguments.out.resolve(), arguments.settings)
