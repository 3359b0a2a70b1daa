"""Angles whose unit and direction a file does not state. They are never guessed: ``labels=`` names the convention."""

import math
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from rstyolo.data.formats.base import LabelFile, Location, is_number


class _Convention(NamedTuple):
    radians_per_unit: float  # clockwise
    description: str


_CONVENTIONS = {
    "radians": _Convention(1.0, "turned clockwise about the centre, in radians"),
    "degrees": _Convention(math.pi / 180, "turned clockwise about the centre, in degrees"),
    "radians-anticlockwise": _Convention(-1.0, "turned anticlockwise about the centre, in radians"),
    "degrees-anticlockwise": _Convention(-math.pi / 180, "turned anticlockwise about the centre, in degrees"),
    "upright": _Convention(0.0, "only if that number does not turn the box"),
}
ANGLE_CONVENTIONS = tuple(_CONVENTIONS)
ANGLE_UNITS = tuple(name for name in _CONVENTIONS if name != "upright")
_ANGLE_WORDS = {"angle", "rot", "rotate", "rotation", "theta", "phi", "direction", "orientation", "heading", "yaw"}


def list_conventions(format_name: str, conventions: Sequence[str] = ANGLE_CONVENTIONS) -> str:
    """Return one line of advice for each convention."""
    return "".join(f"\n  labels={format_name}-{name}: {_CONVENTIONS[name].description}" for name in conventions)


def check_radians(file: LabelFile, location: Location, angle: float) -> float:
    """Return an angle that should be in radians, or refuse one that is more than a full turn."""
    if abs(angle) > math.tau + 0.01:
        raise file.error(location, f"the angle {angle:g} looks like degrees, but this format's angles are radians")
    return angle


def clockwise_radians(file: LabelFile, location: Location, angle: float, convention: str) -> float:
    """Convert an angle from one of ``ANGLE_CONVENTIONS``."""
    if convention.startswith("radians"):
        check_radians(file, location, angle)
    return angle * _CONVENTIONS[convention].radians_per_unit


@lru_cache(maxsize=1024)
def name_words(name: str) -> frozenset[str]:
    """Split a field's name, such as ``rotationAngle`` or ``mbox_cx``, into words in lower case."""
    return frozenset(word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name))


def find_angle(fields: Iterable[tuple[str, Any]]) -> tuple[str, Any] | None:
    """Return the first name and value that may turn a box: it is named like an angle, and is a number other than 0."""
    for name, value in fields:
        if name_words(name) & _ANGLE_WORDS and is_number(value) and float(value) != 0:
            return name, value
    return None


def extra_angle(file: LabelFile, location: Location, fields: Iterable[tuple[str, Any]], format_name: str) -> float:
    """Return the clockwise radians by which an upright box's other fields turn it; 0 if none of them is an angle."""
    found = find_angle(fields)
    if found is None:
        return 0.0
    name, value = found
    if file.convention not in ANGLE_CONVENTIONS:
        cause = f"the box has {name} = {value}, and the file does not say how that is measured. Name the convention:"
        raise file.error(location, cause + list_conventions(format_name))
    return clockwise_radians(file, location, file.number(location, value), file.convention)
