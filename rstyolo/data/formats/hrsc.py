"""HRSC2016 XML: centre, sides and radians, with a point on the bow. Its ship types are all read as "ship"."""

import math
from xml.etree.ElementTree import Element

import numpy as np

from rstyolo.data.formats.base import Annotation, LabelFile, Shape, from_shapes, is_set
from rstyolo.data.formats.conventions import check_radians
from rstyolo.data.formats.voc import child_numbers
from rstyolo.geometry.boxes import snap_heading, to_box_frame, to_corners


def recognises(root: Element) -> bool:
    """Tell an HRSC2016 file by its root."""
    return root.tag == "HRSC_Image"


def _heading(file: LabelFile, location: str, ship: Element, box: np.ndarray) -> np.ndarray | None:
    if not ship.findtext("header_x", "").strip():
        return None
    bow_x, bow_y = child_numbers(file, location, ship, "header_x", "header_y")
    along, _ = to_box_frame(bow_x, bow_y, box)  # the bow is at an end, never on a side
    theta = box[4]
    return snap_heading(box, np.array(theta if along >= 0 else theta + math.pi))


def read(file: LabelFile) -> list[Annotation]:
    """Read one image's ships."""
    root = file.content
    shapes = []
    headed = True
    for number, ship in enumerate(root.iter("HRSC_Object"), 1):
        location = f"object {number}"
        box = child_numbers(file, location, ship, "mbox_cx", "mbox_cy", "mbox_w", "mbox_h", "mbox_ang")
        check_radians(file, location, box[4])
        heading = _heading(file, location, ship, box)
        headed &= heading is not None
        shapes.append(Shape(to_corners(box, heading), "ship", location, is_set(ship.findtext("difficult"))))
    size = file.image_size(root.findtext("Img_SizeWidth"), root.findtext("Img_SizeHeight"))
    return [from_shapes(file, shapes, size=size, headed=headed)]
