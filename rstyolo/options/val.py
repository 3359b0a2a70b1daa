"""The keys of ``rstyolo val``."""

from dataclasses import dataclass
from typing import Literal

from rstyolo.options.base import DataOptions, RunOptions, key
from rstyolo.options.detect import DetectOptions

LOWEST_CONF = 0.01
"""Validation keeps detections down to this score, so that the precision-recall curve is whole."""


@dataclass(frozen=True, kw_only=True)
class ScoringOptions(DataOptions):
    """What is scored, and how."""

    model: str | None = key(None, help="a model file, or a bundled model's name")
    predictions: str | None = key(None, help="in place of a model: a folder of txt files from save_txt save_conf")
    split: Literal["train", "val", "test"] = key("val", help="the images to score")
    ap: Literal["area", "voc07"] | None = key(None, help="voc07 is the 11-point AP; the data YAML's if not given")
    precision: float | None = key(
        None, help="print the score threshold that reaches this precision, such as 0.99", low=0, high=1
    )
    single_cls: bool = key(False, help="score all classes as one, with no symmetry: or round:")


@dataclass(frozen=True, kw_only=True)
class ValOptions(RunOptions, DetectOptions, ScoringOptions):
    """Score a model, or anyone's saved predictions, against labels."""

    conf: float | None = key(  # type: ignore[assignment]
        None,
        help="score threshold; if not given, mAP counts scores from 0.01, and P and R are at the best F1",
        low=0,
        high=1,
    )
    plots: bool = key(True, help="draw curves, the confusion matrix and the angle errors")
    save_txt: bool = key(False, help="write each image's detections as YOLO-OBB rows")
    save_conf: bool = key(False, help="end those rows with the score")
    save_json: bool = key(False, help="write predictions.jsonl, and DOTA's Task1.zip")

    @property
    def lowest_conf(self) -> float:
        """The lowest score that is kept."""
        return LOWEST_CONF if self.conf is None else self.conf
