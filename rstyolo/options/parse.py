"""Build a command's options from the keys that a user gave."""

from collections.abc import Mapping
from dataclasses import MISSING, Field, fields
from importlib import import_module
from pathlib import Path
from types import NoneType
from typing import Any, TypeVar, get_type_hints

from rstyolo.options.advice import unknown_key
from rstyolo.options.values import convert, describe, items, members
from rstyolo.utils.errors import UserError

Options = TypeVar("Options")

MODES = {
    "train": "Train a detector.",
    "val": "Score a model, or anyone's saved predictions, against labels.",
    "predict": "Find objects in images, scenes, video or a stream.",
    "track": "Follow objects through a video or a stream.",
    "export": "Write a model as ONNX, checked against the original.",
    "inspect": "Report on a data set: counts, sizes, angles and problems.",
    "convert": "Write a data set's labels in another format.",
    "benchmark": "Measure speed and accuracy on each back end of this machine.",
}
_QUANTIZE = {"32": {}, "none": {}, "16": {"half": True}, "8": {"int8": True}}


def options_class(mode: str) -> type:
    """Return the class that declares a mode's keys."""
    return getattr(import_module(f"rstyolo.options.{mode}"), f"{mode.capitalize()}Options")


def keys(cls: type) -> dict[str, Field[Any]]:
    """Return the fields that users may set, by name."""
    return {field.name: field for field in fields(cls) if "help" in field.metadata}


def _read_cfg(path: Path) -> dict[str, Any]:
    import yaml

    try:
        values = yaml.safe_load(path.read_bytes())
    except FileNotFoundError:
        raise UserError(f"cfg={path} does not exist; `rstyolo cfg MODE` prints one to start from") from None
    except yaml.YAMLError as error:
        raise UserError(f"cfg={path} is not valid YAML: {error}") from None
    if not isinstance(values, dict | None):
        raise UserError(f"cfg={path} must hold lines of `key: value`")
    return {str(name): value for name, value in (values or {}).items() if name != "mode"}


def _without_aliases(values: Mapping[str, Any], known: Mapping[str, object]) -> dict[str, Any]:
    """Restate Ultralytics' ``task`` and ``quantize`` in our keys."""
    plain = dict(values)
    if (task := plain.pop("task", "obb")) != "obb":
        raise UserError(f"task={task}: rstyolo detects rotated boxes only, so leave the task out")
    if "quantize" in plain and "half" in known:
        meant = _QUANTIZE.get(str(plain.pop("quantize")).lower())
        if meant is None or not meant.keys() <= known.keys():
            raise UserError("quantize must be 16, which is half=True, or for export 8, which is int8=True")
        plain.update(meant)
    return plain


def _checked(field: Field[Any], annotation: Any, given: Any) -> Any:
    text = ",".join(map(str, items(given))) if field.name == "device" else given  # 0, [0, 1] or a torch.device
    try:
        value = convert(annotation, text)
    except ValueError:
        raise UserError(f"{field.name}={given} is not valid: {field.name} must be {describe(annotation)}") from None
    low, high = field.metadata["low"], field.metadata["high"]
    for number in value if isinstance(value, tuple) else (value,):
        if type(number) in (int, float) and (
            (low is not None and number < low) or (high is not None and number > high)
        ):
            limits = [f"{word} {limit}" for word, limit in (("at least", low), ("at most", high)) if limit is not None]
            raise UserError(f"{field.name}={given} is out of range: {field.name} must be {' and '.join(limits)}")
    return value


def parse_options(cls: type[Options], values: Mapping[str, Any]) -> Options:
    """Check and convert keys, given as typed or as Python values, on top of those in the YAML that ``cfg`` names.

    None stands for a key's default where it is no value of that key. A field named ``given`` receives the keys' names.
    """
    known, annotations = keys(cls), get_type_hints(cls)
    direct = _without_aliases(values, known)
    cfg = direct.pop("cfg", None)
    merged = {**(_without_aliases(_read_cfg(Path(cfg).expanduser()), known) if cfg else {}), **direct}
    chosen: dict[str, Any] = {}
    for name, value in merged.items():
        if name not in known:
            raise UserError(("" if name in direct else f"{cfg}: ") + unknown_key(name, cls, known))
        annotation = annotations[name]
        if str(value).lower() != "none" or NoneType in members(annotation) or "'none'" in str(annotation):
            chosen[name] = _checked(known[name], annotation, value)
    for name, field in known.items():
        if field.default is MISSING and name not in chosen:
            raise UserError(f"{name}= is needed: {field.metadata['help']}")
    if "given" in annotations:
        chosen["given"] = frozenset(chosen)
    return cls(**chosen)
