import cv2
import numpy as np
import pytest

from rstyolo.geometry.boxes import first_edge_heading, from_corners, to_corners, wrap
from rstyolo.geometry.calibration import Calibration
from rstyolo.geometry.projective import map_boxes
from rstyolo.geometry.top_view import TopView
from tests.geometry.cameras import SIZE, calibration_keys, photograph

POSES = np.random.default_rng(0).uniform((-190, -45, 30, 8, -1.5), (190, 45, 40, 20, 1.5), (30, 5))


def top_view(**camera):
    return TopView.of(Calibration.from_dict(calibration_keys(**camera)), *SIZE)


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_rectangle_on_the_plane_is_a_rectangle_in_the_view_and_gives_its_pose(mirrored):
    view = top_view(mirrored=mirrored)
    pixels = photograph(to_corners(POSES, POSES[:, 4]).reshape(-1, 2), mirrored=mirrored)
    corners = np.column_stack(view.points_from_image(*pixels.T)).reshape(-1, 4, 2)
    boxes = from_corners(corners)

    world = view.locate(boxes, first_edge_heading(corners, boxes))

    np.testing.assert_allclose(
        np.transpose([world.x, world.y, world.length, world.width, world.theta]), POSES, atol=1e-3
    )
    np.testing.assert_allclose(wrap(world.heading - POSES[:, 4], 2 * np.pi), 0, atol=1e-4)


@pytest.mark.parametrize("mirrored", [False, True])
def test_the_view_keeps_the_scale_direction_and_handedness_of_the_image(mirrored):
    x, y = top_view(mirrored=mirrored).points_from_image(np.array([960.0, 961, 960]), np.array([320.0, 320, 321]))
    np.testing.assert_allclose([x[1:] - x[0], y[1:] - y[0]], np.eye(2), atol=0.05)


def test_boxes_come_back_from_the_image_unchanged():
    view = top_view()
    boxes = POSES * (4, 4, 4, 4, 1) + (view.width / 2, view.height / 2, 0, 0, 0)
    back, headings = map_boxes(view.points_from_image, *view.boxes_to_image(boxes, boxes[:, 4] + np.pi))
    np.testing.assert_allclose(back[:, :4], boxes[:, :4], atol=0.01)
    np.testing.assert_allclose(np.degrees([back[:, 4], headings - np.pi] - boxes[:, 4]), 0, atol=0.005)


@pytest.mark.parametrize("pixel", [(30, 25), (960, 320), (1890, 610)])
def test_rectified_pixels_lie_where_their_points_do(pixel):
    view = top_view()
    image = np.zeros(SIZE[::-1], np.float32)
    image[pixel[1], pixel[0]] = 1
    moments = cv2.moments(view.rectify(cv2.GaussianBlur(image, (0, 0), 2), 0))
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5
    np.testing.assert_allclose(centre, view.points_from_image(*np.add(pixel, 0.5)), atol=0.03)


def test_there_is_no_view_of_an_image_that_is_one_already_or_is_too_oblique():
    turned = {"unit": "mm", "points": [[0, 0, 5, 5], [100, 0, 35, 45], [0, 100, 45, -25]]}
    assert TopView.of(Calibration.from_dict(turned), *SIZE) is None
    assert top_view(tilt_deg=70) is None and top_view(tilt_deg=82) is None
