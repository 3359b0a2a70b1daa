from pathlib import Path

import numpy as np
import pytest

from rstyolo.geometry.calibration import Calibration
from rstyolo.tracking.zones import Passage, Zones
from rstyolo.utils.errors import UserError
from tests.helpers import write

GATE = "lines: {gate: [[100, 0], [100, 200]]}\n"
ARMS = "polygons: {west: [[0, 0], [50, 0], [50, 200], [0, 200]], 'no': [[150, 0], [200, 0], [200, 200], [150, 200]]}"


def passage(text, points):
    passed = Passage(Zones.read(write("zones.yaml", text)))
    for point in points:
        passed.add(complex(point), 30, 12)
    return passed


@pytest.mark.parametrize(
    ("path", "wanted"),
    [
        ([20, 99, 101, 99, 102, 98, 101, 150], [("left", "right")]),
        ([20, 101, 20], []),
        ([100, 101, 99, 101], []),
        ([180, 20, 180], [("right", "left"), ("left", "right")]),
        ([20 + 200j, 180 + 200j], []),
    ],
    ids=["waits on the line", "turns back", "parked on it", "there and back", "past its end"],
)
def test_a_line_counts_each_true_crossing_once(path, wanted):
    assert passage(GATE, np.array(path) + 50j).crossings == [("gate", *sides) for sides in wanted]


@pytest.mark.parametrize(
    ("path", "route"),
    [
        ([20, 100, 180], ("west", "no")),
        ([-60, 100, 260], ("west", "no")),
        ([20, 100, 20], ("west", "west")),
        ([48, 52, 49, 53, 49], None),
    ],
    ids=["through", "too fast to be seen inside", "a U-turn", "jitter on the border"],
)
def test_a_route_is_the_first_and_last_polygon(path, route):
    assert passage(GATE + ARMS, np.array(path) + 50j).route == route


def test_lines_alone_give_routes_in_the_order_of_crossing():
    passed = passage("a: [[0, 80], [200, 80]]\nb: [[0, 40], [200, 40]]", [100, 100 + 150j])
    assert passed.crossings == [("b", "top", "bottom"), ("a", "top", "bottom")] and passed.route == ("b", "a")


def test_points_may_be_on_the_calibrated_plane():
    calibration = Calibration.fit(np.array([[0.0, 100, 0, 0], [100, 100, 10, 0], [0, 0, 0, 10]]), "m")
    path = write("zones.yaml", "unit: m\nzones: [{name: gate, points: [[5, 0], [5, 8]]}]")
    np.testing.assert_allclose(Zones.read(path, calibration).lines["gate"], [[50, 100], [50, 20]], atol=1e-6)
    with pytest.raises(UserError, match="needs a calibration="):
        Zones.read(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no zones"),
        ("lines: [[0, 0], [9, 9]]", "names with their points"),
        ("lines: {gate: [[0, 0], [9]]}", r"gate must be a list of \[x, y\]"),
        ("lines: {gate: [[0, 0], [9, 9], [9, 0]]}", "a line has two"),
        ("polygons: {flat: [[0, 0], [4, 4], [9, 9]]}", "flat has no area"),
        (GATE + "gate: [[0, 0], [9, 9]]", "two zones are called gate"),
    ],
)
def test_a_wrong_zone_is_named(text, message):
    with pytest.raises(UserError, match=rf"zones\.yaml.*{message}"):
        Zones.read(Path(write("zones.yaml", text)))
