"""Build a mode's options from the keys that a user gave."""

from collections.abc import Callable, Mapping
from dataclasses import MISSING, Field, fields
from functools import cache
from importlib import import_module
from pathlib import Path
from types import NoneType
from typing import Any, TypeVar, get_type_hints

from rstyolo.options.advice import unknown_key
from rstyolo.options.stock_cfg import is_stock_default, reason_to_leave_out
from rstyolo.options.ultralytics import describes_us, stock_key, translate
from rstyolo.options.values import choices, convert, describe, items, members
from rstyolo.utils import console
from rstyolo.utils.errors import UserError

Options = TypeVar("Options")

MODES = {
    "train": "Train a detector.",
    "val": "Score a model, or anyone's saved predictions, against labels.",
    "predict": "Find objects in images, scenes, video or a stream.",
    "track": "Follow objects through a video or a stream.",
    "export": "Write a model for another runtime, and check it.",
    "inspect": "Report on a dataset: counts, sizes, angles and problems.",
    "convert": "Write a dataset's labels in another format.",
    "benchmark": "Measure speed and accuracy on each back end of this machine.",
}

_annotations: Callable[[type], dict[str, Any]] = cache(get_type_hints)


def options_class(mode: str) -> type:
    """Return the class that declares a mode's keys."""
    return getattr(import_module(f"rstyolo.options.{mode}"), f"{mode.capitalize()}Options")


def keys(cls: type) -> dict[str, Field[Any]]:
    """Return the fields that users may set, by name."""
    return {field.name: field for field in fields(cls) if "help" in field.metadata}


def modes_with(name: str) -> list[str]:
    """Return the modes that have a key."""
    return [mode for mode in MODES if name in keys(options_class(mode))]


def parse_options(cls: type[Options], values: Mapping[str, Any]) -> Options:
    """Check and convert keys, given as typed or as Python values, on top of those in the YAML that ``cfg`` names.

    None stands for a key's default where it is no value of that key. A field named ``given`` receives the keys' names.
    """
    direct = dict(values)
    cfg = direct.pop("cfg", None)
    chosen = _read_cfg(cls, Path(cfg).expanduser(), direct) if cfg else {}
    for name, value in direct.items():
        chosen |= _read_setting(cls, name, value)
    for name, field in keys(cls).items():
        if field.default is MISSING and name not in chosen:
            raise UserError(f"{name}= is needed: {field.metadata['help']}")
    if "given" in _annotations(cls):
        chosen["given"] = frozenset(chosen)
    return cls(**chosen)


def _mode_of(cls: type) -> str:
    name = cls.__name__.removesuffix("Options").lower()
    return "predict" if name == "detect" else name  # ``Detector`` takes a part of predict's keys


def _read_setting(cls: type, given_name: str, given_value: Any) -> dict[str, Any]:
    """Return the checked keys that one setting stands for; none if it asks for what the mode does anyway."""
    known, mode = keys(cls), _mode_of(cls)
    chosen = {}
    for name, value in translate(given_name, given_value, known).items():
        if name in known:
            annotation = _annotations(cls)[name]
            none_is_a_value = NoneType in members(annotation) or "none" in choices(annotation)
            if str(value).lower() != "none" or none_is_a_value:
                chosen[name] = _checked(known[name], annotation, value)
        elif not describes_us(name, value, mode):
            raise UserError(unknown_key(name, value, mode, known, modes_with(name)))
    return chosen


def _checked(field: Field[Any], annotation: Any, given: Any) -> Any:
    name = field.name
    plain = given
    if name == "device":  # 0, [0, 1] or a torch.device
        plain = ",".join(map(str, items(given)))
    try:
        value = convert(annotation, plain)
    except ValueError:
        raise UserError(f"{name}={given} is not valid: {name} must be {describe(annotation)}") from None
    low, high = field.metadata["low"], field.metadata["high"]
    for number in items(value):
        if type(number) not in (int, float):
            continue
        if low is not None and number < low:
            raise UserError(f"{name}={given} is out of range: {name} must be at least {low}")
        if high is not None and number > high:
            raise UserError(f"{name}={given} is out of range: {name} must be at most {high}")
    return value


def _read_cfg(cls: type, path: Path, direct: Mapping[str, Any]) -> dict[str, Any]:
    """Return the checked keys of a YAML that ``direct`` does not replace, and list once those that do not apply."""
    from rstyolo.utils.yaml_io import read_yaml

    if not path.exists():
        raise UserError(f"cfg={path} does not exist; `rstyolo cfg MODE` prints one to start from")
    known, mode = keys(cls), _mode_of(cls)
    values = read_yaml(path, as_text=("name", "project"))
    from_ultralytics = any(stock_key(name, mode) and not modes_with(name) for name in values)
    chosen: dict[str, Any] = {}
    left_out, foreign = [], []
    for name, value in values.items():
        if name == "mode" or name in direct or (from_ultralytics and value is None):
            continue
        reason = reason_to_leave_out(name, values, mode) if from_ultralytics else ""
        try:
            setting = _read_setting(cls, name, value)
        except UserError as error:
            if not from_ultralytics and (name in known or not modes_with(name)):
                raise UserError(f"{path}: {error}") from None
            if name in known:
                left_out.append(f"{name}={value} ({reason or 'not a value of this key here'})")
            else:
                foreign.append(f"{name}={value}")
            continue
        if reason and setting:
            left_out.append(f"{name}={value} ({reason})")
        else:
            chosen |= setting
    stock = [f"{name}={value}" for name, value in chosen.items() if from_ultralytics and is_stock_default(name, value)]
    _report(path, {"Left out": left_out, f"Not keys of {mode}": foreign, "Taken, though our defaults differ": stock})
    return chosen


def _report(path: Path, lists: Mapping[str, list[str]]) -> None:
    lines = [f"  {title}: {', '.join(entries)}" for title, entries in lists.items() if entries]
    if lines:
        console.warn("\n".join([f"not all of {path} applies here. A key that you give yourself always wins.", *lines]))
