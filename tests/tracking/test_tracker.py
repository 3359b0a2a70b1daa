import math

import numpy as np
import pytest

from rstyolo.geometry.boxes import canonical, wrap
from rstyolo.inference.frames import Frame
from rstyolo.structures.detections import Detections
from rstyolo.tracking.settings import read_settings
from rstyolo.tracking.tracker import Tracker
from tests.helpers import blank, detections, write
from tests.oracles import box

PLAIN = blank(48, 48)


def follow(frames, settings="bytetrack.yaml", stride=1, scores=None):
    """Track boxes, or whole detections, on a plain picture at 30 frames a second."""
    tracker, results = Tracker(read_settings(settings)), []
    for step, found in enumerate(frames):
        if not isinstance(found, Detections):
            found = detections(found, conf=np.full(len(found), scores[step] if scores else 0.9))
        frame = Frame("video", 4000, 4000, PLAIN, index=step * stride, time=step * stride / 30, fps=30)
        results.append(tracker.update(frame, found))
    return results


def column(results, name):
    return np.concatenate([getattr(found, name) for found in results])


def test_the_angle_is_unwrapped_and_sides_do_not_swap():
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


def test_one_wrong_heading_is_outvoted():
    row = [box(100, 100, 60, 20, 0)]
    votes = ((math.pi, 0.9), (math.pi, 0.9), (0, 0.6))
    last = follow([detections(row, heading=np.array([h]), heading_conf=np.array([p])) for h, p in votes])[-1]
    assert last.heading.tolist() == [pytest.approx(math.pi)]
    assert last.heading_conf[0] == pytest.approx((0.9 + 0.9 + 0.4) / 3, abs=0.02)


@pytest.mark.parametrize("settings", ["", "fuse_score: true\nmatch_thresh: 0.8\nmax_jump: 0"])
def test_weak_detections_continue_a_track_but_start_none(settings):
    path, row = str(write("tracker.yaml", settings)), [box(100, 100, 60, 20, 0)]
    assert column(follow([row] * 5, path, scores=[0.9, 0.9, 0.2, 0.2, 0.9]), "id").tolist() == [1] * 5
    assert column(follow([row] * 5, path, scores=[0.2] * 5), "id").tolist() == []


def test_travel_gives_the_heading_of_a_class_without_a_front():
    frames = [detections([box(x, 100, 60, 20, 0)], heading=np.array([np.nan])) for x in range(200, 100, -5)]
    assert follow(frames)[-1].heading.tolist() == [pytest.approx(math.pi)]


@pytest.mark.parametrize("lengths", [0.7, 1.2, 2.0])
@pytest.mark.parametrize("degrees", [0, 45, 90], ids=["forwards", "askew", "sideways"])
@pytest.mark.parametrize("first", [0, 3], ids=["from the start", "entering"])
def test_a_fast_object_keeps_one_id(lengths, degrees, first):
    frames = [[]] * first + [[box(100 + 60 * lengths * step, 300, 60, 24, degrees)] for step in range(12)]
    assert column(follow(frames), "id").tolist() == [1] * (11 if first else 12)


def test_max_jump_bounds_the_step_of_a_new_object():
    frames = [[box(100 + 90 * step, 300, 60, 24, 0)] for step in range(6)]
    assert column(follow(frames, str(write("tracker.yaml", "max_jump: 0"))), "id").tolist() == [1]


def test_two_lanes_of_like_cars_keep_their_ids_at_a_stride_of_ten():
    starts = np.array([0, 150, 330, 470, 690])
    frames = [
        [box(x + 100 + 55 * step, 300, 60, 24, 0) for x in starts]
        + [box(x + 800 - 50 * step, 340, 60, 24, 0) for x in starts]
        for step in range(14)
    ]
    assert all(found.id.tolist() == list(range(1, 11)) for found in follow(frames, stride=10))


def test_a_jolt_over_plain_ground_keeps_ids_and_starts_no_motion():
    rng = np.random.default_rng(0)
    standing = np.array([box(100 + 45 * n, 200 + rng.uniform(-30, 30), 30, 12, rng.uniform(0, 180)) for n in range(10)])
    results = follow([standing + np.array([25 * (step >= 5), 0, 0, 0, 0]) for step in range(10)])
    assert all(found.id.tolist() == list(range(1, 11)) for found in results)
    assert np.isnan(results[-1].heading).all() and results[-1].speed.max() < 1e-3


@pytest.mark.parametrize(("misses", "last_id"), [(4, 1), (5, 2)])
def test_a_lost_object_is_remembered_for_track_buffer_frames(misses, last_id):
    row = [box(100, 100, 60, 20, 0)]
    results = follow([row] * 3 + [[]] * misses + [row] * 2, str(write("tracker.yaml", "track_buffer: 4")))
    assert results[-1].id.tolist() == [last_id]


def test_a_false_detection_beside_a_parked_car_does_not_cost_its_id():
    parked, beside = [box(100, 100, 60, 24, 0)], [box(130, 112, 60, 24, 0)]
    results = follow([parked] * 20 + [beside] + [[]] * 6 + [parked] * 3)
    assert set(column(results, "id")) == {1} and np.isnan(results[-1].heading).all()
