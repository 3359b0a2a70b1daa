"""The keys of ``rstyolo convert``."""

from dataclasses import dataclass
from typing import Literal

from rstyolo.options.base import DataOptions, key


@dataclass(frozen=True, kw_only=True)
class ConvertOptions(DataOptions):
    """Write a dataset's labels, or a run's predictions, in another format."""

    to: Literal["yolo", "dota", "coco", "cvat", "label-studio", "x-anylabeling", "geojson"] = key(
        help="the format to write"
    )
    out: str | None = key(None, help="a new or empty folder; runs/obb/convert if not given")
    predictions: str | None = key(None, help="write this predict or track run's detections in place of the labels")
    conf: float = key(0.0, help="predictions: lowest score to keep", low=0, high=1)
    images: bool = key(True, help="copy the images too, so that out is a whole dataset")
    verbose: bool = key(True, help="print progress and results")
