"""What every reader takes and returns."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from rstyolo.utils.errors import UserError

NO_TRACK = -1
"""The track id of a label that belongs to no track."""

_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")  # XML cannot hold these

Location = int | str
"""Where something stands in a file: a line number from 1, or words such as "object 3"."""


def locate(path: Path, location: Location) -> str:
    """Name a location in a file, for a message."""
    if isinstance(location, str):
        return f"{path}, {location}"
    return f"{path}, line {location}"


@dataclass(frozen=True)
class LabelFile:
    """A label file, parsed as far as its suffix allows, and what the user said about it."""

    path: Path
    content: Any  # text as a list of lines, JSON as plain data, XML as its root element; None for binary files
    images: Sequence[Path] = ()  # those that it may describe
    convention: str | None = None  # how angles are read where the file does not say: "degrees" for labels=voc-degrees
    class_field: str | None = None  # the attribute of a map layer that holds the class
    crs: str | None = None  # for images and map layers that have none

    def error(self, location: Location, cause: str) -> UserError:
        """Return the error for a fault in this file."""
        return UserError(f"{locate(self.path, location)}: {cause}")

    def not_a_box(self, location: Location, kind: object) -> str:
        """Return the remark on a shape that is left out, such as a point."""
        return f"{locate(self.path, location)}: a {kind} is no box, and is left out"

    def numbers(self, location: Location, values: Any) -> np.ndarray:
        """Turn text or JSON values, nested or not, into finite floats."""
        try:
            result = np.array(values, float)
        except (ValueError, TypeError, OverflowError):
            result = np.array(np.nan)
        if np.isfinite(result).all():
            return result
        cause = f"expected numbers, found {str(values)[:120]}"
        if isinstance(values, list) and any(isinstance(value, str) and "," in value for value in values):
            cause += " (write decimals with a point)"
        raise self.error(location, cause)

    def number(self, location: Location, value: Any) -> float:
        """Turn one text or JSON value into a finite float."""
        return self.numbers(location, [value]).item()

    def image_size(self, width: object, height: object) -> tuple[float, float] | None:
        """Return the image size that the file states, or None where it leaves that out or writes 0."""
        if not (is_set(width) and is_set(height)):
            return None
        return self.number("the image's size", width), self.number("the image's size", height)


@dataclass
class Annotation:
    """The N labels that one file gives for one image."""

    file: Path
    corners: np.ndarray  # (N, 4, 2)
    classes: np.ndarray | list[str]  # indices, or names
    ignored: np.ndarray  # (N,) bool
    locations: Sequence[Location]
    track_ids: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))  # (N,); NO_TRACK if not given
    image: str | None = None  # the image's name, path or URL, in files that describe several
    frame: int | None = None  # from 0, if the image is a frame of a video
    size: tuple[float, float] | None = None  # the width and height that the file states for the image
    normalised: bool = False  # corners are fractions of the width and height, not pixels
    headed: bool = True  # the first edge can be the front
    before_exif: bool = False  # corners are in stored pixels, whatever the image's EXIF rotation
    names: Sequence[str] = ()  # the classes that the file declares, in its order
    remarks: list[str] = field(default_factory=list)  # on anything that was not taken as it stood

    def __post_init__(self) -> None:
        if not len(self.track_ids):
            self.track_ids = np.full(len(self.corners), NO_TRACK, np.int64)

    def locate(self, row: int) -> str:
        """Name the file and the location of one label, for a message."""
        return locate(self.file, self.locations[row])

    @property
    def image_name(self) -> str:
        """The image's file name, without folders or a URL's parameters."""
        path = str(self.image).replace("\\", "/")
        path = path.split("?d=")[-1]  # Label Studio's address for a local file
        return PurePosixPath(path.split("?")[0]).name


class Shape(NamedTuple):
    """One label, as a reader finds it."""

    corners: np.ndarray  # (4, 2)
    name: str
    location: Location
    ignored: bool = False
    track_id: int = NO_TRACK


def from_shapes(file: LabelFile, shapes: Iterable[Shape], **fields: Any) -> Annotation:
    """Make one image's annotation from its shapes. ``fields`` are the optional ones of ``Annotation``."""
    shapes = list(shapes)
    for shape in shapes:
        if not isinstance(shape.name, str) or not shape.name.strip():
            raise file.error(shape.location, "the label has no class name")
        if _CONTROL_CHARACTER.search(shape.name):
            raise file.error(shape.location, f"the class name {shape.name!r} holds a control character")
    return Annotation(
        file=file.path,
        corners=np.array([shape.corners for shape in shapes], float).reshape(-1, 4, 2),
        classes=[shape.name.strip() for shape in shapes],
        ignored=np.array([shape.ignored for shape in shapes], bool),
        locations=[shape.location for shape in shapes],
        track_ids=np.array([shape.track_id for shape in shapes], np.int64),
        **fields,
    )


def is_set(value: object) -> bool:
    """Read a yes or no, however the tool spells it."""
    return str(value).strip().lower() not in ("", "0", "0.0", "false", "no", "none")


def is_number(text: Any) -> bool:
    """Tell whether a field is a number."""
    try:
        float(text)
    except (ValueError, TypeError, OverflowError):
        return False
    return True


def track_id(value: object) -> int:
    """Read a track id; anything but a whole number from 0 means that there is none."""
    text = str(value).strip()
    return int(text) if text.isdecimal() and len(text) < 16 else NO_TRACK
