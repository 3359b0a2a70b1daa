"""Our ``.pt`` files: tensors and plain data only, written whole or not at all."""

import io
import pickle
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from rstyolo.models.architecture import checked
from rstyolo.models.model import RSTModel
from rstyolo.models.refiner import Refiner
from rstyolo.options.method import Method
from rstyolo.structures.metadata import ModelMetadata
from rstyolo.utils.errors import UserError
from rstyolo.utils.files import atomic_write

UNREADABLE = (pickle.UnpicklingError, RuntimeError, EOFError, ValueError, KeyError, IndexError, OSError)
"""What torch raises on a file that is damaged or is no checkpoint."""


class ForeignCheckpoint(UserError):
    """The file is not one of ours; it may be a stock Ultralytics checkpoint."""


def save_checkpoint(path: Path, model: RSTModel, meta: ModelMetadata, training: dict[str, Any] | None = None) -> None:
    """Store a model, its kernels in float16, and with ``training`` all that is needed to resume."""
    weights = {name: (x.half() if x.ndim > 1 else x).cpu().contiguous() for name, x in model.state_dict().items()}
    content: dict[str, Any] = {"architecture": model.architecture, "method": asdict(model.method), "weights": weights}
    content["refiner_layers"] = model.refiner and model.refiner.layers
    buffer = io.BytesIO()  # so that a full disk raises a plain OSError
    plain = meta.to_plain()
    torch.save({"format_version": plain.pop("format_version"), "card": plain, **content, "training": training}, buffer)
    with atomic_write(path) as scratch:
        scratch.write_bytes(buffer.getbuffer())


def load_checkpoint(path: Path) -> tuple[RSTModel, ModelMetadata, dict[str, Any] | None]:
    """Return the model, in evaluation mode on the CPU, its card, and its training state if it has one."""
    if not path.is_file():
        raise UserError(f"{path} does not exist")
    try:
        content = torch.load(path, map_location="cpu", weights_only=True)
    except UNREADABLE:
        content = None
    if not isinstance(content, dict) or "format_version" not in content:
        raise ForeignCheckpoint(
            f"{path} is damaged, or is not an rstyolo model. "
            f"If it is a stock Ultralytics one, fine-tune it first: rstyolo train model={path} data=…"
        )
    meta = ModelMetadata.from_plain({"format_version": content["format_version"], **content.get("card", {})}, path)
    with torch.random.fork_rng(devices=[]):
        model = RSTModel(checked(content["architecture"], path), len(meta.names), Method(**content["method"]))
        if layers := content.get("refiner_layers"):
            model.refiner = Refiner(len(meta.names), layers)
    model.load_state_dict(content["weights"])
    return model.eval(), meta, content["training"]


def load_model(path: Path) -> tuple[RSTModel, ModelMetadata]:
    """Return the model, in evaluation mode on the CPU, and its card."""
    return load_checkpoint(path)[:2]
