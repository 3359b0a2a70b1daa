"""Label Studio JSON: percentages of the image, and degrees about the first corner."""

import math
from typing import Any
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from rstyolo.data.formats.base import (
    Annotation,
    Format,
    LabelFile,
    Shape,
    gather,
    locate,
    numbers,
    outline,
    rectangle,
    stated_size,
)
from rstyolo.data.formats.writing import Label, Page, Split, as_rectangle, clockwise

DIFFICULT = "difficult"
"""A region with this as its meta text is ignored."""


def _recognises(content: Any) -> bool:
    first = content[0] if isinstance(content, list) and content else None
    return isinstance(first, dict) and "data" in first and bool({"annotations", "predictions"} & first.keys())


def _corners(file: LabelFile, place: str, value: dict[str, Any], size: tuple[float, float]) -> np.ndarray:
    percent = np.array(size) / 100
    if "points" in value:
        return outline(file, place, numbers(file, place, value["points"]) * percent)
    fields = [value["x"], value["y"], value["width"], value["height"], value.get("rotation") or 0]
    x, y, w, h, degrees = numbers(file, place, fields) * (*percent, *percent, 1)  # to pixels first, then turned
    corners = rectangle(0, 0, w, h, math.radians(degrees))
    return corners - corners[0] + (x, y)


def _results(file: LabelFile, task: dict[str, Any], image: str, remarks: list[str]) -> list[Any] | None:
    """Return the regions of the annotation that counts, or None if the task has not been labelled."""
    if "annotations" not in task:
        remarks.append(f"{file.path}: it holds a model's predictions that nobody has corrected")
    done = [each for each in task.get("annotations", task.get("predictions", [])) if not each.get("was_cancelled")]
    if len(done) > 1:
        remarks.append(f"{locate(file.path, image)}: of {len(done)} annotations, the ground truth or the last is read")
    return sorted(done, key=lambda each: bool(each.get("ground_truth")))[-1]["result"] if done else None


def _task(file: LabelFile, task: dict[str, Any]) -> Annotation | None:
    data = task["data"]
    image = data.get("image") or next((value for value in data.values() if isinstance(value, str)), "")
    remarks: list[str] = []
    if (results := _results(file, task, image, remarks)) is None:
        return None
    regions: dict[object, dict[str, Any]] = {}
    for number, result in enumerate(results):  # a shape and its class may be two results with one id
        if "value" in result:
            region = regions.setdefault(result.get("id", number), {"value": {}})
            region.update(result, value=region["value"] | result["value"])
    shapes, size = [], None
    for number, region in enumerate(regions.values(), 1):
        place, value = f"{image}, region {number}", region["value"]
        if "points" not in value and not {"x", "y", "width", "height"} <= value.keys():
            if region.get("type") not in ("choices", "textarea", "rating"):
                remarks.append(f"{locate(file.path, place)}: a {region.get('type')} is no box, and is left out")
            continue
        if (size := stated_size(file, region["original_width"], region["original_height"])) is None:
            raise file.error(place, "it lacks the image's size")
        names = value.get("rectanglelabels") or value.get("polygonlabels") or value.get("labels") or [""]
        ignored = DIFFICULT in (region.get("meta") or {}).get("text", ())
        shapes.append(Shape(_corners(file, place, value, size) / size, names[0], place, ignored))
    return gather(file, shapes, image=image, size=size, normalised=True, remarks=remarks)


def _read(file: LabelFile) -> list[Annotation]:
    return [record for task in file.content if (record := _task(file, task))]


FORMAT = Format("label-studio", (".json",), _recognises, _read, whole_set=True)


def _region(label: Label, page: Page, number: int) -> dict[str, Any]:
    width, height = page.sample.width, page.sample.height
    percent = 100 / width, 100 / height
    value: dict[str, Any]
    if box := as_rectangle(label.corners):
        x, y = (clockwise(label.corners)[0] * percent).tolist()
        sides = {"width": box[2] * percent[0], "height": box[3] * percent[1]}
        kind, control, value = "rectanglelabels", "label", {"x": x, "y": y, **sides, "rotation": math.degrees(box[4])}
    else:
        kind, control, value = "polygonlabels", "polygon", {"points": (label.corners * percent).tolist()}
    return {
        "id": f"r{number}",
        "type": kind,
        "from_name": control,
        "to_name": "image",
        "original_width": width,
        "original_height": height,
        "image_rotation": 0,
        "value": value | {kind: [label.name]},
        **({"meta": {"text": [DIFFICULT]}} if label.ignored else {}),
        **({} if label.score is None else {"score": label.score}),
    }


def _interface(names: tuple[str, ...]) -> str:
    view = Element("View")
    SubElement(view, "Image", name="image", value="$image")
    for tag, control in (("RectangleLabels", "label"), ("PolygonLabels", "polygon")):
        labels = SubElement(view, tag, name=control, toName="image")
        for name in names:
            SubElement(labels, "Label", value=name)
    indent(view)
    return tostring(view, "unicode")


def write_label_studio(split: Split) -> str:
    """Write ``annotations/<split>.json`` and ``interface.xml``. Predictions arrive as predictions, to be corrected."""
    tasks = []
    for page in split.pages:
        result = [_region(label, page, number) for number, label in enumerate(split.labels(page))]
        address = "/data/local-files/?d=" + quote(f"images/{split.name}/{page.file_name}", errors="surrogateescape")
        kind = "annotations" if page.scores is None else "predictions"
        tasks.append({"data": {"image": address}, kind: [{"result": result}]})
    split.write("interface.xml", _interface(split.names))
    return split.write(f"annotations/{split.name}.json", tasks)
