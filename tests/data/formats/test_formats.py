import math
import re

import numpy as np
import pytest
from rasterio.warp import transform

from rstyolo.data.problems import ProblemKind
from rstyolo.geometry.boxes import transform_angles
from rstyolo.utils.errors import UserError
from tests.data.samples import FILES, ROW, coco, hrsc
from tests.helpers import blank, read, write, write_geotiff
from tests.oracles import R_CORNERS, R

HABITS = {
    "clean": lambda text: text,
    "BOM and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "blank lines": lambda text: text.replace("\n", "\n\n") + "\n \n",
    "tabs": lambda text: text.replace(" ", "\t"),
}


def one_file(name, text=None):
    write("set/images/a.jpg", blank())
    write(f"set/{FILES[name][0]}", FILES[name][1] if text is None else text)


@pytest.mark.parametrize("habit", HABITS)
@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_box_r(name, habit):
    """Cases A10 to A12."""
    one_file(name, HABITS[habit](FILES[name][1]))
    _, (sample,), problems = read("set")
    np.testing.assert_allclose(sample.labels.boxes, [R], atol=1e-3)
    assert not problems and not sample.labels.ignored.any()


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_is_named_or_gives_sound_boxes(name):
    rng, text = np.random.default_rng(0), FILES[name][1]
    tokens = [match.span() for match in re.finditer(r'[\d.]+|"[^"]*"|\w+|\S', text)]
    junk = ["", "nan", "1e999", "-1e30", "x", "null", "[]", "{}", "\0", '"', "<", "0,5", "true", "[[1]]"]
    refused = 0
    for _ in range(60):
        start, end = tokens[rng.integers(len(tokens))]
        one_file(name, text[:start] + (rng.choice(junk) + text[end:]) * (rng.random() > 0.15))
        try:
            _, samples, _ = read("set")
        except UserError as error:
            refused += 1
            assert FILES[name][0] in str(error) or "found no" in str(error)
        else:
            assert all(np.isfinite(sample.labels.boxes).all() for sample in samples)
    assert refused > 10


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("dota", f"{ROW} ship 2"),
        ("icdar", ROW.replace(" ", ",") + ",###"),
        ("msra", "0 1 150 75 100 50 0.643501"),
        ("dior", FILES["dior"][1].replace("</name>", "</name><difficult>1</difficult>")),
        ("x-anylabeling", FILES["x-anylabeling"][1].replace('"direction"', '"difficult": true, "direction"')),
        ("coco-polygon", coco(iscrowd=1, bbox=[1, 2, 30, 40], segmentation={"counts": [], "size": [500, 1000]})),
    ],
)
def test_ignore_flags_are_kept(name, text):
    one_file(name, text)
    assert read("set")[1][0].labels.ignored.tolist() == [True]


@pytest.mark.parametrize(("bow", "degrees"), [((240, 130), 36.87), ((160, 70), 216.87)])
def test_the_bow_gives_the_heading(bow, degrees):
    """Case A4."""
    one_file("hrsc", hrsc(*bow))
    headings = read("set")[1][0].labels.headings
    assert math.degrees(headings[0]) == pytest.approx(degrees, abs=0.01)
    mirrored = transform_angles(headings, np.array([[-1.0, 0, 1000], [0, 1, 0]]))
    assert math.degrees(mirrored[0]) == pytest.approx((180 - degrees) % 360, abs=0.01)


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (2, 3, 0, 1), (3, 2, 1, 0), (1, 0, 3, 2), (0, 1, 3, 2)])
def test_any_winding_and_first_corner(order):
    one_file("dota", " ".join(map(str, R_CORNERS[list(order)].flat)) + " ship")
    np.testing.assert_allclose(read("set")[1][0].labels.boxes, [R], atol=1e-9)


def test_cvat_tracks_label_their_frames():
    write("set/images/frame_000003.PNG", blank())
    box = '<box frame="{}" outside="{}" xtl="150" ytl="75" xbr="250" ybr="125" rotation="36.8699"/>'
    write(
        "set/annotations.xml",
        f'<annotations><track label="car">{box.format(3, 0)}{box.format(4, 1)}</track></annotations>',
    )
    dataset, (sample,), problems = read("set")
    np.testing.assert_allclose(sample.labels.boxes, [R], atol=1e-3)
    assert dataset.names == ("car",) and not problems


def test_a_shape_that_is_no_box_is_reported():
    one_file("cvat", FILES["cvat"][1].replace("</image>", '<points label="ship" points="1,2"/></image>'))
    assert "points" in read("set")[2][ProblemKind.REMARK][0]


@pytest.mark.parametrize(("file", "crs"), [("scene.geojson", None), ("layer.geojson", "urn:ogc:def:crs:EPSG::32633")])
def test_geojson_is_laid_on_its_geotiff(file, crs):
    write_geotiff("set/scene.tif", np.ones((3, 500, 1000), np.uint16))
    x, y = 500000 + R_CORNERS[:, 0] / 2, 4000000 - R_CORNERS[:, 1] / 2
    ring = np.column_stack((x, y) if crs else transform("EPSG:32633", "EPSG:4326", x, y))[[0, 1, 2, 3, 0]]
    features = [
        {"properties": {"id": 1, "Class": "ship"}, "geometry": {"type": "MultiPolygon", "coordinates": [[r.tolist()]]}}
        for r in (ring, ring + (5000 if crs else 0.1))
    ]
    write(
        f"set/{file}", {"type": "FeatureCollection", "features": features, "crs": crs and {"properties": {"name": crs}}}
    )
    dataset, (sample,), problems = read("set")
    np.testing.assert_allclose(sample.labels.boxes, [R], atol=1e-3)
    assert dataset.names == ("ship",) and "feature 2: it lies on no image" in problems[ProblemKind.REMARK][0]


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
        np.testing.assert_allclose(read(folder)[1][0].labels.boxes, [R], atol=1e-3)
    with pytest.raises(UserError, match=r"00164\.txt, line 1: .* looks like pixels"):
        read(real_data / "songdo")
