import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
import shapely

from rstyolo.data.formats.yolo import yolo_rows
from rstyolo.geometry.boxes import from_corners, to_corners
from rstyolo.utils.errors import UserError
from rstyolo.visualize.plots.validation import PLOT_FILES
from tests.helpers import blank, json_lines, run, write, write_geotiff
from tests.oracles import R, box

OTHER = box(600, 300, 90, 30, 10)


def rows(boxes, classes, conf=None, size=(1000, 500)):
    return yolo_rows(np.array(classes), to_corners(np.array(boxes)), size, [] if conf is None else [np.array(conf)])


def score(**keys):
    return run("val", **{"data": "set/data.yaml", "predictions": "found", "plots": False} | keys)


@pytest.fixture
def ship_and_car():
    write("set/data.yaml", "train: images\nval: images\nnames: [ship, car]\n")
    write("set/images/a.png", blank())
    write("set/labels/a.txt", rows([R, OTHER], [0, 1]))


@pytest.mark.parametrize(("conf", "precision"), [(None, 1), (0.01, 0.5), (0.25, 0.5), (0.5, 1)])
def test_a_given_conf_is_the_threshold_of_precision_and_recall(ship_and_car, conf, precision):
    write("found/a.txt", rows([R, OTHER, OTHER, R], [0, 1, 0, 1], [0.9, 0.9, 0.4, 0.4]))
    saved = json.loads((score(conf=conf).folder / "metrics.json").read_text())
    assert (saved["precision"], saved["recall"], saved["best_conf"]) == (precision, 1, 0.9)


def test_the_threshold_for_a_wanted_precision_is_printed_and_saved(ship_and_car, capsys):
    write("found/a.txt", rows([R, OTHER, OTHER], [0, 1, 0], [0.9, 0.6543, 0.95]))
    saved = json.loads((score(precision=0.7).folder / "metrics.json").read_text())
    assert [each["conf_for_precision"] for each in (saved, *saved["classes"].values())] == [0.65, None, 0.65]
    assert "not reached" in capsys.readouterr().out


def test_classes_index_the_names_that_the_predictions_were_saved_with(ship_and_car):
    write("found/classes.txt", "car\nbird\nship\n")
    write("found/labels/a.txt", rows([R, OTHER], [2, 0], [0.9, 0.9]))
    metrics = score(classes=[0]).metrics
    assert (metrics.map, metrics.instances, metrics.classes["car"].map, metrics.classes["ship"].map) == (1, 1, 1, None)
    with pytest.raises(UserError, match=r"the data has none of \[bird\]"):
        score(classes=[1])
    with pytest.raises(UserError, match="0 to 2"):
        score(classes=[3])


def test_single_cls_forgives_the_wrong_class(ship_and_car):
    write("found/a.txt", rows([R, OTHER], [1, 0], [0.9, 0.9]))
    assert (score().metrics.map, score(single_cls=True).metrics.map) == (0, 1)


def test_a_model_that_was_trained_with_single_cls_is_scored_so(model, shapes):
    write("run/args.yaml", "single_cls: true\n")
    Path("run/weights").mkdir()
    copy = shutil.copy(model, "run/weights")
    assert list(run("val", model=copy, data=str(shapes / "data.yaml"), plots=False).metrics.classes) == ["object"]


def test_a_split_of_empty_images_counts_false_boxes_unless_its_labels_may_be_withheld():
    write("set/data.yaml", "train: images/train\nval: images/empty\ntest: images/empty\nnames: [ship]\n")
    write("set/images/train/a.png", blank(900))
    write("set/labels/train/a.txt", rows([R], [0]))
    for stem in "bc":
        write(f"set/images/empty/{stem}.png", blank())
        write(f"set/labels/empty/{stem}.txt", "")
    write("found/b.txt", rows([R, OTHER, R, R], [0] * 4, [0.9, 0.5, 0.3, 0.1]))
    saved = json.loads((score().folder / "metrics.json").read_text())
    assert (saved["empty_images"], saved["false_per_empty_image"], saved["mAP50"]) == (2, 1.5, None)
    assert score(split="test").metrics is None


