"""A convention that a file does not state is never guessed; the refusal lists one that reads the file rightly."""

import json
from contextlib import suppress

import pytest

from rstyolo.utils.errors import UserError
from tests.data.formats.files import advised_names, is_r, labels, one_file
from tests.data.samples import UPRIGHT, coco, voc
from tests.helpers import read

LEVEL_OUTLINE = [[150, 75, 250, 75, 250, 125, 150, 125]]
TWO_POINTS = {"label": "ship", "shape_type": "rectangle", "points": [[150, 75], [250, 125]]}


@pytest.mark.parametrize(
    ("name", "text", "convention"),
    [
        ("coco-polygon", coco(bbox=[150, 75, 100, 50, 0.643501]), "coco-odtk"),
        ("coco-polygon", coco(bbox=[99.5, 199.5, 100, 50, 5.639684]), "coco-mvtec"),
        ("coco-polygon", coco(bbox=[200, 100, 100, 50, 0.643501]), "coco-radians"),
        ("coco-polygon", coco(bbox=[200, 100, 100, 50, -36.8699]), "coco-degrees-anticlockwise"),
        ("coco-polygon", coco(bbox=[145, 50, 110, 100], rbbox=[200, 100, 100, 50, 36.8699]), "coco-degrees"),
        ("coco-polygon", coco(bbox=[150, 75, 100, 50], segmentation=LEVEL_OUTLINE, angle=36.8699), "coco-degrees"),
        ("yolo", "0 0.2 0.2 0.1 0.1 0.8 0.6", "yolo-cos-sin"),
        ("yolo", "0 0.2 0.2 0.1 0.1 0.8 -0.6", "yolo-cos-sin-anticlockwise"),
        ("yolo", "0 0.2 0.2 0.1 0.1 0.643501", "yolo-radians"),
        ("yolo", "0 200 100 100 50 -36.8699", "yolo-degrees-anticlockwise"),
        ("dior", voc(UPRIGHT + "<angle>36.8699</angle>"), "voc-degrees"),
        ("dior", voc(UPRIGHT.replace("</bndbox>", "<theta>-0.643501</theta></bndbox>")), "voc-radians-anticlockwise"),
        ("x-anylabeling", json.dumps({"shapes": [TWO_POINTS | {"rotationAngle": 36.8699}]}), "x-anylabeling-degrees"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_exactly_one_of_the_advised_conventions_gives_the_box(name, text, convention):
    one_file(name, text)
    right = []
    for advised in advised_names():
        with suppress(UserError):
            if is_r(labels(labels=advised).boxes):
                right.append(advised)
    assert right == [convention]


def test_a_number_that_is_no_angle_can_be_set_aside():
    one_file("dior", voc(UPRIGHT + "<direction>3</direction>"))
    assert labels(labels="voc-upright").boxes.tolist() == [[200, 100, 100, 50, 0]]


def test_an_angle_of_zero_needs_no_convention():
    one_file("dior", voc(UPRIGHT + "<angle>0.0</angle>"))
    assert labels().boxes.tolist() == [[200, 100, 100, 50, 0]]


def test_detectron2_states_its_convention():
    one_file("coco-polygon", coco(bbox=[200, 100, 100, 50, -36.8699], bbox_mode=4))
    assert is_r(labels().boxes)


def test_a_cosine_and_a_sine_are_never_read_as_a_point():
    one_file("yolo", "0 0.2 0.2 0.1 0.1 0.8 0.6")
    assert "yolo-polygon" not in advised_names()
    with pytest.raises(UserError, match="cosine and a sine"):
        read("set", labels="yolo-polygon")


def test_degrees_are_refused_where_radians_are_named():
    one_file("yolo", "0 200 100 100 50 36.8699")
    with pytest.raises(UserError, match="looks like degrees"):
        read("set", labels="yolo-radians")
