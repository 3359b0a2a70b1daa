"""The keys of ``rstyolo val``."""

from dataclasses import dataclass
from typing import Literal

from rstyolo.options.base import DataOptions, RunOptions, key
from rstyolo.options.detect import DetectOptions


@dataclass(frozen=True, kw_only=True)
class Subject(DataOptions):
    """What is scored."""

    model: str | None = key(None, help="one of our .pt or .onnx files, or a bundled model's name")
    predictions: str | None = key(None, help="in place of a model: a folder of txt files from save_txt save_conf")
    split: Literal["train", "val", "test"] = key("val", help="the images to score")
    ap: Literal["area", "voc07"] | None = key(None, help="voc07 is the 11-point AP; the data YAML's if not given")


@dataclass(frozen=True, kw_only=True)
class ValOptions(RunOptions, DetectOptions, Subject):
    """Score a model, or anyone's saved predictions, against labels."""

    conf: float = key(0.01, help="lowest score to keep", low=0, high=1)
    plots: bool = key(True, help="draw curves, the confusion matrix and the angle errors")
    save_txt: bool = key(False, help="write each image's detections as YOLO-OBB rows")
    save_conf: bool = key(False, help="end those rows with the score")
    save_json: bool = key(False, help="write predictions.jsonl, and DOTA's Task1.zip")
