"""Label Studio tasks, and the labelling interface that goes with them."""

import math
from typing import Any
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from rstyolo.data.formats.label_studio import DIFFICULT
from rstyolo.data.writers.base import Label, Page, Split, as_rectangle, clockwise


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
