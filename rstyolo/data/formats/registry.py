"""The table of label formats: how each is told from the others, read and written."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rstyolo.data.formats import (
    coco,
    cvat,
    cvat_tracks,
    dota,
    gis,
    hrsc,
    label_studio,
    labelme,
    scene_text,
    voc,
    yolo,
)
from rstyolo.data.formats.base import Annotation, LabelFile
from rstyolo.data.formats.conventions import ANGLE_CONVENTIONS
from rstyolo.data.formats.documents import expecting
from rstyolo.data.formats.writing import Split
from rstyolo.utils.errors import UserError

TEXT_SUFFIXES = (".txt", ".gt")
_TXT = (".txt",)
_XML = (".xml",)
_JSON = (".json",)


@dataclass(frozen=True)
class LabelFormat:
    """One kind of label file."""

    name: str
    suffixes: tuple[str, ...]
    recognises: Callable[[Any], bool] | None  # given a file's content; None if only its name or a dialect chooses it
    reader: Callable[[LabelFile], list[Annotation]]
    writer: Callable[[Split], str] | None = None  # returns where the labels went, relative to the dataset
    many_images: bool = False  # one file can describe many images
    conventions: Sequence[str] = ()  # which labels=<name>-<convention> can name
    convention: str | None = None  # the one that it did name

    def read(self, file: LabelFile) -> list[Annotation]:
        """Read a file. Whatever is wrong with it raises a ``UserError`` that names it."""
        with expecting(file.path, f"{self.name} labels"):
            is_text = file.path.suffix.lower() in TEXT_SUFFIXES  # their readers name the line at fault
            if not is_text and self.recognises and not self.recognises(file.content):
                raise UserError(f"{file.path} does not hold {self.name} labels")
            return self.reader(replace(file, convention=self.convention))


_YOLO_CONVENTIONS = (*ANGLE_CONVENTIONS, "cos-sin", "cos-sin-anticlockwise")

FORMATS: tuple[LabelFormat, ...] = (
    LabelFormat("paddleocr", _TXT, scene_text.recognises_paddleocr, scene_text.read_paddleocr, many_images=True),
    LabelFormat("dota", _TXT, dota.recognises, dota.read, dota.write),
    LabelFormat("icdar", _TXT, scene_text.recognises_icdar, scene_text.read_icdar, conventions=("polygon",)),
    LabelFormat("ucas-aod", _TXT, dota.recognises_ucas, dota.read_ucas),
    LabelFormat("labelimg-obb", _TXT, yolo.recognises_labelimg, yolo.read_labelimg),
    LabelFormat("yolo", _TXT, yolo.recognises, yolo.read, yolo.write, conventions=_YOLO_CONVENTIONS),
    LabelFormat("yolo-detect", _TXT, None, yolo.read_upright),
    LabelFormat("yolo-polygon", _TXT, None, yolo.read_polygons),
    LabelFormat("yolo-pixels", _TXT, None, yolo.read_pixels),
    LabelFormat("msra", (".gt",), scene_text.recognises_msra, scene_text.read_msra),
    LabelFormat("hrsc", _XML, hrsc.recognises, hrsc.read),
    LabelFormat("voc", _XML, voc.recognises, voc.read, conventions=ANGLE_CONVENTIONS),
    LabelFormat(
        "cvat", _XML, cvat.recognises, cvat_tracks.read, cvat.write, many_images=True, conventions=ANGLE_CONVENTIONS
    ),
    LabelFormat(
        "label-studio", _JSON, label_studio.recognises, label_studio.read, label_studio.write, many_images=True
    ),
    LabelFormat("x-anylabeling", _JSON, labelme.recognises, labelme.read, labelme.write, conventions=ANGLE_CONVENTIONS),
    LabelFormat("coco", _JSON, coco.recognises, coco.read, coco.write, many_images=True, conventions=coco.CONVENTIONS),
    LabelFormat(
        "geojson", (".geojson", ".json"), gis.recognises_geojson, gis.read, gis.write_geojson, many_images=True
    ),
    LabelFormat("geopackage", (".gpkg",), gis.recognises_binary, gis.read, many_images=True),
    LabelFormat("shapefile", (".shp",), gis.recognises_binary, gis.read, many_images=True),
)
"""In the order in which they are tried: those that are easier to tell come first."""

SUFFIXES = frozenset(suffix for known in FORMATS for suffix in known.suffixes)

_ALIASES = {
    "yolo-obb": "yolo",
    "hrsc2016": "hrsc",
    "icdar2015": "icdar",
    "icdar15": "icdar",
    "msra-td500": "msra",
    "ucas": "ucas-aod",
    "rolabelimg": "voc",
    "dior": "voc",
    "dior-r": "voc",
    "fair1m": "voc",
    "dronevehicle": "voc",
    "labelme": "x-anylabeling",
    "gpkg": "geopackage",
    "shp": "shapefile",
}


def format_named(name: str) -> LabelFormat:
    """Return the format, with its convention if it has one, that ``labels=`` names."""
    wanted = name.lower().replace("_", "-")
    wanted = _ALIASES.get(wanted, wanted)
    for known in FORMATS:
        if wanted == known.name:
            return known
        for convention in known.conventions:
            if wanted == f"{known.name}-{convention}":
                return replace(known, name=wanted, convention=convention)
    raise UserError(f"labels={name} is not a format: choose from {', '.join(known.name for known in FORMATS)}")


def recognise(path: Path, content: Any) -> LabelFormat | None:
    """Tell a file's format from its suffix and content."""
    for known in FORMATS:
        if path.suffix.lower() in known.suffixes and known.recognises and known.recognises(content):
            return known
    return None
