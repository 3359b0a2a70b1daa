"""The loss, the scorer and NMS, on crowds. Each side of a memory figure runs in a process of its own."""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import psutil
import shapely
import torch

from benchmarks.speed.bench import Bench, Row, Rows, timed
from rstyolo.data.records import Dataset, Labels, Sample
from rstyolo.evaluation.matching import THRESHOLDS
from rstyolo.evaluation.metrics import evaluate
from rstyolo.geometry.boxes import to_corners
from rstyolo.geometry.nms import nms
from rstyolo.models.architecture import read_architecture
from rstyolo.models.model import RSTModel
from rstyolo.nn.candidates import square_levels
from rstyolo.options.method import Method
from rstyolo.structures.detections import Detections
from rstyolo.training.augment import Instances
from rstyolo.training.loss import DetectionLoss
from rstyolo.training.targets import make_targets
from rstyolo.utils.offline import import_ultralytics

_SIDE, _IMAGES, _OBJECTS, _CLASSES = 1024, 2, 1000, 15
Work = Callable[[], object]


def _boxes(count: int, seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).uniform((0, 0, 20, 8, -1.5), (_SIDE, _SIDE, 50, 20, 1.5), (count, 5))


def _guesses(boxes: np.ndarray, each: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(1)
    count = each * len(boxes)
    noise = rng.normal(0, (2, 2, 2, 1, 0.05), (count, 5))
    return boxes.repeat(each, 0) + noise, rng.random(count)


def _loss(ours: bool) -> Work:
    """Forward and backward from the head's outputs. Of the stock loss's two branches, only one is counted."""
    images = torch.rand(_IMAGES, 3, _SIDE, _SIDE)
    count = _IMAGES * _OBJECTS
    boxes = _boxes(count)
    batch_idx = np.arange(count) // _OBJECTS
    classes = np.arange(count) % _CLASSES
    if ours:
        model = RSTModel(read_architecture("rst26n.yaml"), _CLASSES, Method())
        with torch.no_grad():
            predictions = model(images)
        for output in (predictions.boxes, predictions.logits, predictions.code):
            output.requires_grad_()
        instances = Instances(boxes, classes, np.full(count, np.nan), np.zeros(count, bool), np.arange(count))
        levels = square_levels(_SIDE, model.head.level_strides)
        criterion = DetectionLoss(Method(), model.head.orientation)

        def work() -> None:
            targets = make_targets(instances, batch_idx, _IMAGES, levels)  # the loader's share counts too
            sum(criterion(predictions, targets).values()).backward()

        return work
    from ultralytics.cfg import get_cfg
    from ultralytics.nn.tasks import OBBModel
    from ultralytics.utils.loss import v8OBBLoss

    stock = OBBModel("yolo26n-obb.yaml", nc=_CLASSES, verbose=False)
    stock.args = get_cfg()
    with torch.no_grad():
        outputs = stock(images)["one2many"]
    for name in ("boxes", "scores", "angle"):
        outputs[name].requires_grad_()
    columns = {"batch_idx": batch_idx, "cls": classes, "bboxes": boxes / ([_SIDE] * 4 + [1])}
    labels = {name: torch.from_numpy(column).float() for name, column in columns.items()}
    return lambda: v8OBBLoss(stock).loss(outputs, labels)[0].sum().backward()


def _nms(ours: bool, count: int) -> Work:
    boxes, scores = _guesses(_boxes(count // 30), 30)
    if ours:
        return lambda: nms(boxes, scores, 0.3)
    from ultralytics.utils.metrics import batch_probiou
    from ultralytics.utils.nms import TorchNMS

    return lambda: TorchNMS.fast_nms(torch.tensor(boxes).float(), torch.tensor(scores), 0.7, iou_func=batch_probiou)


def _shapely_scorer(samples: list[Sample], detections: list[Detections]) -> None:
    """As DOTA's devkit matches: envelopes first, then polygons, but once for all ten thresholds."""
    for sample, found in zip(samples, detections, strict=True):
        labels, taken = shapely.polygons(sample.labels.corners), np.zeros((len(THRESHOLDS), len(sample.labels)), bool)
        tree, areas = shapely.STRtree(labels), shapely.area(labels)
        for shape in shapely.polygons(found.corners[np.argsort(-found.conf)]):
            if len(near := tree.query(shape)):
                shared = shapely.area(shapely.intersection(labels[near], shape))
                iou = shared / (areas[near] + shape.area - shared)
                taken[iou.max() > THRESHOLDS, near[iou.argmax()]] = True


def _score(ours: bool) -> Work:
    truths = [_boxes(200, seed) for seed in range(100)]
    samples = [
        Sample(Path(), _SIDE, _SIDE, Labels(to_corners(x), np.zeros(200, int), np.zeros(200, bool))) for x in truths
    ]
    found = [Detections(*_guesses(boxes, 5), np.zeros(1000, int)) for boxes in truths]
    return lambda: evaluate(Dataset(("a",), {}), samples, found) if ours else _shapely_scorer(samples, found)


def _measure(work: Work) -> None:
    """Print the seconds, and the megabytes that the work adds at its peak. This needs Linux."""
    before = psutil.Process().memory_info().rss / 2**20
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    seconds = timed(work, 2)
    print(seconds, max(1, int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024 - before))


def _seconds_and_megabytes(bench: Bench, side: str, work: str) -> tuple[float, float]:
    seconds, megabytes = bench.output(f"python -m {__name__} {side} {work}").split()[-2:]
    return float(seconds), float(megabytes)


def _compare(bench: Bench, job: str, baseline: str, work: str) -> Rows:
    our_seconds, our_megabytes = _seconds_and_megabytes(bench, "ours", work)
    seconds, megabytes = _seconds_and_megabytes(bench, "baseline", work) if baseline else (None, None)
    yield Row(job, baseline, seconds, our_seconds)
    yield Row("Its memory", baseline, megabytes, our_megabytes, "MB")


def loss(bench: Bench) -> Rows:
    yield from _compare(bench, "Loss and assignment, 2 images of 1,000 objects", "the stock loss", "loss")


def geometry(bench: Bench) -> Rows:
    yield from _compare(bench, "Scoring 100,000 detections", "shapely", "score")
    yield from _compare(bench, "NMS on 12,000 candidates", "the stock NMS", "nms 12000")
    yield from _compare(bench, "NMS on 30,000 candidates", "", "nms 30000")  # the stock NMS would need over 20 GB


if __name__ == "__main__":
    import_ultralytics()
    side, name, *numbers = sys.argv[1:]
    prepare = {"loss": _loss, "nms": _nms, "score": _score}[name]
    _measure(prepare(side == "ours", *map(int, numbers)))
