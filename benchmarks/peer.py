"""Train stock YOLO26n-obb on one core and save its predictions for the validation images.

Run as a process of its own, by ``accuracy.py``: it imports stock Ultralytics, and of rstyolo only a timm backbone.
"""

import argparse
import json
import os
import shutil
import time
from pathlib import Path
from typing import Any

_NECK = "rst-mobilenetv4.yaml"


def offline_environment(folder: Path) -> dict[str, str]:
    """Variables that keep stock Ultralytics off the network and out of the user's settings."""
    import matplotlib

    settings = folder / "Ultralytics"
    settings.mkdir(parents=True, exist_ok=True)
    for name in ("Arial.ttf", "Arial.Unicode.ttf"):  # it downloads a font unless these exist
        shutil.copyfile(Path(matplotlib.get_data_path()) / "fonts/ttf/DejaVuSans.ttf", settings / name)
    return {"YOLO_CONFIG_DIR": str(folder), "YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "0", "ORT_DISABLE_TELEMETRY": "1"}


def _trainer_on(backbone: str) -> type:
    """Return the stock trainer, for the stock head on the timm backbone and the neck that ``backbone=`` gives us."""
    from torch import nn
    from ultralytics.models.yolo.obb import OBBTrainer
    from ultralytics.nn.modules import Index
    from ultralytics.nn.tasks import OBBModel

    from rstyolo.models.architecture import read_architecture
    from rstyolo.models.backbone import TimmBackbone, fetch_backbone

    class BackboneTrainer(OBBTrainer):
        def get_model(self, *_: Any, **__: Any) -> OBBModel:
            name, tensors = fetch_backbone(backbone, pretrained=True)
            body = TimmBackbone(name)
            # Ultralytics builds only the layers that it knows, so convolutions of the same shapes stand in at first.
            stand_ins = [
                [-1, 1, "Conv", [width, 1, step]] for width, step in zip(body.channels, (8, 2, 2), strict=True)
            ]
            layers = {"backbone": [[-1, 1, "nn.Identity", []], *stand_ins], "head": read_architecture(_NECK)["head"]}
            model = OBBModel(layers | {"end2end": True, "reg_max": 1, "nc": self.data["nc"]}, verbose=False)
            replacements: list[nn.Module] = [body, Index(0), Index(1), Index(2)]
            for index, layer in enumerate(replacements):
                layer.i, layer.f, layer.type = index, 0 if index else -1, type(layer).__name__
                model.model[index] = layer
            model.save.append(0)
            assert not model.load_state_dict(tensors, strict=False).unexpected_keys
            return model

    return BackboneTrainer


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
    if backbone := settings.pop("backbone", None):
        settings["trainer"] = _trainer_on(backbone)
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
