"""The formats that are read, and reading a file safely in one of them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rstyolo.data.formats import coco, cvat, dota, geojson, hrsc, icdar, label_studio, labelme, msra, ucas, voc, yolo
from rstyolo.data.formats.base import Format
from rstyolo.utils.errors import UserError

_ONE_A_MODULE = dota, icdar, ucas, msra, hrsc, voc, cvat, label_studio, labelme, coco, geojson
FORMATS: tuple[Format, ...] = (
    *(each.FORMAT for each in _ONE_A_MODULE),
    yolo.OBB,
    yolo.DETECT,
    yolo.PIXELS,
    yolo.POLYGON,
)
"""In the order in which they are tried: those that are easier to tell come first."""

SUFFIXES = frozenset(suffix for known in FORMATS for suffix in known.suffixes)
_OTHER_NAMES = {
    "yolo-obb": "yolo",
    "hrsc2016": "hrsc",
    "icdar2015": "icdar",
    "icdar15": "icdar",
    "msra-td500": "msra",
    "ucas": "ucas-aod",
    "rolabelimg": "voc",
    "dior": "voc",
    "dior-r": "voc",
    "labelme": "x-anylabeling",
}


def format_named(name: str) -> Format:
    """Return the format that ``labels=`` names."""
    plain = name.lower().replace("_", "-")
    for known in FORMATS:
        if known.name == _OTHER_NAMES.get(plain, plain):
            return known
    raise UserError(f"labels={name} is not a format: choose from {', '.join(known.name for known in FORMATS)}")


def recognise(path: Path, content: Any) -> Format | None:
    """Tell a file's format from its content."""
    suffix = path.suffix.lower()
    return next((known for known in FORMATS if suffix in known.suffixes and known.recognises(content)), None)


@contextmanager
def expecting(path: Path, what: str) -> Iterator[None]:
    """Turn the stumbles of code that walks a document of the wrong shape into an error that names the file."""
    try:
        yield
    except KeyError as error:
        raise UserError(f"{path} is not valid as {what}: {error} is missing") from None
    except (TypeError, ValueError, IndexError, AttributeError, OverflowError) as error:
        raise UserError(f"{path} is not valid as {what}: a value has the wrong form ({error})") from None
