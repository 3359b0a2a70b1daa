"""X-AnyLabeling and LabelMe JSON: a file for each image, whose points are final."""

import math
from typing import Any

import numpy as np

from rstyolo.data.formats.base import NO_TRACK, Annotation, LabelFile, Shape, from_shapes, is_set, track_id
from rstyolo.data.formats.conventions import extra_angle
from rstyolo.data.formats.shapes import is_upright, polygon_corners, rectangle, rectangle_from_xyxy
from rstyolo.data.formats.writing import Label, OutputImage, Split, as_rectangle

_OUTLINED = ("rotation", "oriented_rectangle", "rectangle", "polygon", "quadrilateral")


def recognises(content: Any) -> bool:
    """Tell such a file by its list of shapes."""
    return isinstance(content, dict) and "shapes" in content


def _corners(file: LabelFile, location: str, item: dict[str, Any], kind: str) -> np.ndarray | None:
    points = file.numbers(location, item["points"])
    if kind == "circle":
        centre, on_rim = points
        diameter = 2 * math.dist(centre, on_rim)
        return rectangle(centre[0], centre[1], diameter, diameter)
    if kind == "rectangle" and (len(points) == 2 or is_upright(points)):
        xyxy = np.concatenate((points.min(0), points.max(0)))
        fields = item | (item.get("attributes") or {})
        theta = extra_angle(file, location, fields.items(), "x-anylabeling")
        if theta or len(points) == 2:
            return rectangle_from_xyxy(xyxy, theta)
    return polygon_corners(file, location, points) if kind in _OUTLINED else None


def read(file: LabelFile) -> list[Annotation]:
    """Read one image's shapes."""
    shapes = []
    remarks = []
    headed = True
    for number, item in enumerate(file.content["shapes"], 1):
        location = f"shape {number}"
        kind = (item.get("shape_type") or "polygon").strip().lower()
        corners = _corners(file, location, item, kind)
        if corners is None:
            remarks.append(file.not_a_box(location, kind))
            continue
        headed &= kind != "rectangle" and len(item["points"]) == 4
        flags = item.get("flags") or {}
        ignored = is_set(item.get("difficult")) or is_set(flags.get("difficult"))
        shapes.append(Shape(corners, item["label"], location, ignored, track_id(item.get("group_id"))))
    size = file.image_size(file.content.get("imageWidth"), file.content.get("imageHeight"))
    return [from_shapes(file, shapes, size=size, headed=headed, remarks=remarks)]


def _item(label: Label, image: OutputImage) -> dict[str, Any]:
    item: dict[str, Any] = {
        "label": label.name,
        "score": label.score,
        "group_id": None if label.track_id == NO_TRACK else label.track_id,
        "difficult": label.ignored,
        "flags": {},
    }
    box = as_rectangle(label.corners, image.size)
    if box is None:
        return item | {"shape_type": "polygon", "points": label.corners.round(4).tolist()}
    return item | {"shape_type": "rotation", "points": box.corners.round(4).tolist(), "direction": box.theta}


def write(split: Split) -> str:
    """Write ``images/<split>/<stem>.json``."""
    for image in split.images:
        width, height = image.size
        content: dict[str, Any] = {
            "version": "2.5.0",
            "flags": {},
            "shapes": [_item(label, image) for label in split.labels(image)],
            "imagePath": image.file_name,
            "imageData": None,
            "imageWidth": width,
            "imageHeight": height,
        }
        split.write(f"images/{split.name}/{image.stem}.json", content)
    return f"images/{split.name}"
