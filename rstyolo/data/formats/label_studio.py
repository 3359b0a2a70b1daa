"""Label Studio JSON: percentages of the image, and degrees about the first corner.

Its ``image_rotation`` turns the view only: regions are stored in the unturned image.
"""

import math
from typing import Any
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from rstyolo.data.formats.base import Annotation, LabelFile, Shape, from_shapes, locate
from rstyolo.data.formats.shapes import polygon_corners, rectangle
from rstyolo.data.formats.writing import Label, OutputImage, Split, as_rectangle, fit_rectangle
from rstyolo.geometry.boxes import clockwise, from_corners, to_corners

_DIFFICULT_NOTE = "difficult"
_CORNERS_NOTE = "corners:"  # starts the note that keeps a label which had to be changed to fit under 100%
_CLASS_KEYS = ("rectanglelabels", "polygonlabels", "ellipselabels", "labels")
_WHOLE_IMAGE_RESULTS = ("choices", "textarea", "rating")
_CAPPED = ("x", "y", "width", "height")

Size = tuple[float, float]


def recognises(content: Any) -> bool:
    """Tell a list of tasks, as the export format "JSON" gives it."""
    if not (isinstance(content, list) and content and isinstance(content[0], dict)):
        return False
    return any("data" in task and ("annotations" in task or "predictions" in task) for task in content)


def _corners(file: LabelFile, location: str, value: dict[str, Any], size: Size) -> np.ndarray:
    """Return a region's corners in pixels. Percentages become pixels first, and only then are turned."""
    pixels_per_percent = np.array(size) / 100

    def pixels(x_key: str, y_key: str) -> np.ndarray:
        return file.numbers(location, [value[x_key], value[y_key]]) * pixels_per_percent

    if "points" in value:
        return polygon_corners(file, location, file.numbers(location, value["points"]) * pixels_per_percent)
    theta = math.radians(file.number(location, value.get("rotation") or 0))
    anchor = pixels("x", "y")
    if "radiusX" in value:
        w, h = 2 * pixels("radiusX", "radiusY")
        return rectangle(0, 0, w, h, theta) + anchor
    w, h = pixels("width", "height")
    corners = rectangle(0, 0, w, h, theta)
    return corners - corners[0] + anchor


def _restore(file: LabelFile, location: str, corners: np.ndarray, note: str, size: Size) -> np.ndarray:
    """Undo what was done to fit a label under 100%. If the region has been edited since, only its front is restored."""
    original = file.numbers(location, note.removeprefix(_CORNERS_NOTE).split()).reshape(4, 2)
    written = _corners(file, location, _capped_value(original, size), size)
    if abs(written - corners).max() < 0.01:
        return original
    orders = [np.roll(corners, -first, 0) for first in range(4)]
    front = fit_rectangle(original).theta
    return max(orders, key=lambda order: math.cos(fit_rectangle(order).theta - front))


def _results(file: LabelFile, task: dict[str, Any], image: str, remarks: list[str]) -> list[Any] | None:
    """Return the results of the annotation that counts, or None if the task has not been labelled."""
    if "annotations" in task:
        annotations = task["annotations"]
    else:
        annotations = task.get("predictions", [])
        remarks.append(f"{file.path}: it holds a model's predictions that nobody has corrected")
    finished = [annotation for annotation in annotations if not annotation.get("was_cancelled")]
    if not finished:
        return None
    if len(finished) > 1:
        where = locate(file.path, image)
        remarks.append(f"{where}: of {len(finished)} annotations, the ground truth or the last is read")
    ground_truth = [annotation for annotation in finished if annotation.get("ground_truth")]
    return (ground_truth or finished)[-1]["result"]


def _regions(results: list[Any]) -> list[dict[str, Any]]:
    """Merge the results that have one id: a shape and its class may be two."""
    regions: dict[object, dict[str, Any]] = {}
    for number, result in enumerate(results):
        if "value" in result:
            region = regions.setdefault(result.get("id", number), {"value": {}})
            region.update(result, value=region["value"] | result["value"])
    return list(regions.values())


def _shape(file: LabelFile, location: str, region: dict[str, Any], size: Size) -> Shape:
    value = region["value"]
    corners = _corners(file, location, value, size)
    notes = (region.get("meta") or {}).get("text", ())
    for note in notes:
        if note.startswith(_CORNERS_NOTE):
            corners = _restore(file, location, corners, note, size)
    names = next((value[key] for key in _CLASS_KEYS if value.get(key)), [""])
    return Shape(corners / size, names[0], location, _DIFFICULT_NOTE in notes)


