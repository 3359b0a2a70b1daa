import zipfile
from pathlib import Path

import numpy as np
import pytest

from rstyolo.commands.convert import WRITERS
from rstyolo.data.formats.dota_submission import write_task1
from rstyolo.data.records import Sample
from rstyolo.geometry.boxes import to_corners
from rstyolo.utils.errors import UserError
from tests.data.samples import FILES, ROW
from tests.helpers import blank, detections, json_lines, read, run, write
from tests.oracles import R, random_boxes


@pytest.mark.parametrize("to", WRITERS)
def test_round_trips_keep_corners_classes_and_flags(to):
    rng = np.random.default_rng(0)
    corners = to_corners(random_boxes(rng, 30, 3000, (20, 900)))
    corners[20:] += rng.uniform(-3, 3, (10, 4, 2))  # no longer rectangles
    names, flags = rng.choice(["small car", '<a & "b">', "货船"], 30), rng.integers(2, size=30)
    rows = [f"{' '.join(map(str, c.flat))} {name} {flag}" for c, name, flag in zip(corners, names, flags, strict=True)]
    for stem, text in (("one/船 1%20", "\n".join(rows)), ("two/船 1%20", ""), ("two/z", "")):
        write(f"set/{stem}.png", blank(4000, 3000) if text else blank(40, 30))
        write(f"set/{stem}.txt", text)

    dataset, samples, problems = read(run("convert", data="set", to=to, out="out").folder)

    (labels,) = (sample.labels for sample in samples if len(sample.labels))
    order, wanted = np.argsort(labels.corners[:, 0, 0]), np.argsort(corners[:, 0, 0])
    np.testing.assert_allclose(labels.corners[order], corners[wanted], atol=0.01, rtol=0)
    assert [dataset.names[index] for index in labels.classes[order]] == names[wanted].tolist()
    assert labels.ignored[order].tolist() == flags[wanted].astype(bool).tolist()
    assert len(samples) == 3 and not problems


def test_dota_becomes_yolo_and_nothing_is_overwritten():
    """Case A10."""
    write("set/a.jpg", blank())
    write("set/a.txt", f"{ROW} pallet 0")
    run("convert", data="set", to="yolo", out="out")
    assert Path("out/labels/train/a.txt").read_text() == FILES["yolo"][1]
    assert read("out")[0].names == ("pallet",)
    with pytest.raises(UserError, match="nothing is overwritten"):
        run("convert", data="set", to="coco", out="out")


@pytest.mark.parametrize("to", WRITERS)
def test_predictions_become_labels(to, model, shapes):
    image = write("new/a.png", (shapes / "images/val/val0.png").read_bytes())
    folder = run("predict", model=model, source=image, save_txt=True, save_conf=True, save_json=True).folder
    found = json_lines(folder)[0]["detections"]
    dataset, (sample,), _ = read(run("convert", data="new", predictions=folder, to=to).folder)
    assert [dataset.names[index] for index in sample.labels.classes] == [each["name"] for each in found] != []
    np.testing.assert_allclose(sample.labels.corners, [each["corners"] for each in found], atol=0.01)


def test_task1_has_scene_coordinates_and_a_file_for_every_class(model):
    """Case A15."""
    write("set/test/images/P1.png", blank())
    names = read("dota.yaml", path="set")[0].names
    tile = Sample(Path("P0001__1024__824___0.png"), 1024, 1024, None)
    write_task1(Path("a.zip"), names, [tile], [detections([R], cls=np.array([names.index("ship")]))])
    assert zipfile.ZipFile("a.zip").read("Task1_ship.txt") == b"P0001 0.9 999 50 1079 110 1049 150 969 90\n"
    write("found/P1.txt", FILES["yolo"][1].strip() + " 0.5")
    result = run("val", data="dota.yaml", path="set", split="test", predictions="found")
    assert result.metrics is None and len(zipfile.ZipFile(result.folder / "Task1.zip").namelist()) == 15
