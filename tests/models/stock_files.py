"""Checkpoints and exports as stock Ultralytics writes them."""

import copy
from pathlib import Path

import torch

from rstyolo.utils.offline import import_ultralytics

NAMES = {0: "ship", 1: "small vehicle"}
SHRUNK = {"scales": {"n": [0.33, 0.125, 1024]}, "scale": "n"}


def stock_model(description, names=NAMES, channels=3, **changes):
    """A stock network, at half of size n's width, whose outputs depend on the image as a trained one's do."""
    import_ultralytics()
    from ultralytics.nn.tasks import DetectionModel, OBBModel, yaml_model_load

    torch.manual_seed(0)
    kind = OBBModel if "obb" in description else DetectionModel
    model = kind(yaml_model_load(description) | SHRUNK | changes, ch=channels, nc=len(names), verbose=False)
    model.names = names
    torch.optim.swa_utils.update_bn([torch.rand(8, channels, 96, 96)], model)
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.running_var += 0.1 * layer.running_var.mean()  # or rounding would grow from layer to layer
    return model.half().float().eval()


def save_stock(path, model, imgsz=96, **more):
    arguments = {"project": Path("runs"), "imgsz": imgsz, "task": "obb"}
    torch.save({"model": None, "ema": copy.deepcopy(model).half(), "train_args": arguments, **more}, path)
    return Path(path)
