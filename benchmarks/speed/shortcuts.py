"""What the faster settings cost in accuracy, on each dataset's validation split."""

import math
from pathlib import Path

from benchmarks.accuracy import headline
from benchmarks.runs import score
from benchmarks.speed.bench import Bench, Row, Rows
from rstyolo import Detector
from rstyolo.data.synthetic.shapes import ensure_shapes
from rstyolo.evaluation.metrics import Metrics

_DATASETS = ("hrsc", "ssdd", "hit-uav", "planes", "shapes")


def score_rows(job: str, before: Metrics, after: Metrics) -> Rows:
    """Compare the scores of a faster setting with those of the default."""
    yield Row(f"{job}: mAP50", "the default", before.map50, after.map50, "")
    yield Row(f"{job}: mAP50-95", "the default", before.map, after.map, "")
    yield Row(f"{job}: MAE_θ", "the default", math.degrees(before.mae_theta), math.degrees(after.mae_theta), "°")


def _other_counts(job: str, data: Path, default: Detector, faster: Detector) -> Row:
    images = sorted((data / "images/val").iterdir())
    differing = sum(len(default(image)) != len(faster(image)) for image in images)
    return Row(f"{job}: of {len(images)} images, those with another count", "", None, differing, "")


def shortcuts(bench: Bench) -> Rows:
    """An int8 export, and ``rect=True``, of the accuracy benchmark's models."""
    for name in _DATASETS:
        data = ensure_shapes() if name == "shapes" else bench.data / name
        model = bench.weights_of(headline(name, "ours", 0))
        int8 = bench.export_int8(model, data)
        default = score(data, bench.folder, model=str(model))
        for label, keys in (("int8", {"model": str(int8)}), ("`rect=True`", {"model": str(model), "rect": True})):
            yield from score_rows(f"{name}, {label}", default, score(data, bench.folder, **keys))
            yield _other_counts(f"{name}, {label}", data, Detector(model), Detector(**keys))
