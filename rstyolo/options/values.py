"""Turn what a user typed, or passed from Python or YAML, into the type that a key declares."""

import math
import os
from collections.abc import Iterable
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

_DESCRIPTIONS = {bool: "True or False", int: "a whole number", float: "a number", str: "text", NoneType: "None"}


def members(annotation: Any) -> tuple[Any, ...]:
    """Return the types that an annotation allows."""
    return get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)


def choices(annotation: Any) -> list[str]:
    """Return the words that an annotation allows, where they can be listed."""
    words = []
    for kind in members(annotation):
        if get_origin(kind) is Literal:
            words += [str(value) for value in get_args(kind)]
        elif kind is bool:
            words += ["True", "False"]
    return words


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


def _as(kind: Any, value: Any, digits_are_bools: bool) -> Any:
    """Convert to one type, or raise ValueError."""
    word = str(value).strip().lower()
    if get_origin(kind) is Literal:
        for allowed in get_args(kind):
            if str(allowed).lower() == word:
                return allowed
    if get_origin(kind) is tuple:
        parts, kinds = items(value), get_args(kind)
        if kinds[-1] is Ellipsis:
            kinds = (kinds[0],) * len(parts)
        return tuple(convert(each, part) for each, part in zip(kinds, parts, strict=True))
    if kind is NoneType and word == "none":
        return None
    if kind is bool and word in ("true", "false"):
        return word == "true"
    if kind is bool and digits_are_bools and word in ("0", "1"):
        return word == "1"
    if kind is int and word.lstrip("+-").isdecimal():
        return int(word)  # a float would round a long seed
    if kind in (int, float) and math.isfinite(number := float(word)) and kind(number) == number:
        return kind(number)
    if kind is str and isinstance(value, os.PathLike):
        return os.fspath(value)
    if kind is str and isinstance(value, str | int | float) and not isinstance(value, bool) and word:
        return str(value)
    raise ValueError(value)


def _priority(kind: Any) -> int:
    """Fixed words are tried first, and text last, since text fits everything."""
    if get_origin(kind) is Literal:
        return 0
    return {NoneType: 1, str: 3}.get(kind, 2)


def convert(annotation: Any, value: Any) -> Any:
    """Return ``value`` as the first type of the annotation that it fits, text last. Raises ValueError if none does."""
    kinds = members(annotation)
    digits_are_bools = not {int, float, str} & set(kinds)  # no other type could claim 0 and 1
    for kind in sorted(kinds, key=_priority):
        try:
            return _as(kind, value, digits_are_bools)
        except ValueError:
            continue
    raise ValueError(value)
