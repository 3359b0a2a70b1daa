"""HRSC2016 XML: centre, sides and radians, with a point on the bow. Its ship types are all read as "ship"."""

import math

import numpy as np

from rstyolo.data.formats.base import Annotation, Format, LabelFile, Shape, child_numbers, flag, gather, stated_size
from rstyolo.geometry.boxes import snap_heading, to_corners


def _read(file: LabelFile) -> list[Annotation]:
    shapes, headed = [], True
    for number, ship in enumerate(file.content.iter("HRSC_Object"), 1):
        place = f"object {number}"
        box = child_numbers(file, place, ship, "mbox_cx", "mbox_cy", "mbox_w", "mbox_h", "mbox_ang")
        heading = None
        if ship.findtext("header_x", "").strip():
            x, y = child_numbers(file, place, ship, "header_x", "header_y") - box[:2]
            ahead = x * math.cos(box[4]) + y * math.sin(box[4]) >= 0  # the bow is at an end, never on a side
            heading = snap_heading(box, np.array(box[4] + math.pi * (not ahead)))
        headed &= heading is not None
        shapes.append(Shape(to_corners(box, heading), "ship", place, flag(ship.findtext("difficult"))))
    size = stated_size(file, *map(file.content.findtext, ("Img_SizeWidth", "Img_SizeHeight")))
    return [gather(file, shapes, size=size, headed=headed)]


FORMAT = Format("hrsc", (".xml",), lambda root: root.tag == "HRSC_Image", _read)
