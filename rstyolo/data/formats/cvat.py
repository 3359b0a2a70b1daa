"""CVAT XML, for images or for video: an upright box, then turned about its centre, in degrees."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from rstyolo.data.formats.base import (
    Annotation,
    Format,
    LabelFile,
    Shape,
    between,
    flag,
    gather,
    locate,
    numbers,
    outline,
    rectangle,
    stated_size,
)
from rstyolo.data.formats.writing import Label, Split, as_rectangle


def _corners(file: LabelFile, place: str, item: Element) -> np.ndarray | None:
    def values(*names: str) -> np.ndarray:
        return numbers(file, place, [item.get(name, f"no {name}") for name in names])

    turn = math.radians(numbers(file, place, [item.get("rotation", 0)])[0])
    if item.tag == "box":
        return between(*values("xtl", "ytl", "xbr", "ybr").tolist(), theta=turn)  # type: ignore[misc]
    if item.tag == "ellipse":
        return rectangle(*(values("cx", "cy", "rx", "ry") * (1, 1, 2, 2)).tolist(), theta=turn)  # type: ignore[misc]
    if item.tag == "polygon":
        return outline(file, place, item.attrib["points"].replace(";", ",").split(","))
    return None


def _image(file: LabelFile, name: str, items: Iterable[tuple[Element, str]], **facts: Any) -> Annotation:
    shapes, remarks = [], []
    for number, (item, label) in enumerate(items, 1):
        place = f"{name}, shape {number}"
        if (corners := _corners(file, place, item)) is not None:
            shapes.append(Shape(corners, label, place, flag(item.findtext("attribute[@name='difficult']"))))
        elif item.tag != "tag":
            remarks.append(f"{locate(file.path, place)}: a {item.tag} is no box, and is left out")
    return gather(file, shapes, image=name, remarks=remarks, **facts)


def _read(file: LabelFile) -> list[Annotation]:
    root = file.content
    names = [label.text or "" for label in root.iterfind("meta//labels/label/name")]
    records = [
        _image(
            file,
            image.attrib["name"],
            ((item, item.get("label", "")) for item in image),
            size=stated_size(file, image.get("width"), image.get("height")),
            names=names,
        )
        for image in root.findall("image")
    ]
    frames = defaultdict(list)
    for track in root.findall("track"):
        for item in track:
            if not flag(item.get("outside")):
                frames[int(item.attrib["frame"])].append((item, track.get("label", "")))
    size = stated_size(file, *map(root.findtext, ("meta//original_size/width", "meta//original_size/height")))
    return records + [_image(file, f"frame_{n:06}", items, size=size, names=names) for n, items in frames.items()]


FORMAT = Format("cvat", (".xml",), lambda root: root.tag == "annotations", _read, whole_set=True)


def _add_shape(image: Element, label: Label) -> None:
    common = {"label": label.name, "source": "manual" if label.score is None else "auto", "occluded": "0"}
    if box := as_rectangle(label.corners):
        cx, cy, w, h, theta = box
        edges = {"xtl": cx - w / 2, "ytl": cy - h / 2, "xbr": cx + w / 2, "ybr": cy + h / 2}
        place = {name: f"{value:.4f}" for name, value in edges.items()}
        shape = SubElement(image, "box", common | place, rotation=f"{round(math.degrees(theta), 6) % 360:.6f}")
    else:
        shape = SubElement(image, "polygon", common, points=";".join(f"{x:.4f},{y:.4f}" for x, y in label.corners))
    if label.ignored:
        SubElement(shape, "attribute", name="difficult").text = "true"


def write_cvat(split: Split) -> str:
    """Write ``annotations/<split>.xml``."""
    root = Element("annotations")
    SubElement(root, "version").text = "1.1"
    labels = SubElement(SubElement(SubElement(root, "meta"), "task"), "labels")
    for name in split.names:
        SubElement(SubElement(labels, "label"), "name").text = name
    for number, page in enumerate(split.pages):
        size = {"width": str(page.sample.width), "height": str(page.sample.height)}
        image = SubElement(root, "image", {"id": str(number), "name": page.file_name} | size)
        for label in split.labels(page):
            _add_shape(image, label)
    indent(root)
    return split.write(f"annotations/{split.name}.xml", tostring(root, "utf-8", xml_declaration=True).decode())