def test_an_image_that_cannot_be_read_is_skipped_and_reported(model, shapes, capsys):
    shutil.copytree(shapes, "set")
    damaged = Path("set/images/val/val3.png").absolute()
    content = damaged.read_bytes()
    damaged.write_bytes(content[:1000] + bytes(3000) + content[4000:])

    result = run("val", model=model, data="set/data.yaml", save_txt=True, save_conf=True)

    assert result.skipped == (damaged,) and "val3.png" in capsys.readouterr().err
    assert {path.name for path in result.folder.iterdir()} >= set(PLOT_FILES)
    damaged.unlink()
    Path("set/labels/val/val3.txt").unlink()
    without = run("val", model=model, data="set/data.yaml", plots=False).metrics
    assert (result.metrics.images, result.metrics.map) == (11, pytest.approx(without.map))


def test_saved_predictions_survive_being_scored_into_their_own_folder(ship_and_car):
    write("found/a.txt", rows([R, OTHER], [0, 1], [0.9, 0.9]))
    first = score(save_txt=True, save_conf=True).folder
    assert score(predictions=first, exist_ok=True).metrics.map == 1
    assert (first / "labels/a.txt").is_file()


def submitted(tiles):
    """Return the Task1 rows for ships, given each tile's stem and its boxes."""
    for stem, boxes in tiles.items():
        write(f"set/images/{stem}.png", blank(1024, 1024))
        write(f"found/{stem}.txt", rows(boxes, [1] * len(boxes), [0.9] * len(boxes), (1024, 1024)))
    write("set/data.yaml", "test: images\nnames: [storage tank, ship]\n")
    archive = zipfile.ZipFile(score(split="test").folder / "Task1.zip")
    assert archive.namelist() == ["Task1_storage-tank.txt", "Task1_ship.txt"]
    return [line.split() for line in archive.read("Task1_ship.txt").decode().splitlines()]


@pytest.mark.parametrize(
    ("stem", "expected"),
    [
        ("P0001__1024__824___0", "P0001 0.9 999 50 1079 110 1049 150 969 90"),
        ("P0001__0.5__824___0", "P0001 0.9 1998 100 2158 220 2098 300 1938 180"),
        ("P0001", "P0001 0.9 175 50 255 110 225 150 145 90"),
    ],
)
def test_task1_is_in_the_pixels_of_the_scene(stem, expected):
    assert submitted({stem: [R]}) == [expected.split()]


def test_task1_has_each_object_once_whichever_tiles_saw_it():
    tiles = {
        "P1__1__0___0": [box(900, 500, 100, 20, 30), box(1009, 200, 30, 20, 0)],  # the second is cut by the edge
        "P1__1__824___0": [box(76, 500, 100, 20, 30), box(245, 200, 150, 20, 0)],
        "P1__0.5__0___0": [box(450, 250, 50, 10, 30)],
        "P2__1__0___0": [box(900, 500, 100, 20, 30)],
    }
    lines = sorted(submitted(tiles), key=lambda line: (line[0], float(line[2])))
    assert [line[:2] for line in lines] == [["P1", "0.9"], ["P1", "0.9"], ["P2", "0.9"]]
    expected = [box(900, 500, 100, 20, 30), box(1069, 200, 150, 20, 0), box(900, 500, 100, 20, 30)]
    np.testing.assert_allclose(from_corners(np.array([line[2:] for line in lines], float)), expected, atol=0.05)


def test_only_what_has_its_centre_in_the_area_of_interest_is_scored():
    write_geotiff("set/images/a.tif", np.zeros((3, 500, 1000), np.uint8), "EPSG:4326", (1e-5, 0, 15, 0, -1e-5, 0.005))
    write("set/data.yaml", "val: images\nnames: [ship]\n")
    write("set/labels/a.txt", rows([R, OTHER], [0, 0]))
    write("found/a.txt", rows([box(800, 100, 60, 20, 0), R], [0, 0], [0.9, 0.8]))
    write("west.geojson", shapely.to_geojson(shapely.box(15, 0, 15.004, 0.005)))

    bounded = score(aoi="west.geojson", save_json=True)

    assert (score().metrics.map, bounded.metrics.map, bounded.metrics.instances) == (0.25, 1, 1)
    assert len(json_lines(bounded.folder)[0]["detections"]) == 1
