"""Reads a checkpoint of pickled objects as plain data. Nothing that it names is imported or called."""

import pickle
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

UNREADABLE = (pickle.UnpicklingError, RuntimeError, EOFError, ValueError, KeyError, IndexError, OSError)
"""What torch raises on a file that is damaged or is no checkpoint."""


class Inert:
    """Stands in for a class or function, whose name it has. It only keeps the attributes that it is given."""

    def __new__(cls, *arguments: object) -> "Inert":
        return super().__new__(cls)

    def __setstate__(self, state: object) -> None:
        if isinstance(state, dict):  # NumPy's objects have tuples, which nothing here needs
            vars(self).update(state)


def _mapping(*arguments: object) -> dict[Any, Any]:
    """Stands in for a kind of dictionary, since only true ones can be filled."""
    return {}


def _dill_type(name: str) -> Callable[..., object]:
    """Stands in for the function through which dill names built-in types. Ultralytics 8.1 and 8.2 saved with it."""
    needed: dict[str, Callable[..., object]] = {"set": set, "OrderedDict": OrderedDict, "dict": _mapping}
    return needed.get(name, Inert)


_SPECIAL = {"collections.defaultdict": _mapping, "dill._dill._load_type": _dill_type}


def load_inert(path: Path) -> Any:
    """Return a file's content, with an ``Inert`` for each object but tensors and plain data. May raise UNREADABLE."""
    stand_ins: dict[str, Any] = {"rstyolo.Inert": Inert, "rstyolo.mapping": _mapping}  # what ``_dill_type`` returns
    for name in torch.serialization.get_unsafe_globals_in_checkpoint(path):
        stand_ins[name] = _SPECIAL.get(name) or type(name.rpartition(".")[2], (Inert,), {})
    with torch.serialization.safe_globals([(stand_in, name) for name, stand_in in stand_ins.items()]):
        return torch.load(path, map_location="cpu", weights_only=True)