def _read_task(file: LabelFile, task: dict[str, Any]) -> Annotation | None:
    data = task["data"]
    image = data.get("image") or next((value for value in data.values() if isinstance(value, str)), "")
    remarks: list[str] = []
    results = _results(file, task, image, remarks)
    if results is None:
        return None
    shapes = []
    size = None
    for number, region in enumerate(_regions(results), 1):
        location = f"{image}, region {number}"
        if region["value"].keys().isdisjoint(("points", "height", "radiusX")):
            if region.get("type") not in _WHOLE_IMAGE_RESULTS:
                remarks.append(file.not_a_box(location, region.get("type")))
            continue
        size = file.image_size(region["original_width"], region["original_height"])
        if size is None:
            raise file.error(location, "it lacks the image's size")
        shapes.append(_shape(file, location, region, size))
    return from_shapes(file, shapes, image=image, size=size, normalised=True, remarks=remarks)


def read(file: LabelFile) -> list[Annotation]:
    """Read the tasks that have been labelled."""
    annotations = (_read_task(file, task) for task in file.content)
    return [annotation for annotation in annotations if annotation is not None]


def _rectangle_value(corners: np.ndarray, size: Size) -> dict[str, Any]:
    box = fit_rectangle(corners)
    percent = 100 / np.array(size)
    x, y = (box.corners[0] * percent).tolist()
    width, height = (percent * (box.w, box.h)).tolist()
    return {"x": x, "y": y, "width": width, "height": height, "rotation": math.degrees(box.theta)}


def _excess(value: dict[str, Any]) -> float:
    """Return by how many percent a region is over Label Studio's limit of 100."""
    numbers = np.ravel(value["points"]) if "points" in value else np.array([value[key] for key in _CAPPED])
    return float((numbers - 100).clip(0).sum())


def _capped_value(corners: np.ndarray, size: Size) -> dict[str, Any]:
    """Describe the rectangle round a label from a corner that lies under 100%. If none does, it is cut to fit."""
    box_corners = to_corners(from_corners(clockwise(corners))[0])
    choices = [_rectangle_value(np.roll(box_corners, -first, 0), size) for first in range(4)]
    best = min(choices, key=lambda value: (_excess(value), value["x"] + value["y"]))
    return best | {key: min(best[key], 100.0) for key in _CAPPED}


def _result(label: Label, image: OutputImage, number: int) -> dict[str, Any]:
    notes = [_DIFFICULT_NOTE] if label.ignored else []
    if as_rectangle(label.corners, image.size) is None:
        value = {"points": (label.corners * 100 / image.size).tolist()}
    else:
        value = _rectangle_value(label.corners, image.size)
    if _excess(value):
        original = label.corners.round(4)
        value = _capped_value(original, image.size)
        notes.append(" ".join([_CORNERS_NOTE, *map(str, original.flat)]))
    kind, control = ("polygonlabels", "polygon") if "points" in value else ("rectanglelabels", "label")
    width, height = image.size
    result = {
        "id": f"r{number}",
        "type": kind,
        "from_name": control,
        "to_name": "image",
        "original_width": width,
        "original_height": height,
        "image_rotation": 0,
        "value": value | {kind: [label.name]},
    }
    if notes:
        result["meta"] = {"text": notes}
    if label.score is not None:
        result["score"] = label.score
    return result


def _interface(names: tuple[str, ...]) -> str:
    view = Element("View")
    SubElement(view, "Image", name="image", value="$image")
    for tag, control in (("RectangleLabels", "label"), ("PolygonLabels", "polygon")):
        labels = SubElement(view, tag, name=control, toName="image")
        for name in names:
            SubElement(labels, "Label", value=name)
    indent(view)
    return tostring(view, "unicode")


def write(split: Split) -> str:
    """Write ``annotations/<split>.json`` and ``interface.xml``. Predictions arrive as predictions, to be corrected."""
    tasks = []
    for image in split.images:
        results = [_result(label, image, number) for number, label in enumerate(split.labels(image))]
        path = quote(f"images/{split.name}/{image.file_name}", errors="surrogateescape")
        section = "annotations" if image.scores is None else "predictions"
        tasks.append({"data": {"image": f"/data/local-files/?d={path}"}, section: [{"result": results}]})
    split.write("interface.xml", _interface(split.names))
    return split.write(f"annotations/{split.name}.json", tasks)
