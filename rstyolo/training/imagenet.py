"""ImageNet weights for a ResNet backbone, restated so that it computes in our model what it did in timm's."""

import torch
from torch import Tensor

from rstyolo.utils import console
from rstyolo.utils.errors import UserError

_RESNET_PARTS = {"conv1": 0, "bn1": 1, "layer1": 4, "layer2": 5, "layer3": 6, "layer4": 7}
_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # of ImageNet's red, green and blue
_RESNET_EPS, _ULTRALYTICS_EPS = 1e-5, 1e-3  # Ultralytics sets its own in every batch normalisation


def imagenet_weights(name: str) -> dict[str, Tensor]:
    """Return timm's weights for a ResNet, named as in the first layer of our models."""
    try:
        import timm
    except ImportError:
        raise UserError(
            "ImageNet weights need timm: install rstyolo's `backbones` extra, or pretrained=False"
        ) from None
    console.note(f"Loading the ImageNet weights {name} through timm; they are downloaded once")
    try:
        weights = timm.create_model(name, pretrained=True).state_dict()
    except Exception as error:  # timm and its hub client share no base class
        raise UserError(f"could not get {name} ({error}); pretrained=False starts from random weights") from None
    _absorb_input_normalisation(weights)
    _absorb_epsilon(weights)
    renamed = {}
    for key, tensor in weights.items():
        part, _, rest = key.partition(".")
        if part in _RESNET_PARTS:
            renamed[f"model.0.m.{_RESNET_PARTS[part]}.{rest}"] = tensor
    return renamed


def _absorb_input_normalisation(weights: dict[str, Tensor]) -> None:
    """Let the first layers take RGB from 0 to 1. A frozen backbone keeps its statistics, and could never adapt."""
    mean = torch.tensor(_MEAN)[:, None, None]
    std = torch.tensor(_STD)[:, None, None]
    weights["conv1.weight"] /= std
    weights["bn1.running_mean"] += (weights["conv1.weight"] * mean).sum((1, 2, 3))


def _absorb_epsilon(weights: dict[str, Tensor]) -> None:
    for key, variance in weights.items():
        if key.endswith(".running_var"):
            gain = weights[key.removesuffix("running_var") + "weight"]
            gain *= ((variance + _ULTRALYTICS_EPS) / (variance + _RESNET_EPS)).sqrt()
