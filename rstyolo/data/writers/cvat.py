"""CVAT for images 1.1."""

import math
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from rstyolo.data.writers.base import Label, Split, as_rectangle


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
