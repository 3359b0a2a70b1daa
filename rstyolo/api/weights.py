"""A model's file and, once someone asks for it, its torch module.

Commands run from files. So when the user has changed the module, it is written to a scratch checkpoint first.
"""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from rstyolo.loading import find_weights, is_export, is_yaml
from rstyolo.structures.metadata import ModelMetadata
from rstyolo.utils.errors import UserError

if TYPE_CHECKING:
    from torch import Tensor

    from rstyolo.models.model import RSTModel

_UNTRAINED_CLASSES = 80  # of a model YAML, until training gives it the dataset's; as in Ultralytics
_UNTRAINED_IMGSZ = 640


def _same(first: "dict[str, Tensor]", second: "dict[str, Tensor]") -> bool:
    return first.keys() == second.keys() and all(first[name].equal(second[name].to(first[name])) for name in first)


def _is_fused(module: "RSTModel") -> bool:
    from ultralytics.nn.modules import Conv

    return any(isinstance(layer, Conv) and not hasattr(layer, "bn") for layer in module.modules())


def _add_ultralytics_attributes(module: "RSTModel", meta: ModelMetadata) -> None:
    import torch

    module.names = dict(enumerate(meta.names))
    module.nc = len(meta.names)
    module.stride = torch.tensor(module.head.level_strides)
    module.yaml = module.architecture | {"nc": module.nc}
    module.args = {"task": "obb", "imgsz": meta.imgsz}


class ModelWeights:
    """What ``model=`` names, with the changes that the user has made since."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.pretrained: str | None = None  # with a YAML, the checkpoint whose weights it has taken
        self.module: RSTModel | None = None
        self._meta: ModelMetadata | None = None
        self._stored: dict[str, Tensor] = {}  # the module's tensors as they are in ``_file``
        self._file = source
        self._fused = False
        self._scratch: list[TemporaryDirectory[str]] = []

    @property
    def is_yaml(self) -> bool:
        """Whether it started as a description of a network."""
        return is_yaml(self.source)

    @property
    def is_export(self) -> bool:
        """Whether it is an exported model, which has no torch module."""
        return is_export(Path(self.source))

    @property
    def names(self) -> tuple[str, ...]:
        """The class names in the file."""
        self.load_module()
        assert self._meta
        return self._meta.names

    def load_module(self) -> "RSTModel":
        """Return the torch module, which is loaded or built on first use."""
        if self.is_export:
            raise UserError(f"{self.source} is an export, which can only predict, track and val; load the .pt for this")
        if self.module is None:
            self.module, self._meta = self._build() if self.is_yaml else self._read(self.source)
            _add_ultralytics_attributes(self.module, self._meta)
            self._remember()
        return self.module

    def _read(self, name: str) -> "tuple[RSTModel, ModelMetadata]":
        from rstyolo.models.checkpoint import load_model

        return load_model(find_weights(name))

    def _build(self) -> "tuple[RSTModel, ModelMetadata]":
        from rstyolo.options.train import TrainOptions
        from rstyolo.training.start import build_model, starting_point

        options = TrainOptions(model=self.source, pretrained=self.pretrained or False)
        weights, _ = starting_point(options)
        names = weights.names or tuple(map(str, range(_UNTRAINED_CLASSES)))
        return build_model(weights, names, options).eval(), ModelMetadata(names, _UNTRAINED_IMGSZ)

    def _remember(self) -> None:
        assert self.module
        self._stored = {name: tensor.clone() for name, tensor in self.module.state_dict().items()}
        self._fused = _is_fused(self.module)

    def take(self, checkpoint: str) -> None:
        """Take over every tensor of a checkpoint that fits."""
        from rstyolo.models.checkpoint import read_checkpoint
        from rstyolo.options.train import TrainOptions
        from rstyolo.training.start import starting_point

        if self.is_yaml:
            self.pretrained, self.module, self._file = checkpoint, None, self.source
            self.load_module()
            return
        module = self.load_module()
        if "stock_head" in module.architecture:
            module.adopt(read_checkpoint(find_weights(checkpoint)).tensors)
        else:  # without a stock head's last box and angle layers, which mean something else in ours
            weights, _ = starting_point(TrainOptions(model=checkpoint))
            module.adopt(weights.tensors)

    def is_changed(self) -> bool:
        """Tell whether the weights differ from those that ``source`` and ``pretrained`` give."""
        return self._file != self.source or self._has_unsaved_changes()

    def _has_unsaved_changes(self) -> bool:
        if self.module is None:
            return False
        if _is_fused(self.module) and not self._fused:  # it computes the same as before
            self._remember()
        return not _same(self.module.state_dict(), self._stored)

    def file(self) -> str:
        """Return the name of a file that holds the weights as they are now."""
        only_in_memory = self.pretrained is not None and self._file == self.source
        if self._has_unsaved_changes() or only_in_memory:
            self._file = self.copy()
            self._remember()
        return self._file

    def keep_unfused(self) -> None:
        """Make sure that a file holds the weights, before fusing makes the module unfit for a checkpoint."""
        if self.file() == self.source and self.is_yaml:
            self._file = self.copy()

    def copy(self, names: tuple[str, ...] | None = None) -> str:
        """Write a scratch checkpoint with the source's stem, which lasts as long as this object."""
        self._scratch.append(TemporaryDirectory(prefix="rstyolo-"))
        path = Path(self._scratch[-1].name) / f"{Path(self.source).stem}.pt"
        self.save(path, names)
        return str(path)

    def save(self, path: Path, names: tuple[str, ...] | None = None) -> None:
        """Write a checkpoint of the weights as they are now, with other class names if they are given."""
        from rstyolo.models.checkpoint import save_checkpoint

        module = self.load_module()
        assert self._meta
        changed = self._has_unsaved_changes()
        if self._fused and not changed:
            module, _ = self._read(self._file)
        elif self._fused or module.state_dict().keys() != self._stored.keys():
            raise UserError("the layers of model.model were changed, or its weights after fuse(): load the model again")
        save_checkpoint(path, module, replace(self._meta, names=names or self._meta.names))
