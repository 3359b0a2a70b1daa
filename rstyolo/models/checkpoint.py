"""``.pt`` files. Ours hold tensors and plain data only, and are written whole or not at all. Stock ones open too."""

import io
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from rstyolo.models.architecture import Architecture, checked
from rstyolo.models.inert import UNREADABLE, load_inert
from rstyolo.models.model import RSTModel, new_model
from rstyolo.models.refiner import Refiner
from rstyolo.models.stock import read_stock
from rstyolo.options.method import Method
from rstyolo.structures.metadata import ModelMetadata
from rstyolo.utils.errors import UserError
from rstyolo.utils.files import atomic_write

_STEP_COUNTER = "num_batches_tracked"  # of batch normalisation; fused stock models have none, and nothing reads it


@dataclass(frozen=True)
class Checkpoint:
    """What a file holds, ours or stock."""

    architecture: Architecture
    tensors: dict[str, Tensor]
    meta: ModelMetadata
    method: Method | None = None  # None for a file that Ultralytics wrote
    refiner_layers: tuple[tuple[int, int], ...] | None = None
    training: dict[str, Any] | None = field(default=None, repr=False)

    def build(self) -> RSTModel:
        """Return the model, in evaluation mode on the CPU."""
        classes = len(self.meta.names)
        with torch.random.fork_rng(devices=[]):
            model = new_model(self.architecture, classes, self.method or Method())
            if self.refiner_layers:
                model.refiner = Refiner(classes, self.refiner_layers)
        counters = {name: x for name, x in model.state_dict().items() if name.endswith(_STEP_COUNTER)}
        model.load_state_dict(counters | self.tensors)
        return model.eval()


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


def read_checkpoint(path: Path) -> Checkpoint:
    """Read one of our files, or a stock detect or OBB checkpoint. No code from the file runs."""
    if not path.is_file():
        raise UserError(f"{path} does not exist")
    try:
        content = load_inert(path)
        if not isinstance(content, dict) or "format_version" not in content:
            return Checkpoint(*read_stock(content, path))
        return Checkpoint(
            architecture=checked(content["architecture"], path),
            tensors=content["weights"],
            meta=ModelMetadata.from_plain({"format_version": content["format_version"], **content["card"]}, path),
            method=Method(**content["method"]),
            refiner_layers=content.get("refiner_layers"),
            training=content["training"],
        )
    except (*UNREADABLE, AttributeError, TypeError):
        raise UserError(f"{path} is damaged, or is neither an rstyolo nor an Ultralytics checkpoint") from None


def load_checkpoint(path: Path) -> tuple[RSTModel, ModelMetadata, dict[str, Any] | None]:
    """Return the model, in evaluation mode on the CPU, its metadata, and its training state if it has one."""
    checkpoint = read_checkpoint(path)
    if checkpoint.method is None and "stock_head" not in checkpoint.architecture:
        raise UserError(f"{path} finds upright boxes only. Fine-tune it first: rstyolo train model={path} data=…")
    try:
        return checkpoint.build(), checkpoint.meta, checkpoint.training
    except (RuntimeError, AttributeError, TypeError, KeyError, IndexError, ValueError) as error:
        raise UserError(f"{path} has layers that cannot be rebuilt from its description ({str(error)[:200]})") from None


def load_model(path: Path) -> tuple[RSTModel, ModelMetadata]:
    """Return the model, in evaluation mode on the CPU, and its metadata."""
    return load_checkpoint(path)[:2]
