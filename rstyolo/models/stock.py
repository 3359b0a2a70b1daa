"""Stock Ultralytics checkpoints: fetching official ones, and reading any without running code from it."""

import os
import re
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from rstyolo.models.architecture import Architecture, checked
from rstyolo.models.checkpoint import UNREADABLE
from rstyolo.utils import console
from rstyolo.utils.errors import UserError
from rstyolo.utils.files import atomic_write, cache_folder

OFFICIAL_NAME = re.compile(r"yolo(v8|11|26)[nsmlx](-obb)?\.pt")
_RELEASE = "https://github.com/ultralytics/assets/releases/download/v8.4.0"
_OTHER_MEANING = re.compile(r".*\.cv[24]\.\d+\.2\.(weight|bias)")  # the last box and angle layers


class Weights(NamedTuple):
    """Weights to start from."""

    architecture: Architecture
    tensors: dict[str, Tensor]
    names: tuple[str, ...]


class _Inert:
    """Stands in for every class and function that a checkpoint names. It only keeps the attributes that it is given."""

    def __init__(self, *arguments: object) -> None:
        pass


def fetch_official(name: str) -> Path:
    """Return an official checkpoint from the cache, downloading it once from GitHub or ``$RSTYOLO_STOCK_URL``."""
    path = cache_folder("stock") / name
    if not path.is_file():
        console.note(f"Downloading {name} from Ultralytics' releases")
        try:
            with atomic_write(path) as scratch:
                urllib.request.urlretrieve(f"{os.environ.get('RSTYOLO_STOCK_URL', _RELEASE)}/{name}", scratch)
        except OSError as error:
            raise UserError(f"could not download {name} ({error}); put the file here, or give its path") from None
    return path


def _tensors(module: Any, prefix: str = "") -> Iterator[tuple[str, Tensor]]:
    for name, x in (module._parameters | module._buffers).items():
        if x is not None:
            yield prefix + name, x.detach()
    for name, child in module._modules.items():
        if child is not None:
            yield from _tensors(child, f"{prefix}{name}.")


def read_stock(path: Path) -> Weights:
    """Read a stock detect or OBB checkpoint, less the layers whose outputs mean something else in our head."""
    try:
        named = torch.serialization.get_unsafe_globals_in_checkpoint(path)
        with torch.serialization.safe_globals([(type("Inert", (_Inert,), {}), name) for name in named]):
            content = torch.load(path, map_location="cpu", weights_only=True)
        model = content.get("ema") or content["model"]
        head = f"model.{len(model._modules['model']._modules) - 1}."
        tensors = {k: x for k, x in _tensors(model) if not (k.startswith(head) and _OTHER_MEANING.fullmatch(k))}
        return Weights(checked(model.yaml, path), tensors, tuple(map(str, model.names.values())))
    except (*UNREADABLE, AttributeError, TypeError):
        raise UserError(f"{path} is damaged, or is neither an rstyolo nor an Ultralytics checkpoint") from None
