"""Model YAMLs: finding them, and making sure that they only describe layers."""

import re
from pathlib import Path
from typing import Any

import ultralytics
from torch import nn
from ultralytics.nn import modules

from rstyolo.utils.errors import UserError
from rstyolo.utils.files import CFG
from rstyolo.utils.yaml_io import read_yaml

Architecture = dict[str, Any]
"""An Ultralytics model description with ``scale`` settled, as plain data."""

_STOCK = Path(ultralytics.__file__).parent / "cfg/models"
_HEADS = ("Detect", "OBB", "OBB26")
_WIDTHS = ("box_width", "class_width", "angle_width")
_WIDEST_BRANCH = 1024
_KEPT = ("scale", "scales", "depth_multiple", "width_multiple", *_WIDTHS, "dense_classes", "activations", "stock_head")

ACTIVATIONS = {
    kind.__name__: kind for kind in (nn.Identity, nn.SiLU, nn.ReLU, nn.ReLU6, nn.Hardswish, nn.Mish, nn.GELU)
}
"""Those that ``activations`` may give to a layer. None has a setting that could be lost."""


def read_architecture(name: str) -> Architecture:
    """Read a model YAML: a file, one of ``cfg/models``, or a stock name such as ``yolo26s-obb.yaml``."""
    path, scale = Path(name).expanduser(), None
    if stock := re.fullmatch(r"(yolov?\d+)([nsmlx])(.*)", path.name):
        scale = stock[2]
    places = [path, CFG / "models" / name]
    places += [path.with_name(stock[1] + stock[3])] if stock else []
    places += [folder / (stock[1] + stock[3] if stock else name) for folder in _STOCK.iterdir()]
    found = next((place for place in places if place.is_file()), None)
    if found is None:
        bundled = ", ".join(sorted(file.name for file in (CFG / "models").glob("*.yaml")))
        raise UserError(f"model={name} is not a file, nor one of {bundled}")
    description = read_yaml(found)
    if str(description.get("body", name)) != name:
        description = read_architecture(str(description.pop("body"))) | description
    elif scale:
        description["scale"] = scale
    if "imagenet" in description:
        raise UserError(
            f"{found}: replace `imagenet:` and the backbone's layers by `backbone: {description['imagenet']}`"
        )
    return checked(description, found)


def checked(description: Any, source: object) -> Architecture:
    """Keep only what describes layers. Ultralytics would call any function named there, and evaluate ``activation``."""
    try:
        timm_name = description["backbone"] if isinstance(description["backbone"], str) else None
        backbone = [] if timm_name else [list(layer) for layer in description["backbone"]]
        head = [list(layer) for layer in description["head"]]
        for *_, name, arguments in backbone + head:
            kind = getattr(nn, name[3:], None) if name.startswith("nn.") else getattr(modules, name, None)
            if not (isinstance(kind, type) and issubclass(kind, nn.Module)):
                raise UserError(f"{source} names {name!r}, which is not a layer of torch.nn or Ultralytics")
            if name == "TorchVision" and arguments[2:3] != [None]:
                raise UserError(f"{source}: set TorchVision's weights to null, or give a timm name as `backbone:`")
        sources, _, last, _ = head[-1]
    except (KeyError, IndexError, TypeError, ValueError, AttributeError):
        raise UserError(f"{source} does not describe a model: it needs `body:`, or `backbone:` and `head:`") from None
    if last not in _HEADS:
        raise UserError(f"{source} ends in a {last} head; start from a detect or OBB model")
    if description.get("activation"):
        raise UserError(f"{source} sets `activation`, which is code; remove that line")
    for width in _WIDTHS:
        if description.get(width, 0) not in range(_WIDEST_BRANCH + 1):
            raise UserError(f"{source}: {width} must be a whole number of channels, up to {_WIDEST_BRANCH}")
    head[-1] = [sources, 1, "OBB26", ["nc", 1]]
    settings = {name: description[name] for name in _KEPT if description.get(name)}
    return settings | {"backbone": timm_name or backbone, "head": head}
