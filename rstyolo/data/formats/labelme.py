"""X-AnyLabeling and LabelMe JSON: a file for each image, whose points are final."""

import math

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


def _read(file: LabelFile) -> list[Annotation]:
    shapes, remarks, headed = [], [], True
    for number, item in enumerate(file.content["shapes"], 1):
        place, kind = f"shape {number}", item.get("shape_type") or "polygon"
        points = numbers(file, place, item["points"])
        if kind == "rectangle" and len(points) == 2:
            corners = between(*points.reshape(4))
        elif kind == "circle":
            corners = rectangle(*points[0], *[2 * math.dist(*points)] * 2)
        elif kind in ("rotation", "oriented_rectangle", "rectangle", "polygon", "quadrilateral"):
            corners = outline(file, place, points)
        else:
            remarks.append(f"{locate(file.path, place)}: a {kind} is no box, and is left out")
            continue
        headed &= kind != "rectangle" and len(points) == 4
        ignored = flag(item.get("difficult")) or flag((item.get("flags") or {}).get("difficult"))
        shapes.append(Shape(corners, item["label"], place, ignored))
    size = stated_size(file, file.content.get("imageWidth"), file.content.get("imageHeight"))
    return [gather(file, shapes, size=size, headed=headed, remarks=remarks)]


FORMAT = Format("x-anylabeling", (".json",), lambda content: isinstance(content, dict) and "shapes" in content, _read)
