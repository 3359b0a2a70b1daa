"""COCO JSON, with each box as a polygon."""

from typing import Any

import cv2
import numpy as np

from rstyolo.data.writers.base import Split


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
