import math

import numpy as np
import pytest
import shapely
import torch

from rstyolo.geometry.boxes import (
    canonical,
    envelopes,
    first_edge_heading,
    from_corners,
    snap_heading,
    to_corners,
    transform_angles,
    transform_boxes,
    wrap,
)
from rstyolo.geometry.cutting import clip_boxes, visible_fit
from tests.oracles import R_CORNERS, R, box, polygon, random_boxes, shapely_iou


@pytest.mark.parametrize("kind", [np.asarray, torch.tensor])
@pytest.mark.parametrize("same", [box(200, 100, 50, 100, 126.8699), box(200, 100, 100, 50, 216.8699)])
def test_every_description_of_a_box_has_one_canonical_form(same, kind):
    np.testing.assert_allclose(canonical(kind(same)), R, atol=1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_wrap_stays_in_its_half_open_range(dtype):
    ends = (np.arange(-41, 42, 2) * math.pi / 2).astype(dtype)
    wrapped = wrap(np.concatenate((ends, np.nextafter(ends, 99), np.nextafter(ends, -99))))
    assert (wrapped >= dtype(-math.pi / 2)).all() and (wrapped < dtype(math.pi / 2)).all()


def test_corners_run_clockwise_on_screen():
    np.testing.assert_allclose(to_corners(R), R_CORNERS, atol=1e-9)
    np.testing.assert_allclose(envelopes(R), [145, 50, 255, 150], atol=1e-9)


def test_any_corner_order_gives_the_same_box():
    orders = [np.roll(corners, shift, 0) for corners in (R_CORNERS, R_CORNERS[::-1]) for shift in range(4)]
    np.testing.assert_allclose(from_corners(np.array([*orders, R_CORNERS[[0, 2, 1, 3]]])), [R] * 9, atol=1e-9)


def test_fit_is_the_smallest_rectangle():
    quads = np.random.default_rng(0).uniform(0, 100, (200, 4, 2))
    for quad, fit in zip(quads, from_corners(quads), strict=True):
        points = shapely.MultiPoint(quad)
        assert fit[2] * fit[3] == pytest.approx(points.minimum_rotated_rectangle.area)
        assert polygon(fit).buffer(1e-6).contains(points)


@pytest.mark.parametrize(("front", "degrees"), [((240, 130), 36.87), ((160, 70), 216.87), ((215, 80), 306.87)])
def test_heading_survives_the_trip_through_corners(front, degrees):
    heading = snap_heading(R[None], np.array([math.atan2(front[1] - 100, front[0] - 200)]))
    corners = to_corners(R[None], heading)
    assert math.degrees(heading[0]) == pytest.approx(degrees, abs=0.01)
    np.testing.assert_allclose(corners[0, :2].mean(0), front, atol=1e-9)
    np.testing.assert_allclose(first_edge_heading(corners, R[None]), heading)


def test_a_mirror_moves_boxes_and_headings():
    mirror = np.array([[-2.0, 0, 1000], [0, 2, 0]])
    assert math.degrees(transform_angles(R[4:], mirror)[0]) == pytest.approx(143.13, abs=0.01)
    np.testing.assert_allclose(transform_boxes(R[None], mirror)[0], [600, 200, 200, 100, -R[4]])


def test_a_cut_box_keeps_its_angle():
    fitted, share = visible_fit(box(0, 100, 80, 40, 30)[None], (0, 0, 640, 640))
    np.testing.assert_allclose(fitted[0], box(12.32, 107.11, 51.55, 40, 30), atol=0.01)
    assert share[0] == pytest.approx(0.5)


def test_visible_fit_is_tight_round_the_visible_part():
    boxes, window = random_boxes(np.random.default_rng(1), 400, 100), (20, 30, 70, 60)
    for whole, fit, share in zip(boxes, *visible_fit(boxes, window), strict=True):
        part = polygon(whole).intersection(shapely.box(*window))
        assert share == pytest.approx(part.area / polygon(whole).area, abs=1e-8)
        if share:
            level = shapely.affinity.rotate(part, -whole[4], origin=(0, 0), use_radians=True).envelope
            expected = shapely.affinity.rotate(level, whole[4], origin=(0, 0), use_radians=True)
            assert shapely_iou(fit, expected) == pytest.approx(1, abs=1e-6)


def test_stubs_and_scraps_are_ignored_and_outsiders_dropped():
    boxes = np.array([box(50, 50, 40, 10, 0), box(0, 50, 40, 30, 0), box(-12, 50, 40, 4, 0), box(-90, 50, 40, 10, 0)])
    seen, _, ignored = clip_boxes(boxes, (0, 0, 100, 100))
    assert seen.tolist() == [0, 1, 2] and ignored.tolist() == [False, True, True]


def test_a_skewed_label_gives_one_box_whichever_corner_comes_first():
    rng = np.random.default_rng(0)
    corners = to_corners(random_boxes(rng, 500, sides=(15, 60))) + rng.normal(0, 1, (500, 4, 2))
    for other in (np.roll(corners, 1, 1), np.roll(corners, 2, 1), corners[:, ::-1]):
        np.testing.assert_allclose(from_corners(other), from_corners(corners), atol=0.01)
