"""COCO JSON: polygons, masks, upright boxes, CVAT's ``rotation``, and five-number boxes in a named convention."""

import math
import re
from collections import defaultdict
from typing import Any

import cv2
import numpy as np

from rstyolo.data.formats.base import NO_TRACK, Annotation, LabelFile, Shape, from_shapes, is_set, track_id
from rstyolo.data.formats.conventions import (
    ANGLE_CONVENTIONS,
    ANGLE_UNITS,
    check_radians,
    clockwise_radians,
    extra_angle,
    find_angle,
    list_conventions,
    name_words,
)
from rstyolo.data.formats.shapes import is_upright, mask_outline, polygon_corners, rectangle
from rstyolo.data.formats.writing import Label, Split

CONVENTIONS = (*ANGLE_CONVENTIONS, "odtk", "mvtec")

_DETECTRON2_ROTATED = 4  # BoxMode.XYWHA_ABS
_DETECTRON2_XYXY = 0
_BOX_WORDS = {"bbox", "box", "rbox", "rbbox", "robndbox", "obb", "poly", "polygon", "points", "quad", "corners"}
_FIVE_NUMBER_ADVICE = (
    "Name the convention:"
    "\n  labels=coco-odtk: xmin, ymin, w, h, then turned clockwise about the centre, in radians (NVIDIA ODTK)"
    "\n  labels=coco-mvtec: the centre's row and column, w, h, and radians anticlockwise (MVTec Screws)"
    "\nor, for cx, cy, w, h and an angle (PaddleDetection: coco-radians; detectron2: coco-degrees-anticlockwise):"
) + list_conventions("coco", ANGLE_UNITS)


def recognises(content: Any) -> bool:
    """Tell a COCO file by its sections."""
    return isinstance(content, dict) and {"images", "categories"} <= content.keys()


def _decode_counts(text: str) -> list[int]:
    """Return the run lengths in COCO's compressed form: signed 5-bit groups, each run relative to the second before."""
    counts: list[int] = []
    value = shift = 0
    for character in text:
        group = ord(character) - 48
        value |= (group & 31) << shift
        shift += 5
        if group & 32:  # more groups follow
            continue
        if group & 16:  # the sign
            value -= 1 << shift
        counts.append(value + counts[-2] if len(counts) > 2 else value)
        value = shift = 0
    return counts


def _segmentation_points(file: LabelFile, location: str, item: dict[str, Any]) -> Any:
    """Return the points of an annotation's polygons or mask; none for a crowd's mask, whose bbox is the region."""
    segmentation = item.get("segmentation") or []
    if isinstance(segmentation, dict):
        if is_set(item.get("iscrowd")):
            return []
        counts = segmentation["counts"]
        runs = file.numbers(location, _decode_counts(counts) if isinstance(counts, str) else counts)
        height = max(int(segmentation["size"][0]), 1)
        return mask_outline(runs, height)[:, ::-1].ravel()  # COCO's lines are columns
    if segmentation and isinstance(segmentation[0], list):
        return [value for part in segmentation for value in part]
    return segmentation


def _five_number_corners(file: LabelFile, location: str, box: np.ndarray, convention: str | None) -> np.ndarray:
    first, second, w, h, angle = box
    if convention == "odtk":
        return rectangle(first + w / 2, second + h / 2, w, h, check_radians(file, location, angle))
    if convention == "mvtec":  # rows and columns count from the centre of the first pixel
        return rectangle(second + 0.5, first + 0.5, w, h, -angle)
    if convention in ANGLE_UNITS:
        return rectangle(first, second, w, h, clockwise_radians(file, location, angle, convention))
    raise file.error(location, f"the box has five numbers, and tools differ in what they mean. {_FIVE_NUMBER_ADVICE}")


def _rotated_box(file: LabelFile, location: str, fields: dict[str, Any]) -> np.ndarray | None:
    """Return the numbers of a field such as ``bbox`` or ``rbox`` that holds more than an upright box's four."""
    for name, value in fields.items():
        if not isinstance(value, list | dict | str) or not name_words(name) & _BOX_WORDS:
            continue
        if isinstance(value, list):
            if np.size(value) > 4:
                return file.numbers(location, value).ravel()
        elif len(re.findall(r"\d+", str(value))) >= 4:
            raise file.error(location, f"{name} may hold a box, in a layout that rstyolo does not know")
    return None


