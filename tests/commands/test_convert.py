import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import get_args, get_type_hints
from xml.etree import ElementTree

import numpy as np
import pytest

from rstyolo.data.formats.registry import FORMATS
from rstyolo.geometry.boxes import to_corners
from rstyolo.options.convert import ConvertOptions
from rstyolo.utils.errors import UserError
from rstyolo.utils.yaml_io import read_yaml
from tests.data.samples import FILES, ROW
from tests.helpers import blank, json_lines, read, run, write
from tests.oracles import box, random_boxes

WRITTEN = get_args(get_type_hints(ConvertOptions)["to"])
IN_PIXELS = [name for name in WRITTEN if name != "geojson"]


def dota_set(corners, names=None):
    names = names or ["ship"] * len(corners)
    rows = [f"{' '.join(map(str, own.flat))} {name}" for own, name in zip(corners, names, strict=True)]
    write("set/a.png", blank())
    write("set/a.txt", "\n".join(rows))


def test_every_writer_can_be_asked_for():
    assert {known.name for known in FORMATS if known.writer} == set(WRITTEN)


@pytest.mark.parametrize("to", IN_PIXELS)
def test_round_trips_keep_corners_classes_and_flags(to):
    rng = np.random.default_rng(0)
    corners = to_corners(random_boxes(rng, 30, 1500, (20, 900)))
    corners[20:] += rng.uniform(-3, 3, (10, 4, 2))  # no longer rectangles
    names = rng.choice(["small car", "small-car", '<a & "b">', "货船"], 30)
    flags = rng.integers(2, size=30)
    rows = [f"{' '.join(map(str, c.flat))} {name} {flag}" for c, name, flag in zip(corners, names, flags, strict=True)]
    for stem, text in (("one/船 1%20", "\n".join(rows)), ("two/船 1%20", ""), ("two/z", "")):
        write(f"set/{stem}.png", blank(1700, 1500) if text else blank(40, 30))
        write(f"set/{stem}.txt", text)

    dataset, samples, problems = read(run("convert", data="set", to=to, out="out").folder)

    (labels,) = (sample.labels for sample in samples if len(sample.labels))
    order, wanted = np.argsort(labels.corners[:, 0, 0]), np.argsort(corners[:, 0, 0])
    np.testing.assert_allclose(labels.corners[order], corners[wanted], atol=0.01, rtol=0)
    assert [dataset.names[index] for index in labels.classes[order]] == names[wanted].tolist()
    assert labels.ignored[order].tolist() == flags[wanted].astype(bool).tolist()
    assert len(samples) == 3 and not problems


def test_dota_becomes_yolo_and_nothing_is_overwritten():
    write("set/a.jpg", blank())
    write("set/a.txt", f"{ROW} pallet 0")
    run("convert", data="set", to="yolo", out="out")
    assert Path("out/labels/train/a.txt").read_text() == FILES["yolo"][1]
    assert read("out")[0].names == ("pallet",)
    with pytest.raises(UserError, match="nothing is overwritten"):
        run("convert", data="set", to="coco", out="out")


@pytest.mark.parametrize("split", ["train", "val"])
def test_one_split_gives_the_two_that_ultralytics_needs(split):
    write(f"set/{split}/a.jpg", blank())
    write(f"set/{split}/a.txt", f"{ROW} pallet 0")
    keys = read_yaml(run("convert", data="set", to="yolo").folder / "data.yaml")
    assert keys["train"] == keys["val"] == f"images/{split}"
    assert len(read("runs/obb/convert")[1]) == 1


@pytest.mark.parametrize("step", [(1, 1), (0.01, 0.01), (1, 0.5)], ids=["pixels", "two decimals", "normalised"])
def test_rounded_rectangles_stay_rectangles_and_other_shapes_do_not(step):
    corners = to_corners(random_boxes(np.random.default_rng(1), 40, 400, (20, 90))) + 50
    corners[0, 0] += 6
    dota_set((corners / step).round() * step)
    run("convert", data="set", to="cvat", out="out")
    kinds = [shape.tag for shape in ElementTree.parse("out/annotations/train.xml").find("image")]
    assert kinds == ["polygon"] + ["box"] * 39


def test_cvat_is_told_of_every_attribute_that_its_shapes_use():
    write("set/a.jpg", blank())
    write("set/a.txt", f"{ROW} pallet 1")
    run("convert", data="set", to="cvat", out="out")
    root = ElementTree.parse("out/annotations/train.xml")
    assert root.findtext("image/box/attribute[@name='difficult']") == "true"
    assert root.findtext("meta/task/labels/label/attributes/attribute[name='difficult']/input_type") == "checkbox"
    (label,) = json.loads(Path("out/cvat_labels.json").read_text())
    assert label["name"] == "pallet" and label["attributes"][0]["name"] == "difficult"


def test_label_studio_gets_nothing_over_100_percent_and_gives_the_boxes_back():
    boxes = [
        box(x, y, 120, 40, degrees) for x, y in ((990, 250), (500, 495), (990, 490)) for degrees in range(0, 360, 50)
    ]
    corners = to_corners(np.array([*boxes, box(500, 250, 700, 30, 80), box(500, 250, 1100, 30, 25)]))
    corners[1, 0] += 5
    dota_set(corners)
    run("convert", data="set", to="label-studio", out="out")
    (task,) = tasks = json.loads(Path("out/annotations/train.json").read_text())
    values = [result["value"] for result in task["annotations"][0]["result"]]
    assert max(value[key] for value in values for key in ("x", "y", "width", "height")) <= 100
    np.testing.assert_allclose(read("out")[1][0].labels.corners, corners, atol=0.01)

    for value in values:  # as if each had been moved in the tool
        value["x"] -= 1
    write("out/annotations/train.json", tasks)
    moved = read("out")[1][0].labels.corners
    np.testing.assert_allclose(moved[2:16], corners[2:16] - (10, 0), atol=0.01)


@pytest.mark.parametrize("to", IN_PIXELS)
def test_predictions_become_labels(to, model, shapes):
    image = write("new/a.png", (shapes / "images/val/val0.png").read_bytes())
    folder = run("predict", model=model, source=image, save_txt=True, save_conf=True, save_json=True).folder
    found = json_lines(folder)[0]["detections"]
    dataset, (sample,), _ = read(run("convert", data="new", predictions=folder, to=to).folder)
    assert [dataset.names[index] for index in sample.labels.classes] == [each["name"] for each in found] != []
    np.testing.assert_allclose(sample.labels.corners, [each["corners"] for each in found], atol=0.01)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no SIGTERM")
def test_sigterm_leaves_nothing_behind():
    write("set/a.jpg", blank())
    write("set/a.txt", f"{ROW} pallet 0")
    code = f"""
import os, runpy, shutil
shutil.copyfile = lambda *paths: os.kill(os.getpid(), {signal.SIGTERM})
runpy.run_module("rstyolo", run_name="__main__")"""
    done = subprocess.run(
        [sys.executable, "-c", code, "convert", "data=set", "to=coco"], capture_output=True, timeout=300
    )
    assert done.returncode == 130
    assert not list(Path("runs/obb").iterdir())
