import numpy as np
import pytest

from rstyolo.data.formats.yolo import yolo_rows
from rstyolo.evaluation.metrics import evaluate
from rstyolo.geometry.boxes import to_corners
from rstyolo.inference.pipeline import Pipeline
from rstyolo.inference.splits import detect_readable
from rstyolo.options.detect import DetectOptions
from rstyolo.training.refiner.selection import Selection
from tests.helpers import painted, read, write, write_geotiff
from tests.inference.test_second_stage import RoughBlobs, by_moments
from tests.oracles import box


def test_it_scores_what_val_scores_where_ground_pixels_are_not_square():
    bar = box(250, 200, 200, 40, 0)
    write_geotiff(
        "set/images/val/a.tif", painted(512, 400, [bar]).transpose(2, 0, 1), "EPSG:4326", (1e-5, 0, 9, 0, -1e-5, 60)
    )
    write("set/labels/val/a.txt", yolo_rows(np.zeros(1, int), to_corners(np.array([bar])), (512, 400)))
    dataset, samples, _ = read(write("set/data.yaml", "val: images/val\nnames: [ship]\n"))
    settings, chosen = Selection(Pipeline(RoughBlobs(imgsz=128), DetectOptions()), dataset).choose(by_moments)

    backend = RoughBlobs(imgsz=128, refiner=settings)
    backend.refiner = by_moments
    _, detections, _ = detect_readable(Pipeline(backend, DetectOptions()), samples)
    scored = evaluate(dataset, samples, detections)
    assert settings.box_weights == (1,)
    assert chosen.matches.centre_error == pytest.approx(scored.matches.centre_error, abs=1e-6)
