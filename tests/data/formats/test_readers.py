import json
import math
import re

import numpy as np
import pytest
import shapely

from rstyolo.data.formats.shapes import mask_outline
from rstyolo.data.problems import ProblemKind
from rstyolo.geometry.boxes import to_corners
from rstyolo.utils.errors import UserError
from tests.data.formats.files import is_r, labels, one_file
from tests.data.samples import FILES, ROW, coco, hrsc, voc
from tests.helpers import blank, read, write
from tests.oracles import R_CORNERS, random_boxes

HABITS = {
    "clean": lambda text: text,
    "BOM and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "blank lines": lambda text: text.replace("\n", "\n\n") + "\n \n",
    "tabs": lambda text: text.replace(" ", "\t"),
}
YOLO = FILES["yolo"][1]


def polygon_row(points):
    return "0 " + " ".join(map(str, (np.array(points) / (1000, 500)).flat)) + "\n"


@pytest.mark.parametrize("habit", HABITS)
@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_box(name, habit):
    one_file(name, HABITS[habit](FILES[name][1]))
    _, (sample,), problems = read("set")
    assert is_r(sample.labels.boxes)
    assert not problems and not sample.labels.ignored.any()


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_is_named_or_gives_sound_boxes(name):
    rng = np.random.default_rng(0)
    path, text = FILES[name]
    tokens = [match.span() for match in re.finditer(r'[\d.]+|"[^"]*"|\w+|\S', text)]
    junk = ["", "nan", "1e999", "-1e30", "x", "null", "[]", "{}", "\0", '"', "<", "0,5", "true", "[[1]]"]
    one_file(name)
    refused = 0
    for _ in range(50):
        start, end = tokens[rng.integers(len(tokens))]
        is_cut_short = rng.random() < 0.15
        write(f"set/{path}", text[:start] if is_cut_short else text[:start] + rng.choice(junk) + text[end:])
        try:
            _, samples, _ = read("set")
        except UserError as error:
            refused += 1
            assert path in str(error) or re.search("found no|no box", str(error))
        else:
            assert all(np.isfinite(sample.labels.boxes).all() for sample in samples)
    assert refused > 8


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("dota", f"{ROW} ship 2"),
        ("dota", f"{ROW} 3 1"),
        ("icdar", ROW.replace(" ", ",") + ",###"),
        ("msra", "0 1 150 75 100 50 0.643501"),
        ("paddleocr", FILES["paddleocr"][1].replace("WORD", "###")),
        ("dior", FILES["dior"][1].replace("</name>", "</name><difficult>1</difficult>")),
        ("x-anylabeling", FILES["x-anylabeling"][1].replace('"direction"', '"difficult": true, "direction"')),
        ("coco-polygon", coco(iscrowd=1, bbox=[1, 2, 30, 40], segmentation={"counts": [], "size": [500, 1000]})),
    ],
)
def test_ignore_flags_are_kept(name, text):
    one_file(name, text)
    assert labels().ignored.tolist() == [True]


@pytest.mark.parametrize(("bow", "degrees"), [((240, 130), 36.87), ((160, 70), 216.87)])
def test_the_bow_gives_the_heading(bow, degrees):
    one_file("hrsc", hrsc(*bow))
    assert math.degrees(labels().headings[0]) == pytest.approx(degrees, abs=0.01)


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (2, 3, 0, 1), (3, 2, 1, 0), (1, 0, 3, 2), (0, 1, 3, 2)])
def test_any_winding_and_first_corner(order):
    one_file("dota", " ".join(map(str, R_CORNERS[list(order)].flat)) + " ship")
    assert is_r(labels().boxes)


def test_a_label_that_repeats_from_another_corner_counts_once():
    turned = " ".join(map(str, np.roll(R_CORNERS, 1, 0).flat))
    one_file("dota", f"{ROW} ship\n{turned} ship\n{ROW} buoy")
    _, (sample,), problems = read("set")
    assert len(sample.labels) == 2
    assert problems[ProblemKind.DUPLICATE][0].endswith("line 2")


