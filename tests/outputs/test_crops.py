import csv
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from rstyolo.imagery.crops import straight_crop
from rstyolo.inference.frames import Frame
from rstyolo.outputs.crops import CropWriter
from rstyolo.outputs.records import CsvWriter
from tests.helpers import blank, detections
from tests.oracles import R, box


def test_crops_are_straight_unmirrored_and_padded():
    places = np.dstack(np.meshgrid(np.arange(400) + 0.5, np.arange(300) + 0.5)).astype(np.float32)
    crop = straight_crop(places, R)
    assert crop.shape[:2] == (50, 100)
    np.testing.assert_allclose([crop[0, 0], crop[0, -1], crop[-1, -1]], [(175, 50), (255, 110), (225, 150)], atol=0.8)
    crop = straight_crop(blank() + 255, box(0, 100, 80, 40, 30))
    assert crop.shape == (40, 80, 3) and crop[20, 5].max() == 0 and crop[20, 75].min() == 255


def test_a_class_name_is_never_a_path_or_a_formula(tmp_path):
    names = ["../up", "/abs", "..", "a/b", "a_b", "CON", "=1+1", "@x"]
    frame, found = Frame.of(blank(), "-a.png"), detections([R] * 8, cls=np.arange(8))
    CropWriter(tmp_path / "run", names)(frame, found)
    assert len(list(tmp_path.rglob("*.jpg"))) == len(list(tmp_path.glob("run/crops/*/*.jpg"))) == 8
    with ExitStack() as stack:
        CsvWriter(stack, tmp_path, names)(frame, found)
        rows = list(csv.DictReader(Path("predictions.csv").read_text().splitlines()))  # before it is closed
    assert [row["name"] for row in rows[-2:]] == ["'=1+1", "'@x"] and rows[0]["source"] == "'-a.png"
