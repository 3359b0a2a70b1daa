"""CVAT XML for images: an upright box, then turned about its centre, in degrees. Tracks are in ``cvat_tracks``."""

import math
import re
from collections.abc import Sequence
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from rstyolo.data.formats.base import NO_TRACK, Annotation, LabelFile, Shape, from_shapes, is_set, track_id
from rstyolo.data.formats.conventions import extra_angle
from rstyolo.data.formats.shapes import mask_outline, polygon_corners, rectangle, rectangle_from_xyxy
from rstyolo.data.formats.writing import Label, Rectangle, Split, as_rectangle

ID_ATTRIBUTE = "object_id"
"""CVAT numbers the tracks anew in every export, so their ids travel in an attribute."""

_ATTRIBUTES: tuple[dict[str, Any], ...] = (
    {"name": "difficult", "mutable": True, "input_type": "checkbox", "default_value": "false", "values": ["false"]},
    {"name": ID_ATTRIBUTE, "mutable": False, "input_type": "text", "default_value": "", "values": [""]},
)
FRAME_NAME = re.compile(r"frame_(\d+)(\.\w+)?")


def recognises(root: Element) -> bool:
    """Tell a CVAT file by its root."""
    return root.tag == "annotations"


def _attributes(item: Element) -> dict[str, str]:
    return {child.get("name", ""): child.text or "" for child in item.findall("attribute")}


def _corners(file: LabelFile, location: str, item: Element) -> np.ndarray | None:
    def numbers(*names: str) -> np.ndarray:
        return file.numbers(location, [item.get(name, f"no {name}") for name in names])

    theta = math.radians(file.number(location, item.get("rotation", 0)))
    if item.tag == "box":
        theta = theta or extra_angle(file, location, _attributes(item).items(), "cvat")
        return rectangle_from_xyxy(numbers("xtl", "ytl", "xbr", "ybr"), theta)
    if item.tag == "ellipse":
        cx, cy, radius_x, radius_y = numbers("cx", "cy", "rx", "ry")
        return rectangle(cx, cy, 2 * radius_x, 2 * radius_y, theta)
    if item.tag == "polygon":
        return polygon_corners(file, location, re.split("[,;]", item.attrib["points"]))
    if item.tag == "mask":
        runs = file.numbers(location, item.attrib["rle"].split(","))
        left, top, width = numbers("left", "top", "width")
        points = mask_outline(runs, max(int(width), 1))
        return polygon_corners(file, location, points + np.array([left, top]))
    return None


def read_shape(file: LabelFile, location: str, item: Element, name: str, remarks: list[str]) -> Shape | None:
    """Read a box, ellipse, polygon or mask. Any other shape adds a remark."""
    corners = _corners(file, location, item)
    if corners is None:
        if item.tag != "tag":
            remarks.append(file.not_a_box(location, item.tag))
        return None
    attributes = _attributes(item)
    return Shape(corners, name, location, is_set(attributes.get("difficult")), track_id(attributes.get(ID_ATTRIBUTE)))


def declared_names(root: Element) -> list[str]:
    """Return the classes of the task, in its order."""
    return [name.text or "" for name in root.iterfind("meta//labels/label/name")]


def frame_number(image: Element) -> int | None:
    """Return which frame of a video an ``image`` element describes, if it is named as CVAT names frames."""
    match = FRAME_NAME.fullmatch(image.get("name", ""))
    return int(match[1]) if match else None


def read_images(file: LabelFile) -> list[Annotation]:
    """Read the ``image`` elements."""
    names = declared_names(file.content)
    annotations = []
    for image in file.content.findall("image"):
        image_name = image.attrib["name"]
        remarks: list[str] = []
        shapes = [
            read_shape(file, f"{image_name}, shape {number}", item, item.get("label", ""), remarks)
            for number, item in enumerate(image, 1)
        ]
        annotation = from_shapes(
            file,
            filter(None, shapes),
            image=image_name,
            frame=frame_number(image),
            size=file.image_size(image.get("width"), image.get("height")),
            names=names,
            remarks=remarks,
        )
        annotations.append(annotation)
    return annotations


def source_of(label: Label) -> str:
    """Return CVAT's word for who made a label."""
    return "manual" if label.score is None else "auto"


def add_shape(parent: Element, label: Label, box: Rectangle | None, fields: dict[str, str]) -> None:
    """Add a label as a box or, where there is none, as a polygon. ``fields`` are further XML attributes."""
    fields = fields | {"occluded": "0", "z_order": "0"}
    if box is None:
        points = ";".join(f"{x:.4f},{y:.4f}" for x, y in label.corners)
        shape = SubElement(parent, "polygon", fields, points=points)
    else:
        shape = SubElement(parent, "box", fields)
        shape.set("xtl", f"{box.cx - box.w / 2:.4f}")
        shape.set("ytl", f"{box.cy - box.h / 2:.4f}")
        shape.set("xbr", f"{box.cx + box.w / 2:.4f}")
        shape.set("ybr", f"{box.cy + box.h / 2:.4f}")
        shape.set("rotation", f"{round(math.degrees(box.theta), 6) % 360:.6f}")
    SubElement(shape, "attribute", name="difficult").text = "true" if label.ignored else "false"
    if label.track_id != NO_TRACK:
        SubElement(shape, "attribute", name=ID_ATTRIBUTE).text = str(label.track_id)


def new_document(names: Sequence[str], task_fields: dict[str, object]) -> Element:
    """Return a root whose task has the given fields, and declares the classes and their attributes."""
    root = Element("annotations")
    SubElement(root, "version").text = "1.1"
    task = SubElement(SubElement(root, "meta"), "task")
    for key, value in task_fields.items():
        SubElement(task, key).text = str(value)
    labels = SubElement(task, "labels")
    for name in names:
        label = SubElement(labels, "label")
        SubElement(label, "name").text = name
        SubElement(label, "type").text = "any"
        declared = SubElement(label, "attributes")
        for attribute in _ATTRIBUTES:
            element = SubElement(declared, "attribute")
            for key, value in attribute.items():
                SubElement(element, key).text = "\n".join(value) if isinstance(value, list) else str(value)
    return root


def write_document(split: Split, relative: str, root: Element) -> str:
    """Write the XML, and the classes in the form that CVAT's "Raw" label editor takes."""
    labels = [{"name": name, "type": "any", "attributes": _ATTRIBUTES} for name in split.names]
    split.write("cvat_labels.json", labels)
    indent(root)
    return split.write(relative, tostring(root, "utf-8", xml_declaration=True).decode())


def write(split: Split) -> str:
    """Write ``annotations/<split>.xml``."""
    root = new_document(split.names, {"name": split.name, "size": len(split.images), "mode": "annotation"})
    for number, image in enumerate(split.images):
        width, height = image.size
        element = SubElement(root, "image", id=str(number), name=image.file_name, width=str(width), height=str(height))
        for label in split.labels(image):
            box = as_rectangle(label.corners, image.size)
            add_shape(element, label, box, {"label": label.name, "source": source_of(label)})
    return write_document(split, f"annotations/{split.name}.xml", root)
