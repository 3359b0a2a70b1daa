"""Turn what a user typed, or passed from Python or YAML, into the type that a key declares."""

import math
import os
from collections.abc import Iterable
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

_WORDS = {"true": True, "false": False}
_DESCRIPTIONS = {bool: "True or False", int: "a whole number", float: "a number", str: "text", NoneType: "None"}


def members(annotation: Any) -> tuple[Any, ...]:
    """Return the types that an annotation allows."""
    return get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)


def choices(annotation: Any) -> list[str]:
    """Return the words that an annotation allows, where they can be listed."""
    lists = (
        get_args(kind) if get_origin(kind) is Literal else (True, False) * (kind is bool)
        for kind in members(annotation)
    )
    return [str(value) for values in lists for value in values]


def describe(annotation: Any) -> str:
    """Say in words what an annotation allows."""
    if len(kinds := members(annotation)) > 1:
        return " or ".join(describe(kind) for kind in kinds if kind is not NoneType)
    if get_origin(annotation) is Literal:
        return "one of " + ", ".join(choices(annotation))
    if get_origin(annotation) is tuple:
        first, *_, last = get_args(annotation)
        count = "" if last is Ellipsis else f" of {len(get_args(annotation))}"
        return f"a list{count}, with commas between, of which each is {describe(first)}"
    return _DESCRIPTIONS[annotation]


def items(value: Any) -> list[Any]:
    """Return the items of a list, which may be typed as ``0,2`` or ``[0, 2]``; one value alone is a list of one."""
    if isinstance(value, str):
        return [part.strip().strip("'\"") for part in value.strip("[]() ").split(",") if part.strip()]
    return list(value) if isinstance(value, Iterable) else [value]


def _as(kind: Any, value: Any, alone: bool) -> Any:
    """Convert to one type, or raise ValueError. ``alone`` says that no other type could claim 0 and 1."""
    word = str(value).strip().lower()
    if get_origin(kind) is Literal:
        allowed = get_args(kind)
        return allowed[[str(each).lower() for each in allowed].index(word)]
    if get_origin(kind) is tuple:
        parts, kinds = items(value), get_args(kind)
        kinds = kinds[:1] * len(parts) if kinds[-1] is Ellipsis else kinds
        return tuple(convert(each, part) for each, part in zip(kinds, parts, strict=True))
    if kind is NoneType and word == "none":
        return None
    if kind is bool and (word in _WORDS or (alone and word in ("0", "1"))):
        return _WORDS.get(word, word == "1")
    if kind is int and word.lstrip("+-").isdecimal():
        return int(word)  # a float would round a long seed
    if kind in (int, float) and math.isfinite(number := float(word)) and kind(number) == number:
        return kind(number)
    if kind is str and isinstance(value, os.PathLike):
        return os.fspath(value)
    if kind is str and isinstance(value, str | int | float) and not isinstance(value, bool) and word:
        return str(value)
    raise ValueError(value)


def convert(annotation: Any, value: Any) -> Any:
    """Return ``value`` as the first type of the annotation that it fits, text last. Raises ValueError if none does."""
    kinds = members(annotation)
    for kind in sorted(kinds, key=lambda kind: (get_origin(kind) is not Literal, kind is not NoneType, kind is str)):
        try:
            return _as(kind, value, alone=set(kinds) <= {bool, NoneType})
        except ValueError:
            continue
    raise ValueError(value)
