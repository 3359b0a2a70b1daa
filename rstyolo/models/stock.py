"""Stock Ultralytics checkpoints, read without running code from them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from rstyolo.models.architecture import ACTIVATIONS, Architecture, checked
from rstyolo.structures.metadata import ModelMetadata
from rstyolo.structures.stock_metadata import stock_metadata
from rstyolo.utils.errors import UserError

_NORM_EPS = 1e-3  # Ultralytics' value for every batch normalisation
_GREY = torch.tensor([0.299, 0.587, 0.114])  # OpenCV's shares of red, green and blue
_DEFAULT_IMGSZ = 640


class StockCheckpoint(NamedTuple):
    """What a stock detect or OBB checkpoint holds. Only an OBB one has a ``stock_head`` in its architecture."""

    architecture: Architecture
    tensors: dict[str, Tensor]
    meta: ModelMetadata


def _named_modules(module: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    yield prefix, module
    for name, child in module._modules.items():
        if child is not None:
            yield from _named_modules(child, f"{prefix}{name}.")


def _keep_one_head(head: Any) -> None:
    """Keep YOLO26's one-to-many branches, as Ultralytics does for NMS, unless fusing has left only the others."""
    layers = head._modules
    layers.pop("dfl", None)
    for name in ("cv2", "cv3", "cv4"):
        one_to_one = layers.pop(f"one2one_{name}", None)
        layers[name] = layers.get(name) or one_to_one


def _tensors(modules: dict[str, Any]) -> dict[str, Tensor]:
    tensors: dict[str, Tensor] = {}
    for prefix, module in modules.items():
        own = module._parameters | module._buffers
        tensors |= {prefix + name: x.detach() for name, x in own.items() if x is not None}
    for prefix, module in modules.items():
        if "act" in module._modules and f"{prefix}conv.bias" in tensors:  # fused: give it a neutral normalisation
            bias = tensors.pop(f"{prefix}conv.bias").float()
            ones = torch.ones_like(bias)
            norm = {"weight": ones, "bias": bias, "running_mean": 0 * ones, "running_var": ones - _NORM_EPS}
            tensors |= {f"{prefix}bn.{name}": x for name, x in norm.items()}
    return tensors


def _activations(modules: dict[str, Any], path: Path) -> dict[str, str]:
    """Return every activation that may differ from what its YAML gives today: versions do not agree on SPPF's."""
    kinds = {
        prefix.removesuffix("."): type(module._modules["act"]).__name__
        for prefix, module in modules.items()
        if "act" in module._modules
    }
    if unknown := set(kinds.values()) - ACTIVATIONS.keys():
        raise UserError(f"{path} has the activation {min(unknown)}, which rstyolo cannot rebuild; export it to ONNX")
    pooling = tuple(prefix for prefix, module in modules.items() if type(module).__name__ == "SPPF")
    return {name: kind for name, kind in kinds.items() if kind != "SiLU" or name.startswith(pooling)}


def _head_description(head: Any, prefix: str, tensors: dict[str, Tensor]) -> dict[str, Any]:
    """Return the head's shape as its tensors show it. A YAML does not say all of it."""
    box_outputs, box_width = tensors[f"{prefix}cv2.0.2.weight"].shape[:2]
    description: dict[str, Any] = {
        "box_width": box_width,
        "class_width": tensors[f"{prefix}cv3.0.2.weight"].size(1),
        "dense_classes": f"{prefix}cv3.0.0.conv.weight" in tensors,
    }
    if type(head).__name__ in ("OBB", "OBB26"):
        description["stock_head"] = {"bins": box_outputs // 4, "sigmoid_angle": type(head).__name__ == "OBB"}
    return description


def read_stock(content: Any, path: Path) -> StockCheckpoint:
    """Make sense of what ``load_inert`` read from ``path``. Other content fails with Python's own errors."""
    model = content.get("ema") or content["model"]
    architecture = checked(model.yaml | {"activation": None}, path)  # the layers themselves say which they have
    index, head = list(model._modules["model"]._modules.items())[-1]
    _keep_one_head(head)
    modules = dict(_named_modules(model._modules["model"], "model."))
    tensors = _tensors(modules)
    channels = model.yaml.get("channels", 3)
    if channels == 1:
        tensors["model.0.conv.weight"] = tensors["model.0.conv.weight"] * _GREY[:, None, None]
    elif channels != 3:
        raise UserError(f"{path} takes images of {channels} bands; rstyolo runs models for one band or three")
    architecture |= _head_description(head, f"model.{index}.", tensors) | {"activations": _activations(modules, path)}
    imgsz = (content.get("train_args") or {}).get("imgsz") or _DEFAULT_IMGSZ
    return StockCheckpoint(architecture, tensors, stock_metadata(model.names, imgsz))
