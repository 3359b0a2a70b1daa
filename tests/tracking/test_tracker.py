import math

import numpy as np
import pytest

from rstyolo.geometry.boxes import canonical, wrap
from rstyolo.tracking.tracker import Tracker, read_settings
from rstyolo.utils.errors import UserError
from tests.helpers import detections, write
from tests.oracles import box


def follow(frames, **columns):
    tracker = Tracker(read_settings("bytetrack.yaml"))
    return [tracker.follow(detections(boxes, **columns if len(boxes) else {})) for boxes in frames]


def column(results, name):
    return np.concatenate([getattr(found, name) for found in results])


def test_the_angle_is_unwrapped_and_sides_do_not_swap():
    """Case A29."""
    results = follow([[box(100, 100, 100, 20, degrees)] for degrees in (88, 89, -90, -89)])
    assert set(column(results, "id")) == {1}
    np.testing.assert_allclose(np.degrees(column(results, "theta_unwrapped")), [88, 89, 90, 91], atol=1e-6)
    last = follow([[box(100, 100, 100, 20, 0)], [box(100, 100, 20, 100, 90)]])[-1]
    np.testing.assert_allclose(last.xywhr, [box(100, 100, 100, 20, 0)], atol=1e-6)


@pytest.mark.parametrize("sides", [(60, 24), (40, 39)], ids=["car", "square"])
@pytest.mark.parametrize("way", [1, -1])
def test_a_roundabout_keeps_one_id_with_no_jump_and_a_heading_from_travel(sides, way):
    rng, turns = np.random.default_rng(0), way * np.radians(np.arange(0, 400, 2))
    travel = turns + way * math.pi / 2
    path = np.column_stack((500 + 200 * np.cos(turns), 500 + 200 * np.sin(turns), np.tile(sides, (200, 1)), travel))
    seen = canonical(path + rng.normal(0, (0.7, 0.7, 1, 1, 0.04), path.shape))
    shown = np.arange(200) % 50 < 46  # it is hidden now and then
    results = follow([[row] if visible else [] for row, visible in zip(seen, shown, strict=True)])
    assert column(results, "id").tolist() == [1] * shown.sum()
    errors = column(results, "theta_unwrapped") - travel[shown]
    assert np.ptp(errors) < math.radians(12) and errors[10:].std() < 0.032  # smoother than the detections
    assert abs(wrap(column(results, "heading") - travel[shown], math.tau))[10:].max() < math.radians(8)


def test_parked_diagonal_neighbours_keep_their_ids_and_get_no_heading():
    rng = np.random.default_rng(0)
    cars = np.array([box(50 + 22 * x, 50 + 50 * y, 40, 14, 45) for x in range(25) for y in range(20)])
    results = follow([cars + rng.normal(0, (0.5, 0.5, 0.5, 0.5, 0.02), cars.shape) for _ in range(6)])
    assert all(found.id.tolist() == list(range(1, 501)) and np.isnan(found.heading).all() for found in results)


def test_one_wrong_heading_is_outvoted_and_a_weak_detection_continues_a_track():
    tracker, row = Tracker(read_settings("bytetrack.yaml")), [box(100, 100, 60, 20, 0)]
    for heading, conf in ((math.pi, 0.9), (math.pi, 0.9), (0, 0.15)):
        found = tracker.follow(detections(row, heading=np.array([heading]), conf=np.array([conf])))
    assert (found.id.tolist(), found.heading.tolist()) == ([1], [pytest.approx(math.pi)])


def test_settings_are_checked():
    assert read_settings(str(write("mine.yaml", "track_buffer: 90"))).track_buffer == 90
    for name in ("botsort.yaml", str(write("bad.yaml", "track_bufer: 90"))):
        with pytest.raises(UserError, match=name):
            read_settings(name)


def test_travel_gives_the_heading_of_a_class_without_a_front():
    tracker = Tracker(read_settings("bytetrack.yaml"))
    for x in range(200, 100, -5):
        found = tracker.follow(detections([box(x, 100, 60, 20, 0)], heading=np.array([np.nan])))
    assert found.heading.tolist() == [pytest.approx(math.pi)]
