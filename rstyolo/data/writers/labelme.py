"""X-AnyLabeling JSON, beside each image."""

from typing import Any

from rstyolo.data.writers.base import Label, Split, as_rectangle, clockwise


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
