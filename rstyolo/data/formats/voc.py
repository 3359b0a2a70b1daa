"""Pascal VOC XML and its rotated dialects: roLabelImg's centre and radians, and DIOR-R's corners."""

import math

from rstyolo.data.formats.base import (
    Annotation,
    Format,
    LabelFile,
    Shape,
    between,
    child_numbers,
    flag,
    gather,
    rectangle,
    stated_size,
)

_DIOR = [f"{axis}_{corner}" for corner in ("left_top", "right_top", "right_bottom", "left_bottom") for axis in "xy"]


def _read(file: LabelFile) -> list[Annotation]:
    shapes = []
    for number, item in enumerate(file.content.findall("object"), 1):
        place, name, turned = f"object {number}", item.findtext("name", ""), item.find("robndbox")
        if turned is not None and turned.find("x_left_top") is not None:
            corners, name = child_numbers(file, place, turned, *_DIOR).reshape(4, 2), name.lower()
        elif turned is not None:
            box = child_numbers(file, place, turned, "cx", "cy", "w", "h", "angle")
            if abs(box[4]) > 2 * math.pi + 0.01:
                raise file.error(place, f"the angle {box[4]:g} looks like degrees, but roLabelImg's are radians")
            corners = rectangle(*box)
        elif (level := item.find("bndbox")) is not None:
            corners = between(*child_numbers(file, place, level, "xmin", "ymin", "xmax", "ymax"))
        else:
            raise file.error(place, "it has neither a robndbox nor a bndbox")
        shapes.append(Shape(corners, name, place, flag(item.findtext("difficult"))))
    size = stated_size(file, *map(file.content.findtext, ("size/width", "size/height")))
    return [gather(file, shapes, size=size, headed=False)]


FORMAT = Format("voc", (".xml",), lambda root: root.tag == "annotation", _read)