@pytest.mark.parametrize("seed", range(10))
def test_numeric_classes_in_dota_rows_are_told_from_yolo_rows_in_pixels(seed):
    rng = np.random.default_rng(seed)
    corners = to_corners(random_boxes(rng, 2, 400, (20, 90))).round() + 50
    coordinates = [" ".join(f"{value:g}" for value in own.flat) for own in corners]
    one_file("dota", "\n".join(f"{row} 7{' 0' * (seed % 2)}" for row in coordinates))
    dataset, (sample,), _ = read("set")
    assert dataset.names == ("7",)
    np.testing.assert_array_equal(sample.labels.corners, corners)
    with pytest.raises(UserError, match="give labels=dota"):
        read("set", labels="yolo-pixels")
    one_file("dota", "\n".join(f"7 {row}" for row in coordinates))
    with pytest.raises(UserError, match="give labels=yolo-pixels"):
        read("set")
    np.testing.assert_array_equal(labels(labels="yolo-pixels").corners, corners)


def test_rows_of_varying_length_are_polygons_in_every_file():
    a, b, c, d = R_CORNERS
    files = {"a": [a, b, c, d], "b": [a, (a + b) / 2, b, c, d], "c": [a, (a + b) / 2, b, c, d, a]}
    for stem, points in files.items():
        write(f"set/images/{stem}.jpg", blank())
        write(f"set/labels/{stem}.txt", polygon_row(points))
    assert [is_r(sample.labels.boxes) for sample in read("set")[1]] == [True] * 3


def test_a_fifth_point_on_the_border_is_no_track_id():
    one_file("yolo", polygon_row([(100, 300), (300, 300), (300, 450), (250, 500), (100, 500)]))
    with pytest.raises(UserError, match="found 11 values"):
        read("set")
    np.testing.assert_allclose(labels(labels="yolo-polygon").boxes[0, :4], (200, 400, 200, 200), atol=1e-3)


def test_a_score_and_a_track_id_are_no_fifth_point():
    one_file("yolo", YOLO.replace("\n", " 0.9 1\n"))
    assert is_r(labels().boxes)
    assert is_r(labels(labels="yolo-polygon").boxes)


def test_one_short_row_among_boxes_is_not_taken_for_a_triangle():
    one_file("yolo", YOLO + "0 0.175 0.1 0.255 0.22 0.225 0.3")
    with pytest.raises(UserError, match="line 2: found 7 values"):
        read("set")


def test_further_points_in_an_icdar_row_are_not_taken_for_its_word():
    one_file("icdar", "175,50,215,80,255,110,225,150,185,120,145,90,word")
    with pytest.raises(UserError, match="labels=icdar-polygon"):
        read("set")
    assert is_r(labels(labels="icdar-polygon").boxes)


@pytest.mark.parametrize("seed", range(5))
def test_the_outline_of_a_run_length_mask_has_the_hull_of_its_pixels(seed):
    mask = np.random.default_rng(seed).random((6, 5)) < 0.15 + 0.2 * seed
    changes = np.flatnonzero(np.diff(mask.ravel(), prepend=False))
    runs = np.diff([0, *changes, mask.size])
    pixels = shapely.union_all([shapely.box(x, y, x + 1, y + 1) for y, x in np.argwhere(mask)])
    assert shapely.MultiPoint(mask_outline(runs, 5)).convex_hull.equals(pixels.convex_hull)


@pytest.mark.parametrize("counts", [[1010, 5, 495, 5, 495, 5, 497985], "bo05_?000RfU?"])
def test_coco_masks_give_their_own_box(counts):
    one_file("coco-polygon", coco(bbox=[0, 0, 9, 20], segmentation={"counts": counts, "size": [500, 1000]}))
    np.testing.assert_allclose(labels().boxes[0, :4], (3.5, 12.5, 5, 3), atol=1e-4)


def test_label_studio_ellipses_are_read():
    tasks = json.loads(FILES["label-studio"][1])
    ellipse = {"x": 20, "y": 20, "radiusX": 5, "radiusY": 5, "rotation": 36.8699, "ellipselabels": ["ship"]}
    tasks[0]["annotations"][0]["result"][0]["value"] = ellipse
    one_file("label-studio", tasks)
    assert is_r(labels().boxes)


