"""Pascal VOC XML and its rotated dialects: roLabelImg, DIOR-R, FAIR1M, DroneVehicle and CVAT's export."""

import itertools
import math
import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np

from rstyolo.data.formats.base import Annotation, LabelFile, Shape, from_shapes, is_set, track_id
from rstyolo.data.formats.conventions import check_radians, extra_angle, name_words
from rstyolo.data.formats.shapes import is_upright, polygon_corners, rectangle, rectangle_from_xyxy

_DIOR_TAGS = [
    f"{axis}_{corner}" for corner in ("left_top", "right_top", "right_bottom", "left_bottom") for axis in "xy"
]
_UPRIGHT_TAGS = ("xmin", "ymin", "xmax", "ymax")
_GEOMETRY_WORDS = {
    *("x", "y", "cx", "cy", "xmin", "point", "points", "pt", "poly", "polygon", "corner", "corners", "quad"),
    *("vertex", "vertices", "segm", "segmentation", "box", "bbox", "rbox", "rbbox", "obb", "robndbox"),
}
_DIGIT = re.compile(r"\d")


def recognises(root: Element) -> bool:
    """Tell a VOC file by its root."""
    return root.tag == "annotation"


def child_numbers(file: LabelFile, location: str, element: Element, *tags: str) -> np.ndarray:
    """Return the numbers in the named children of an XML element."""
    return file.numbers(location, [element.findtext(tag, f"no {tag}") for tag in tags])


def _descendants(element: Element) -> Iterator[Element]:
    """Yield an element and all below it, except the ``part`` elements with which VOC marks heads and hands."""
    yield element
    for child in element:
        if child.tag != "part":
            yield from _descendants(child)


def _fields(item: Element) -> dict[str, str]:
    """Return all of an object's named values: its elements' text and attributes, and CVAT's list of attributes."""
    fields: dict[str, str] = {}
    for element in _descendants(item):
        fields |= element.attrib
        if element.tag == "attribute":
            fields[element.findtext("name", "")] = element.findtext("value", "")
        elif element.text and element.text.strip():
            fields[element.tag] = element.text.strip()
    return fields


def _split_coordinates(text: str | None) -> list[str]:
    return re.findall(r"[^\s,;()\[\]]+", text or "")


def _polygon_coordinates(element: Element) -> list[str]:
    """Return x1, y1, x2 … if an element holds a polygon in any of the usual ways, else nothing."""
    if element.find(_DIOR_TAGS[0]) is not None:
        return [element.findtext(tag, f"no {tag}") for tag in _DIOR_TAGS]
    if element.find("x3") is not None:
        first = 0 if element.find("x0") is not None else 1
        numbers = itertools.takewhile(lambda number: element.find(f"x{number}") is not None, itertools.count(first))
        return [element.findtext(f"{axis}{number}", f"no {axis}{number}") for number in numbers for axis in "xy"]
    points = element.findall("point") or element.findall("pt")
    if len(points) > 1:
        return [value for point in points for text in point.itertext() for value in _split_coordinates(text)]
    return _split_coordinates(element.text) if element.tag in ("polygon", "points") else []


def _may_be_geometry(name: str, text: str) -> bool:
    words = name_words(name)
    return bool(words & _GEOMETRY_WORDS and _DIGIT.search(text)) and words.isdisjoint(("id", "count", "score"))


def _refuse_unread_geometry(file: LabelFile, location: str, item: Element) -> None:
    """Refuse an object that may hold more geometry than the upright box that is about to be read."""
    for name, value in _fields(item).items():
        if name not in _UPRIGHT_TAGS and _may_be_geometry(name, value):
            raise file.error(location, f"<{name}> may hold a box, in a layout that rstyolo does not know")
    for element in item:
        if _may_be_geometry(element.tag, "".join(element.itertext())):
            raise file.error(location, f"<{element.tag}> may hold a box, in a layout that rstyolo does not know")


def _upright_corners(file: LabelFile, location: str, item: Element, box: Element) -> np.ndarray:
    xyxy = child_numbers(file, location, box, *_UPRIGHT_TAGS)
    cvat_rotation = item.findtext("attributes/attribute[name='rotation']/value")
    if is_set(cvat_rotation) and file.convention is None:
        return rectangle_from_xyxy(xyxy, math.radians(file.number(location, cvat_rotation)))
    return rectangle_from_xyxy(xyxy, extra_angle(file, location, _fields(item).items(), "voc"))


def _corners(file: LabelFile, location: str, item: Element) -> np.ndarray | None:
    """Return an object's corners, from the most exact geometry that it has; None if it is a single point."""
    if item.findtext("coordinate", "pixel").strip() != "pixel":
        raise file.error(location, f"its coordinates are in {item.findtext('coordinate')}, and only pixel is read")
    polygons = [coordinates for element in _descendants(item) if (coordinates := _polygon_coordinates(element))]
    outlines = [polygon_corners(file, location, coordinates) for coordinates in polygons]
    turned = [corners for corners in outlines if not is_upright(corners)]
    if turned:
        return turned[0]
    rotated_box = item.find("robndbox[cx]")
    if rotated_box is not None:
        cx, cy, w, h, angle = child_numbers(file, location, rotated_box, "cx", "cy", "w", "h", "angle")
        return rectangle(cx, cy, w, h, check_radians(file, location, angle))
    if outlines:
        return outlines[0]
    upright_box = item.find("bndbox")
    if upright_box is None and item.find("point") is not None:
        return None
    _refuse_unread_geometry(file, location, item)
    if upright_box is None:
        raise file.error(location, "it has no robndbox, bndbox or polygon")
    return _upright_corners(file, location, item, upright_box)


def _class_name(item: Element) -> str:
    name = item.findtext("name") or item.findtext("possibleresult/name", "")
    is_dior = item.find(f"robndbox/{_DIOR_TAGS[0]}") is not None
    return name.lower() if is_dior else name  # DIOR-R spells one class in several cases


def read(file: LabelFile) -> list[Annotation]:
    """Read one image's objects."""
    root = file.content
    items = list(root.iter("object"))
    if not items:
        _refuse_unread_geometry(file, "its root, which has no <object>", root)
    shapes = []
    remarks = []
    for number, item in enumerate(items, 1):
        location = f"object {number}"
        corners = _corners(file, location, item)
        if corners is None:
            remarks.append(file.not_a_box(location, "point"))
            continue
        track = track_id(item.findtext("attributes/attribute[name='track_id']/value"))
        shapes.append(Shape(corners, _class_name(item), location, is_set(item.findtext("difficult")), track))
    size = file.image_size(root.findtext("size/width"), root.findtext("size/height"))
    return [from_shapes(file, shapes, size=size, headed=False, remarks=remarks)]
