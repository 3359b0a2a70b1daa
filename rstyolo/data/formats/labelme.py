"""X-AnyLabeling and LabelMe JSON: a file for each image, whose points are final."""

import math
from typing import Any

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
from rstyolo.data.formats.writing import Label, Split, as_rectangle, clockwise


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


def _shape(label: Label) -> dict[str, Any]:
    box = as_rectangle(label.corners)
    return {
        "label": label.name,
        "score": label.score,
        "points": (clockwise(label.corners) if box else label.corners).round(4).tolist(),
        "group_id": None,
        "difficult": label.ignored,
        "flags": {},
        **({"shape_type": "rotation", "direction": box[4]} if box else {"shape_type": "polygon"}),
    }


def write_x_anylabeling(split: Split) -> str:
    """Write ``images/<split>/<stem>.json``."""
    for page in split.pages:
        size = {"imageWidth": page.sample.width, "imageHeight": page.sample.height}
        shapes = list(map(_shape, split.labels(page)))
        content: dict[str, Any] = {
            "version": "2.5.0",
            "flags": {},
            "shapes": shapes,
            "imagePath": page.file_name,
            "imageData": None,
        }
        split.write(f"images/{split.name}/{page.stem}.json", content | size)
    return f"images/{split.name}"