def _corners(file: LabelFile, location: str, item: dict[str, Any]) -> tuple[np.ndarray, bool]:
    """Return an annotation's corners, and whether their order can say which end is the front."""
    attributes = item.get("attributes") or {}
    fields = item | attributes
    cvat_rotation = attributes.get("rotation")
    points = _segmentation_points(file, location, item)
    if len(points) == 5:  # some converters keep a rotated box here
        return _five_number_corners(file, location, file.numbers(location, points), file.convention), False
    if len(points) and not is_set(cvat_rotation):
        corners = polygon_corners(file, location, points)
        # Many tools fill in the upright box's outline, and keep the angle elsewhere.
        if not is_upright(corners) or not _may_be_turned(file, location, fields):
            return corners, len(points) == 8
    rotated = _rotated_box(file, location, fields)
    if rotated is not None and len(rotated) == 5:
        is_detectron2 = item.get("bbox_mode") == _DETECTRON2_ROTATED
        convention = file.convention or ("degrees-anticlockwise" if is_detectron2 else None)
        return _five_number_corners(file, location, rotated, convention), False
    if rotated is not None:
        return polygon_corners(file, location, rotated), len(rotated) == 8
    x, y, w, h = file.numbers(location, item["bbox"])
    if item.get("bbox_mode") == _DETECTRON2_XYXY:
        w, h = w - x, h - y
    if is_set(cvat_rotation) and file.convention is None:
        theta = math.radians(file.number(location, cvat_rotation))
    else:
        theta = extra_angle(file, location, fields.items(), "coco")
    return rectangle(x + w / 2, y + h / 2, w, h, theta), cvat_rotation is not None


def _may_be_turned(file: LabelFile, location: str, fields: dict[str, Any]) -> bool:
    rotated = _rotated_box(file, location, fields)
    if rotated is None:
        return find_angle(fields.items()) is not None
    return len(rotated) != 5 or abs(math.remainder(rotated[4], math.pi / 2)) > 1e-3


def _shape(item: dict[str, Any], corners: np.ndarray, name: str, location: str) -> Shape:
    fields = item | (item.get("attributes") or {})
    ignored = any(is_set(fields.get(flag)) for flag in ("iscrowd", "is_crowd", "ignore", "difficult"))
    return Shape(corners, name, location, ignored, track_id(fields.get("track_id")))


def read(file: LabelFile) -> list[Annotation]:
    """Read the annotations of every image."""
    categories = file.content["categories"]
    names = {category["id"]: "" if category["name"] is None else str(category["name"]) for category in categories}
    images = {image["id"]: image for image in file.content["images"]}
    if len(images) < len(file.content["images"]):
        raise file.error("images", "two of them have the same id")
    if len(names) < len(categories):
        raise file.error("categories", "two of them have the same id")
    shapes = defaultdict(list)
    without_front = set()
    for number, item in enumerate(file.content.get("annotations", ()), 1):
        location = f"annotation {item.get('id', number)}"
        image_id = item["image_id"]
        if image_id not in images:
            raise file.error(location, f"image_id {image_id} is not among the file's images")
        if item["category_id"] not in names:
            raise file.error(location, f"category_id {item['category_id']} is not among the file's categories")
        corners, headed = _corners(file, location, item)
        shapes[image_id].append(_shape(item, corners, names[item["category_id"]], location))
        if not headed:
            without_front.add(image_id)
    declared = list(names.values())
    return [
        from_shapes(
            file,
            shapes[image_id],
            image=image["file_name"],
            size=file.image_size(image.get("width"), image.get("height")),
            headed=image_id not in without_front,
            names=declared,
        )
        for image_id, image in images.items()
    ]


def _item(label: Label) -> dict[str, Any]:
    low = label.corners.min(0)
    sides = label.corners.max(0) - low
    item = {
        "category_id": label.class_index + 1,
        "segmentation": [label.corners.round(4).ravel().tolist()],
        "bbox": np.concatenate((low, sides)).round(4).tolist(),
        "area": round(cv2.contourArea((label.corners - low).astype(np.float32)), 2),
        "iscrowd": int(label.ignored),
    }
    if label.score is not None:
        item["score"] = label.score
    if label.track_id != NO_TRACK:
        item["attributes"] = {"track_id": label.track_id}
    return item


def write(split: Split) -> str:
    """Write ``annotations/instances_<split>.json``."""
    images = []
    annotations: list[dict[str, Any]] = []
    for image_id, image in enumerate(split.images, 1):
        width, height = image.size
        images.append({"id": image_id, "file_name": image.file_name, "width": width, "height": height})
        for label in split.labels(image):
            annotations.append({"id": len(annotations) + 1, "image_id": image_id} | _item(label))
    categories = [{"id": number, "name": name} for number, name in enumerate(split.names, 1)]
    content = {"info": {}, "images": images, "categories": categories, "annotations": annotations}
    return split.write(f"annotations/instances_{split.name}.json", content)
