"""Any timm network as the backbone."""

import logging
import math
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from rstyolo.utils import console
from rstyolo.utils.errors import UserError

STRIDES = (8, 16, 32)


def _timm() -> Any:
    try:
        import timm
    except ImportError:
        raise UserError("this model has a timm backbone: install timm, or rstyolo's `backbones` extra") from None
    return timm


def _is_news(record: logging.LogRecord) -> bool:
    """timm warns of the classifier's weights, which a backbone never uses."""
    return not record.getMessage().startswith("Unexpected keys")


def _features(name: str, **keys: Any) -> Any:
    """Return timm's ``features_only`` network, or say why there is none."""
    logger = logging.getLogger("timm.models._builder")
    logger.addFilter(_is_news)
    try:
        network = _timm().create_model(name, features_only=True, **keys)
    except UserError:
        raise
    except Exception as error:  # timm and its hub client share no base class
        advice = "Give a folder with its files, or pretrained=False" if keys.get("pretrained") else "See timm's list"
        raise UserError(f"cannot load the backbone {name}: {str(error)[:300]}. {advice}") from None
    finally:
        logger.removeFilter(_is_news)
    if network.pretrained_cfg.get("fixed_input_size"):
        raise UserError(f"the backbone {name} takes only one input size; choose a convolutional one")
    return network


class TimmBackbone(nn.Module):
    """Takes (B, 3, H, W) RGB from 0 to 1, and returns a feature map for each of STRIDES. It starts at random."""

    mean: Tensor
    std: Tensor

    def __init__(self, name: str) -> None:
        super().__init__()
        if not _timm().is_model(name):  # also keeps a checkpoint from naming a hub address or a folder
            raise UserError(f"backbone={name} is not a timm model; an example is resnet18.a1_in1k")
        self.network = _features(name)
        self.register_buffer("mean", torch.tensor(self.network.pretrained_cfg["mean"]))
        self.register_buffer("std", torch.tensor(self.network.pretrained_cfg["std"]))
        info = self.network.feature_info
        self.picks = [_nearest(info.reduction(), stride) for stride in STRIDES]
        self.channels = [info.channels()[pick] for pick in self.picks]
        self.channels_last = getattr(self.network, "output_fmt", "NCHW") == "NHWC"
        with torch.no_grad():
            features = self.eval()._picked(torch.zeros(1, 3, 128, 128))
        # Some networks leave out padding, or have no map at a stride.
        self.resized = [x.size(2) * stride != 128 for x, stride in zip(features, STRIDES, strict=True)]

    def _picked(self, images: Tensor) -> list[Tensor]:
        features = self.network((images - self.mean[:, None, None]) / self.std[:, None, None])
        picked = [features[pick] for pick in self.picks]
        return [x.permute(0, 3, 1, 2) for x in picked] if self.channels_last else picked

    def forward(self, images: Tensor) -> list[Tensor]:
        height, width = images.shape[2:]
        return [
            nn.functional.interpolate(x, (height // stride, width // stride), mode="bilinear") if resized else x
            for x, stride, resized in zip(self._picked(images), STRIDES, self.resized, strict=True)
        ]


def _nearest(reductions: list[int], stride: int) -> int:
    """Return the index of the deepest of the maps that are nearest to a stride."""
    return min(range(len(reductions)), key=lambda index: (abs(math.log2(reductions[index] / stride)), -index))


def fetch_backbone(source: str, pretrained: bool) -> tuple[str, dict[str, Tensor]]:
    """Return timm's own name for a backbone and, if asked, its weights under their names in our models.

    ``source`` is such a name, ``hf-hub:owner/name``, or a folder with timm's ``config.json`` and weights.
    """
    folder = Path(source).expanduser()
    if (folder / "config.json").is_file():
        source = f"local-dir:{folder}"
    elif not source.startswith("hf-hub:") and not _timm().is_model(source):
        raise UserError(f"backbone={source} is neither a timm model, such as resnet18.a1_in1k, nor a folder with one")
    elif pretrained:
        console.note(f"Loading the weights of {source} through timm; they are downloaded once")
    network = _features(source, pretrained=pretrained)
    settings = network.pretrained_cfg
    if not pretrained:
        return settings["architecture"], {}
    tensors = {f"model.0.network.{name}": x for name, x in network.state_dict().items()}
    normalisation = {f"model.0.{name}": torch.tensor(settings[name]) for name in ("mean", "std")}
    return settings["architecture"], tensors | normalisation
