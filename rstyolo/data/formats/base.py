"""What every reader takes and yields, and the parts that they share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from rstyolo.geometry.boxes import to_corners
from rstyolo.utils.errors import UserError
from rstyolo.utils.limits import MAX_COORDINATE


@dataclass(frozen=True)
class LabelFile:
    """A label file, parsed as far as its suffix allows."""

    path: Path
    content: Any  # text as a list of lines, JSON as plain data, XML as its root element
    images: Sequence[Path] = ()  # those that it may be about

    def error(self, place: int | str, cause: str) -> UserError:
        """Return the error for a fault at a line number, or at a place in words."""
        return UserError(f"{locate(self.path, place)}: {cause}")


def locate(path: Path, place: int | str) -> str:
    """Name a place in a file for a message."""
    return f"{path}, {place if isinstance(place, str) else f'line {place}'}"


@dataclass
class Annotation:
    """What one file says about one image."""

    file: Path
    corners: np.ndarray  # (N, 4, 2)
    classes: np.ndarray | list[str]  # indices, or names
    ignored: np.ndarray  # (N,) bool
    places: Sequence[int | str]  # of each label in the file: a line number, or words
    image: str | None = None  # the image's name or path, in files that describe several
    size: tuple[float, float] | None = None  # the width and height that the file gives for the image
    normalised: bool = False  # corners are shares of the width and height, not pixels
    headed: bool = True  # the first edge can be the front
    before_exif: bool = False  # the format's corners are in stored pixels, whatever the image's EXIF rotation
    names: Sequence[str] = ()  # the classes that the file declares, in its order
    remarks: list[str] = field(default_factory=list)  # on anything that was not taken as it stood


class Shape(NamedTuple):
    """One label, as readers gather them."""

    corners: np.ndarray
    name: str
    place: int | str
    ignored: bool = False


def gather(file: LabelFile, shapes: Iterable[Shape], **facts: Any) -> Annotation:
    """Make the record of one image from its labels."""
    shapes = list(shapes)
    for shape in shapes:
        if not isinstance(shape.name, str) or not shape.name.strip():
            raise file.error(shape.place, "the label has no class name")
    return Annotation(
        file.path,
        np.array([shape.corners for shape in shapes], float).reshape(-1, 4, 2),
        [shape.name.strip() for shape in shapes],
        np.array([shape.ignored for shape in shapes], bool),
        [shape.place for shape in shapes],
        **facts,
    )


@dataclass(frozen=True)
class Format:
    """How to tell and read one kind of label file."""

    name: str
    suffixes: tuple[str, ...]
    recognises: Callable[[Any], bool]  # given a file's content
    read: Callable[[LabelFile], list[Annotation]]
    whole_set: bool = False  # one file describes many images


def numbers(file: LabelFile, place: int | str, values: Any) -> np.ndarray:
    """Turn text or JSON values, nested or not, into finite floats."""
    try:
        result = np.array(values, float)
        if np.isfinite(result).all():
            return result
    except (ValueError, TypeError, OverflowError):
        pass
    hint = " (write decimals with a point)" if any("," in value for value in values or () if type(value) is str) else ""
    raise file.error(place, f"expected numbers, found {str(values)[:120]}{hint}")


def flag(value: object) -> bool:
    """Read a yes or no, however the tool spells it."""
    return str(value).strip().lower() not in ("", "0", "0.0", "false", "no", "none")


def rectangle(cx: float, cy: float, w: float, h: float, theta: float = 0.0) -> np.ndarray:
    """Return the (4, 2) corners of a rectangle turned about its centre, from the top-left one before turning."""
    return to_corners(np.array([cx, cy, w, h, theta], float))


def between(x0: float, y0: float, x1: float, y1: float, theta: float = 0.0) -> np.ndarray:
    """Return the corners of the rectangle between two opposite corners, then turned about its centre."""
    return rectangle((x0 + x1) / 2, (y0 + y1) / 2, abs(x1 - x0), abs(y1 - y0), theta)


def outline(file: LabelFile, place: int | str, points: Any) -> np.ndarray:
    """Return a quadrilateral as it is, and for any other polygon the corners of the smallest rectangle round it."""
    values = numbers(file, place, points)
    if values.size % 2 or values.size < 6 or abs(values).max() > MAX_COORDINATE:
        raise file.error(place, "a polygon needs at least three points, each with an x and a y near the image")
    values = values.reshape(-1, 2)
    if len(values) == 5 and (values[0] == values[4]).all():
        values = values[:4]
    if len(values) == 4:
        return values
    origin = values.mean(0)  # OpenCV works in float32
    return cv2.boxPoints(cv2.minAreaRect((values - origin).astype(np.float32))) + origin


def child_numbers(file: LabelFile, place: str, element: Any, *tags: str) -> np.ndarray:
    """Return the numbers in the named children of an XML element."""
    return numbers(file, place, [element.findtext(tag, f"no {tag}") for tag in tags])


def stated_size(file: LabelFile, width: object, height: object) -> tuple[float, float] | None:
    """Return the image size that a file gives, or None where it leaves that out or writes 0."""
    if not (flag(width) and flag(height)):
        return None
    sides = numbers(file, "the image's size", [width, height])
    return float(sides[0]), float(sides[1])
