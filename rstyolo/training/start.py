"""The model that training starts from."""

import re
from dataclasses import asdict, fields
from pathlib import Path

from torch import Tensor

from rstyolo.loading import find_model
from rstyolo.models.architecture import read_architecture
from rstyolo.models.checkpoint import ForeignCheckpoint, load_model
from rstyolo.models.model import RSTModel
from rstyolo.models.stock import OFFICIAL_NAME, Weights, fetch_official, read_stock
from rstyolo.options.method import Method
from rstyolo.options.train import TrainOptions
from rstyolo.utils import console
from rstyolo.utils.errors import UserError

_CLASS_LAYER = re.compile(r"model\.\d+\.cv3\.\d+\.2\.(weight|bias)")
_RESNET_PARTS = {"conv1": 0, "bn1": 1, "layer1": 4, "layer2": 5, "layer3": 6, "layer4": 7}


def _read_weights(name: str) -> tuple[Weights, dict[str, object]]:
    if OFFICIAL_NAME.fullmatch(name) and not Path(name).is_file():
        return read_stock(fetch_official(name)), {}
    path = find_model(name)
    try:
        model, meta = load_model(path)
    except ForeignCheckpoint:
        return read_stock(path), {}
    inherited = asdict(model.method) | {"imgsz": meta.imgsz}
    del inherited["supervision"]  # it depends on the labels, not on the weights
    return Weights(model.architecture, model.state_dict(), meta.names), inherited


def starting_point(options: TrainOptions) -> tuple[Weights, dict[str, object]]:
    """Return the architecture and weights that the keys name, and the keys that one of our models was trained with."""
    if options.model.lower().endswith((".yaml", ".yml")):
        architecture = read_architecture(options.model)
        if isinstance(options.pretrained, str):
            return _read_weights(options.pretrained)[0]._replace(architecture=architecture), {}
        wanted = options.pretrained and "imagenet" in architecture
        return Weights(architecture, _imagenet(architecture["imagenet"]) if wanted else {}, ()), {}
    if options.model.lower().endswith(".onnx"):
        raise UserError(f"{options.model} is an export, which cannot be trained; give the .pt that it came from")
    if isinstance(options.pretrained, str):
        raise UserError("model= already has weights; pretrained=<file> goes with a model YAML")
    weights, inherited = _read_weights(options.model)
    return weights if options.pretrained else weights._replace(tensors={}), inherited


def _imagenet(name: str) -> dict[str, Tensor]:
    """Return timm's weights for a ResNet, named as in the first layer of our models."""
    try:
        import timm
    except ImportError:
        raise UserError(
            "ImageNet weights need timm: install rstyolo's `backbones` extra, or pretrained=False"
        ) from None
    console.note(f"Loading the ImageNet weights {name} through timm; they are downloaded once")
    try:
        network = timm.create_model(name, pretrained=True)
    except Exception as error:  # timm and its hub client share no base class
        raise UserError(f"could not get {name} ({error}); pretrained=False starts from random weights") from None
    # The input needs no ImageNet normalisation: the first batch normalisation takes out any shift and scale.
    parts = ((*key.split(".", 1), x) for key, x in network.state_dict().items())
    return {f"model.0.m.{_RESNET_PARTS[part]}.{rest}": x for part, rest, x in parts if part in _RESNET_PARTS}


def build_model(weights: Weights, names: tuple[str, ...], options: TrainOptions) -> RSTModel:
    """Return a new model for these classes that has taken over every weight that fits."""
    method = Method(**{field.name: getattr(options, field.name) for field in fields(Method)})
    model = RSTModel(weights.architecture, len(names), method)
    tensors, own = dict(weights.tensors), model.state_dict()
    known = [index for index, name in enumerate(names) if name in weights.names]
    for key in filter(_CLASS_LAYER.fullmatch, weights.tensors):  # classes carry over by name, in whatever order
        rows = tensors.pop(key)[[weights.names.index(names[index]) for index in known]]
        if known and key in own and own[key].shape[1:] == rows.shape[1:]:
            tensors[key] = own[key].clone()
            tensors[key][known] = rows.to(own[key].dtype)
    if tensors:
        console.note(f"Carried over {model.adopt(tensors)} of the model's {len(model.state_dict())} tensors")
    return model
