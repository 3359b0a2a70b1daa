"""The model that training starts from."""

import re
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import NamedTuple

from torch import Tensor

from rstyolo.data.labels.classes import ClassIndex
from rstyolo.loading import find_model, is_export, is_yaml
from rstyolo.models.architecture import Architecture, read_architecture
from rstyolo.models.backbone import fetch_backbone
from rstyolo.models.checkpoint import Checkpoint, read_checkpoint
from rstyolo.models.model import RSTModel, new_model
from rstyolo.options.method import Method
from rstyolo.options.train import BASE_WEIGHTS, TrainOptions
from rstyolo.utils import console
from rstyolo.utils.errors import UserError

_OTHER_MEANING = re.compile(r"model\.\d+\.cv[24]\.\d+\.2\.(weight|bias)")  # a stock head's last box and angle layers
_NECK = "rst-mobilenetv4.yaml"  # for backbone= without model=
_STOCK_BODY = "rst26n.yaml"  # for pretrained=<file> without model=
_TAKEN_OVER_WIDTH = 32  # least hidden channels of the box and angle branches


class Weights(NamedTuple):
    """What a new model is built from."""

    architecture: Architecture
    tensors: dict[str, Tensor]
    names: tuple[str, ...] = ()  # the classes that the tensors know
    source: Checkpoint | None = None  # the detector of rotated boxes that they come from

    @property
    def teacher(self) -> Checkpoint | None:
        """The source, if it has a stock head, whose boxes our head must first learn."""
        return self.source if self.source and "stock_head" in self.source.architecture else None


def _from_checkpoint(name: str) -> tuple[Weights, dict[str, object]]:
    checkpoint = read_checkpoint(find_model(name))
    architecture, names = dict(checkpoint.architecture), checkpoint.meta.names
    has_stock_obb_head = architecture.pop("stock_head", None) is not None
    if checkpoint.method and not has_stock_obb_head:
        inherited = asdict(checkpoint.method) | {"imgsz": checkpoint.meta.imgsz}
        del inherited["supervision"]  # it depends on the labels, not on the weights
        # Without this, the class branch's width would follow the new number of classes, and its weights be lost.
        last_class_layer = next(x for k, x in checkpoint.tensors.items() if k.endswith(".cv3.0.2.weight"))
        architecture["class_width"] = last_class_layer.size(1)
        source = replace(checkpoint, architecture=architecture)
        return Weights(architecture, checkpoint.tensors, names, source), inherited
    tensors = {key: x for key, x in checkpoint.tensors.items() if not _OTHER_MEANING.fullmatch(key)}
    architecture["angle_width"] = _TAKEN_OVER_WIDTH
    architecture["box_width"] = max(architecture["box_width"], _TAKEN_OVER_WIDTH)
    if not has_stock_obb_head:
        return Weights(architecture, tensors, names), {}
    return Weights(architecture, tensors, names, checkpoint), {"imgsz": checkpoint.meta.imgsz}


def _from_yaml(name: str, options: TrainOptions) -> Weights:
    architecture = read_architecture(name)
    if options.backbone:
        if not isinstance(architecture["backbone"], str):
            raise UserError(f"{name} has a backbone of its own: leave out model=, or name one such as {_NECK}")
        architecture["backbone"] = options.backbone
    tensors: dict[str, Tensor] = {}
    if isinstance(architecture["backbone"], str):
        architecture["backbone"], tensors = fetch_backbone(architecture["backbone"], options.pretrained is True)
    if not isinstance(options.pretrained, str):
        return Weights(architecture, tensors)
    weights, _ = _from_checkpoint(options.pretrained)
    return Weights(architecture, weights.tensors, weights.names)


def _default_start(options: TrainOptions) -> tuple[Weights, dict[str, object]]:
    if options.backbone or isinstance(options.pretrained, str):
        name = _NECK if options.backbone else _STOCK_BODY
        return _from_yaml(name, options), {"model": name}
    base, _ = _from_checkpoint(BASE_WEIGHTS)
    return Weights(base.architecture, base.tensors if options.pretrained else {}), {}  # its classes are no user's


def starting_point(options: TrainOptions) -> tuple[Weights, dict[str, object]]:
    """Return the architecture and weights that the keys name, and the keys that a checkpoint was trained with."""
    if options.model == BASE_WEIGHTS:
        return _default_start(options)
    if is_yaml(options.model):
        return _from_yaml(options.model, options), {}
    if options.backbone:
        raise UserError(f"{options.model} has a backbone already: leave out model= or backbone=")
    if is_export(Path(options.model)):
        raise UserError(f"{options.model} is an export, which cannot be trained; give the .pt that it came from")
    if isinstance(options.pretrained, str):
        raise UserError("model= already has weights; pretrained=<file> goes with a model YAML")
    weights, inherited = _from_checkpoint(options.model)
    return weights if options.pretrained else Weights(weights.architecture, {}), inherited


def known_classes(names: tuple[str, ...], source: tuple[str, ...]) -> dict[int, int]:
    """Return, for each class of ``names`` that a model with the classes ``source`` knows, its index there.

    As in validation, classes match by name. With no name shared, equally long lists match by their order.
    """
    index = ClassIndex(source, "the model")
    known = {place: found for place, name in enumerate(names) if (found := index.find(name)) >= 0}
    if not known and len(names) == len(source):
        return {place: place for place in range(len(names))}
    return known


def _adopt(model: RSTModel, tensors: dict[str, Tensor], known: dict[int, int]) -> int:
    tensors, own = dict(tensors), model.state_dict()
    for key in tensors.keys() & model.class_layer_keys():
        rows = tensors.pop(key)[list(known.values())]
        if known and own[key].shape[1:] == rows.shape[1:]:
            tensors[key] = own[key].clone()
            tensors[key][list(known)] = rows.to(own[key].dtype)
    return model.adopt(tensors)


def _method(options: TrainOptions) -> Method:
    return Method(**{field.name: getattr(options, field.name) for field in fields(Method)})


def build_model(weights: Weights, names: tuple[str, ...], options: TrainOptions) -> RSTModel:
    """Return a new model for these classes that has taken over every weight that fits."""
    model = RSTModel(weights.architecture, len(names), _method(options))
    if weights.tensors:
        count = _adopt(model, weights.tensors, known_classes(names, weights.names))
        console.note(f"Carried over {count} of the model's {len(model.state_dict())} tensors")
    return model


def model_to_beat(weights: Weights, names: tuple[str, ...], options: TrainOptions) -> RSTModel | None:
    """Return the detector that training starts from, as it is but with these classes, to be the first ``best.pt``.

    There is none if the start knows no class of the data, or if the keys ask for another kind of model.
    """
    source, known = weights.source, known_classes(names, weights.names)
    if source is None or not known:
        return None
    method = source.method or Method()
    if method != _method(options):
        return None
    model = new_model(source.architecture, len(names), method)
    _adopt(model, source.tensors, known)
    return model.eval()