def test_a_shape_that_is_no_box_is_reported():
    one_file("cvat", FILES["cvat"][1].replace("</image>", '<points label="ship" points="1,2"/></image>'))
    assert "points" in read("set")[2][ProblemKind.REMARK][0]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("dior", "<boxes><box x='1'/></boxes>"),
        ("dior", "<annotation><shapes><shape><x>1</x></shape></shapes></annotation>"),
        ("dior", voc("<obb>1 2 3 4 5</obb><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>9</xmax><ymax>9</ymax></bndbox>")),
        ("x-anylabeling", '{"objects": [[1, 2, 3, 4]]}'),
        ("dota", "(175,50) (255,110) (225,150) (145,90)"),
        ("dota", f"{ROW} ship 0.93"),
        ("dota", f"{ROW} ship 0\n#N/A 50 255 110 225 150 145 90 ship 0"),
        ("x-anylabeling", FILES["x-anylabeling"][1].replace("ship", "ship\\u0000")),
    ],
)
def test_a_file_that_is_not_understood_is_named(name, text):
    one_file(name, text)
    with pytest.raises(UserError, match=FILES[name][0]):
        read("set")


def test_a_foreign_file_among_sound_ones_is_no_empty_label():
    one_file("dior")
    write("set/images/b.jpg", blank())
    write("set/Annotations/b.xml", "<boxes><box x='1'/></boxes>")
    with pytest.raises(UserError, match=r"b\.xml does not hold voc labels"):
        read("set")


def test_an_export_that_is_not_understood_is_named():
    write("set/images/a.jpg", blank())
    export = write("set/export.json", [{"image": "a.jpg", "boxes": [[1, 2, 3, 4]]}])
    with pytest.raises(UserError, match=r"export\.json is in no label format"):
        read(export)


def test_both_spellings_of_an_accent_are_one_class():
    one_file("dota", f"{ROW} bou\u00e9e\n1 1 9 1 9 9 1 9 boue\u0301e")
    assert read("set")[0].names == ("bou\u00e9e",)


def test_real_files(real_data):
    counts = {
        "dior-r": 1,
        "hrsc": 1,
        "icdar15": 16,
        "label-studio": 25,
        "msra-td500": 2,
        "roboflow": 21,
        "ucas-aod": 10,
    }
    counts["rolabelimg"] = sum(f.read_text().count("<object>") for f in real_data.glob("formats/rolabelimg/*.xml"))
    for name, count in counts.items():
        assert sum(len(sample.labels) for sample in read(real_data / "formats" / name)[1]) == count
    for folder in (real_data / "one-box").iterdir():
        assert is_r(read(folder)[1][0].labels.boxes)
    with pytest.raises(UserError, match=r"00164\.txt, line 1: .* looks like pixels"):
        read(real_data / "songdo")


def test_labels_that_only_share_a_centre_are_no_copies():
    upright, flat = "90 50 110 50 110 150 90 150", "50 90 150 90 150 110 50 110"
    one_file("dota", f"{upright} car 0\n{flat} car 0\n{flat} bus 0\n{upright} car 0\n{flat} car 1\n")
    assert labels().ignored.tolist() == [False, False, False, True]


@pytest.mark.parametrize("other", ["", f"{ROW} small car"])
def test_dota_rows_are_read_alike_beside_a_row_of_another_layout(other):
    moved = " ".join(map(str, (R_CORNERS + 100).flat))
    one_file("dota", f"gsd:0.1\n{ROW} 渔船 0\n\n{moved}\tbus#1 2\n{other}")
    dataset, (sample,), _ = read("set")
    assert [dataset.names[index] for index in sample.labels.classes[:2]] == ["渔船", "bus#1"]
    assert sample.labels.ignored[:2].tolist() == [False, True]
    assert np.array_equal(sample.labels.corners[:2], [R_CORNERS, R_CORNERS + 100])
