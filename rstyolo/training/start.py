"""The model that training starts from."""

from dataclasses import asdict, fields
from pathlib import Path

from rstyolo.loading import find_model
from rstyolo.models.architecture import read_architecture
from rstyolo.models.checkpoint import ForeignCheckpoint, load_model
from rstyolo.models.model import RSTModel
from rstyolo.models.stock import OFFICIAL_NAME, Weights, fetch_official, read_stock
from rstyolo.options.method import Method
from rstyolo.options.train import TrainOptions
from rstyolo.training.imagenet import imagenet_weights
from rstyolo.utils import console
from rstyolo.utils.errors import UserError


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
            weights, _ = _read_weights(options.pretrained)
            return weights._replace(architecture=architecture), {}
        wanted = options.pretrained and "imagenet" in architecture
        tensors = imagenet_weights(architecture["imagenet"]) if wanted else {}
        return Weights(architecture, tensors, ()), {}
    if options.model.lower().endswith(".onnx"):
        raise UserError(f"{options.model} is an export, which cannot be trained; give the .pt that it came from")
    if isinstance(options.pretrained, str):
        raise UserError("model= already has weights; pretrained=<file> goes with a model YAML")
    weights, inherited = _read_weights(options.model)
    if not options.pretrained:
        weights = weights._replace(tensors={})
    return weights, inherited


def build_model(weights: Weights, names: tuple[str, ...], options: TrainOptions) -> RSTModel:
    """Return a new model for these classes that has taken over every weight that fits."""
    method = Method(**{field.name: getattr(options, field.name) for field in fields(Method)})
    model = RSTModel(weights.architecture, len(names), method)
    tensors, own = dict(weights.tensors), model.state_dict()
    known = [index for index, name in enumerate(names) if name in weights.names]
    known_as = [weights.names.index(names[index]) for index in known]
    for key in tensors.keys() & model.class_layer_keys():  # classes carry over by name, in whatever order
        rows = tensors.pop(key)[known_as]
        if known and own[key].shape[1:] == rows.shape[1:]:
            tensors[key] = own[key].clone()
            tensors[key][known] = rows.to(own[key].dtype)
    if tensors:
        console.note(f"Carried over {model.adopt(tensors)} of the model's {len(model.state_dict())} tensors")
    return model
