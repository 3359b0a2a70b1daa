"""COCO JSON: polygons, upright boxes, CVAT's ``rotation``, and PaddleDetection's five-number boxes."""

import math
from collections import defaultdict
from typing import Any

import cv2
import numpy as np

from rstyolo.data.formats.base import (
    Annotation,
    Format,
    LabelFile,
    Shape,
    flag,
    gather,
    numbers,
    outline,
    rectangle,
    stated_size,
)
from rstyolo.data.formats.writing import Split


def _corners(file: LabelFile, place: str, item: dict[str, Any], remarks: list[str]) -> tuple[np.ndarray, bool]:
    """Return an annotation's corners, and whether their order can say which end is the front."""
    parts, rotation = item.get("segmentation"), (item.get("attributes") or {}).get("rotation")
    if isinstance(parts, list) and any(parts) and not rotation:
        points = [value for part in parts for value in part] if isinstance(parts[0], list) else parts
        return outline(file, place, points), len(points) == 8
    if isinstance(parts, dict) and not flag(item.get("iscrowd")):
        remarks.append(f"{file.path}: run-length masks are read as their upright bbox")
    box = numbers(file, place, item["bbox"])
    if len(box) == 5:
        if abs(box[4]) > math.pi + 0.01 or "bbox_mode" in item:
            raise file.error(place, "a five-number bbox must be centre, sides and clockwise radians; give polygons")
        remarks.append(f"{file.path}: five-number boxes are read as centre, sides and clockwise radians")
        return rectangle(*box), False
    x, y, w, h = box
    turn = math.radians(numbers(file, place, [rotation or 0])[0])
    return rectangle(x + w / 2, y + h / 2, w, h, turn), rotation is not None


def _read(file: LabelFile) -> list[Annotation]:
    names = {
        category["id"]: "" if category["name"] is None else str(category["name"])
        for category in file.content["categories"]
    }
    images = {image["id"]: image for image in file.content["images"]}
    if len(images) < len(file.content["images"]):
        raise file.error("images", "two of them have the same id")
    shapes, remarks, headless = defaultdict(list), defaultdict[object, list[str]](list), set()
    for number, item in enumerate(file.content.get("annotations", ()), 1):
        place, image = f"annotation {item.get('id', number)}", item["image_id"]
        for key, known, section in (("image_id", images, "images"), ("category_id", names, "categories")):
            if item[key] not in known:
                raise file.error(place, f"{key} {item[key]} is not among the file's {section}")
        corners, headed = _corners(file, place, item, remarks[image])
        flags = item.get("iscrowd"), item.get("ignore"), (item.get("attributes") or {}).get("difficult")
        shapes[image].append(Shape(corners, names[item["category_id"]], place, any(map(flag, flags))))
        headless.update([] if headed else [image])
    declared = list(names.values())
    return [
        gather(
            file,
            shapes[key],
            image=image["file_name"],
            size=stated_size(file, image.get("width"), image.get("height")),
            headed=key not in headless,
            names=declared,
            remarks=remarks[key],
        )
        for key, image in images.items()
    ]


def _recognises(content: Any) -> bool:
    return isinstance(content, dict) and {"images", "categories"} <= content.keys()


FORMAT = Format("coco", (".json",), _recognises, _read, whole_set=True)


def write_coco(split: Split) -> str:
    """Write ``annotations/instances_<split>.json``."""
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for number, page in enumerate(split.pages, 1):
        size = {"width": page.sample.width, "height": page.sample.height}
        images.append({"id": number, "file_name": page.file_name, **size})
        for label in split.labels(page):
            low, high = label.corners.min(0), label.corners.max(0)
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": number,
                    "category_id": label.index + 1,
                    "segmentation": [label.corners.round(4).ravel().tolist()],
                    "bbox": np.r_[low, high - low].round(4).tolist(),
                    "area": round(cv2.contourArea((label.corners - low).astype(np.float32)), 2),
                    "iscrowd": int(label.ignored),
                    **({} if label.score is None else {"score": label.score}),
                }
            )
    categories = [{"id": number, "name": name} for number, name in enumerate(split.names, 1)]
    content = {"info": {}, "images": images, "categories": categories, "annotations": annotations}
    return split.write(f"annotations/instances_{split.name}.json", content)
