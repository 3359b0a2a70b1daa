"""Model YAMLs: finding them, and making sure that they only describe layers."""

import re
from pathlib import Path
from typing import Any

import ultralytics
import yaml
from torch import nn
from ultralytics.nn import modules

from rstyolo.utils.errors import UserError
from rstyolo.utils.files import CFG

Architecture = dict[str, Any]
"""An Ultralytics model description with ``scale`` settled, as plain data."""

_STOCK = Path(ultralytics.__file__).parent / "cfg/models"
_HEADS = ("Detect", "OBB", "OBB26")
_WIDEST_BRANCH = 1024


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
    try:
        description = yaml.safe_load(found.read_bytes())
    except yaml.YAMLError as error:
        raise UserError(f"{found} is not valid YAML: {error}") from None
    if isinstance(description, dict) and str(description.get("body", name)) != name:
        description = read_architecture(str(description.pop("body"))) | description
    elif isinstance(description, dict) and scale:
        description["scale"] = scale
    return checked(description, found)


def checked(description: Any, source: object) -> Architecture:
    """Keep only what describes layers. Ultralytics would call any function named there, and evaluate ``activation``."""
    try:
        parts = {part: [list(layer) for layer in description[part]] for part in ("backbone", "head")}
        for *_, name, arguments in parts["backbone"] + parts["head"]:
            kind = getattr(nn, name[3:], None) if name.startswith("nn.") else getattr(modules, name, None)
            if not (isinstance(kind, type) and issubclass(kind, nn.Module)):
                raise UserError(f"{source} names {name!r}, which is not a layer of torch.nn or Ultralytics")
            if name == "TorchVision" and arguments[2:3] != [None]:
                raise UserError(f"{source}: set TorchVision's weights to null, and name timm's under `imagenet:`")
        sources, _, head, _ = parts["head"][-1]
    except (KeyError, IndexError, TypeError, ValueError, AttributeError):
        raise UserError(f"{source} does not describe a model: it needs `body:`, or `backbone:` and `head:`") from None
    if head not in _HEADS:
        raise UserError(f"{source} ends in a {head} head; start from a detect or OBB model")
    if description.get("activation"):
        raise UserError(f"{source} sets `activation`, which is code; remove that line")
    if description.get("angle_width", 0) not in range(_WIDEST_BRANCH + 1):
        raise UserError(f"{source}: angle_width must be a whole number of channels, up to {_WIDEST_BRANCH}")
    parts["head"][-1] = [sources, 1, "OBB26", ["nc", 1]]
    kept = ("scale", "scales", "depth_multiple", "width_multiple", "imagenet", "angle_width")
    return {name: description[name] for name in kept if description.get(name)} | parts
