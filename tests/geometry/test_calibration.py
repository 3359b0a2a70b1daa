import io
import math

import cv2
import numpy as np
import pytest

from rstyolo.geometry.calibration import Calibration
from rstyolo.utils.errors import UserError
from tests.geometry.cameras import BARREL, MATRIX, calibration_keys, grid, photograph
from tests.helpers import write
from tests.oracles import R, box

SQUARE = [[0, 0, 0, 0], [100, 0, 10, 0], [100, 100, 10, 10], [0, 100, 0, 10]]
Y_UP = [[0, 0, 0, 100], [400, 0, 100, 100], [0, 400, 0, 0]]
RATIONAL = [0.4, -0.1, 0.001, 0.002, 0.02, 0.7, 0.03, 0.01]


def fit(points, **keys):
    return Calibration.from_dict({"unit": "mm", "points": np.array(points).tolist()} | keys)


def test_a_frame_with_y_up_turns_angles_and_headings_the_other_way():
    world = fit(Y_UP).locate(np.array([R] * 4), R[4] + np.radians([0, 90, 180, np.nan]))
    np.testing.assert_allclose([world.x[0], world.y[0], world.length[0], world.width[0]], [50, 75, 25, 12.5])
    np.testing.assert_allclose(np.degrees(world.theta), -36.8699, atol=1e-3)
    np.testing.assert_allclose(np.degrees(world.heading), [323.1301, 233.1301, 143.1301, np.nan], atol=1e-3)
    assert world.unit == "mm"


def test_the_long_side_on_the_plane_need_not_be_the_long_side_in_the_image():
    world = fit([[0, 0, 0, 0], [100, 0, 10, 0], [0, 100, 0, 40]]).locate(box(50, 50, 40, 20, 0), np.array(0.0))
    assert [world.length, world.width, abs(world.theta)] == pytest.approx([8, 4, math.pi / 2])
    assert math.cos(world.heading) == pytest.approx(1)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize(
    "coefficients",
    [BARREL[:4], BARREL, [0.3, 0.1, 0, 0], RATIONAL, [*RATIONAL, 0.004, 0.001, -0.003, 0.002, 0.02, -0.03]],
    ids=["four", "barrel", "pincushion", "rational", "prism and tilted sensor"],
)
def test_points_map_both_ways_as_opencv_projects_them(coefficients, mirrored):
    calibration = Calibration.from_dict(calibration_keys(coefficients, mirrored=mirrored))
    points = np.random.default_rng(0).uniform(-1, 1, (200, 2)) * (280, 100)
    pixels = photograph(points, coefficients, mirrored=mirrored)
    np.testing.assert_allclose(calibration.to_plane(pixels), points, atol=1e-3)
    np.testing.assert_allclose(calibration.to_image(points), pixels, atol=4e-3)


def test_map_coordinates_keep_their_precision():
    far = np.array([500000.0, 4000000.0])
    calibration = fit(np.hstack((photograph(grid(), [0] * 4), grid() / 10 + far)))
    np.testing.assert_allclose(
        calibration.to_plane(photograph([[12.3, 45.6]], [0] * 4)) - far, [[1.23, 4.56]], atol=1e-4
    )


def test_a_camera_that_has_moved_gives_the_same_place():
    first_to_now = np.vstack((cv2.getRotationMatrix2D((300, 200), -10, 1.25), (0, 0, 1)))
    moved = np.array([*(first_to_now @ (*R[:2], 1))[:2], 125, 62.5, R[4] + math.radians(10)])
    calibration, motion = fit(Y_UP), np.linalg.inv(first_to_now)

    world = calibration.locate(moved, moved[4], motion)

    assert [world.x, world.y, world.length, world.heading] == pytest.approx([50, 75, 25, 2 * math.pi - R[4]])
    np.testing.assert_allclose(calibration.to_image(np.array([50.0, 75.0]), motion), moved[:2])


def test_what_lies_beyond_the_horizon_or_the_lens_has_no_place():
    road = fit([[400, 300, -5, 100], [600, 300, 5, 100], [900, 600, 5, 0], [100, 600, -5, 0]])  # the horizon is y=200
    assert np.isnan(road.locate(np.array([box(500, 150, 20, 9, 0), box(500, 400, 20, 9, 0)])).x).tolist() == [
        True,
        False,
    ]
    folding = Calibration.from_dict(calibration_keys([-0.3, 0, 0, 0]))
    assert np.isnan(folding.to_plane(np.column_stack((np.arange(2200, 6000, 7.0), np.full(543, 300))))).all()


def test_the_residual_is_reported_in_the_unit_and_in_pixels():
    points = np.hstack((grid() * 4 + 900, grid()))
    points[7, 0] += 2
    calibration = fit(points)
    fitted = cv2.perspectiveTransform(points[None, :, :2], cv2.findHomography(points[:, :2], grid())[0])[0]
    np.testing.assert_allclose(calibration.residuals, np.linalg.norm(fitted - grid(), axis=1), atol=1e-3)
    rms = math.sqrt(((fitted - grid()) ** 2).sum(1).mean())
    assert f"Residual {rms:.3f}" in calibration.summary and f"mm RMS ({4 * rms:.2f} px)" in calibration.summary
    assert calibration.summary.endswith("at point 8")
    assert "always fit exactly" in fit(SQUARE).summary


@pytest.mark.parametrize("count", [5, 6, 8, 15])
def test_points_picked_by_hand_are_accepted(count):
    rows = [0, 4, 10, 14, 7, 2, 11, 8, 1, 3, 5, 6, 9, 12, 13][:count]
    for seed in range(15):
        pixels = photograph(grid()[rows], [0] * 4) + np.random.default_rng(seed).normal(0, 1.5, (count, 2))
        assert fit(np.hstack((pixels, grid()[rows]))).residuals.max() < 2


@pytest.mark.parametrize("row", [0, 7, 13])
@pytest.mark.parametrize("mistake_mm", [3, 40, 900])
def test_one_wrong_point_is_named(row, mistake_mm):
    points = np.hstack((photograph(grid(), [0] * 4) + np.random.default_rng(0).normal(0, 0.3, (15, 2)), grid()))
    points[row, 2] += mistake_mm
    with pytest.raises(UserError, match=f"point {row + 1} is inconsistent"):
        fit(points)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"points": []}, r"too few points \(0\)"),
        ({"points": SQUARE[:2]}, r"too few points \(2\)"),
        ({"points": [[0, 0, 0, 0], [50, 50, 1, 0], [100, 100.1, 0, 1]]}, "collinear: in the image"),
        ({"points": [[0, 0, 0, 0], [50, 0, 1, 1], [0, 50, 2, 2]]}, "collinear: on the plane"),
        ({"points": [*SQUARE[:3], [50, 0, 5, 0]]}, "points 1, 2 and 4 are collinear"),
        ({"points": [*SQUARE, [100, 0, 5, 5]]}, "points 2 and 5 are at the same place in the image"),
        ({"points": [*SQUARE[:2], [100, 100, 0, 10], [0, 100, 10, 10]]}, "inconsistent: they lie in another order"),
        ({"points": [*SQUARE, [50, 40, 8, 4]]}, "inconsistent: the best fit misses points? 5"),
        ({"points": [*SQUARE, [1, 2, 3]]}, "point 5 must be four numbers"),
        ({"points": [*SQUARE, [1, 2, "3,5", 4]]}, "point 5 must be four numbers"),
        ({"points": None}, "points is needed"),
        ({"unit": None}, "unit is needed"),
        ({"units": "mm"}, "did you mean unit"),
        ({"pixel_origin": "middle"}, "corner or opencv"),
        ({"dist_coeffs": BARREL}, "only dist_coeffs is given"),
        ({"dist_coeffs": BARREL, "camera_matrix": MATRIX.T.tolist()}, "camera_matrix must be"),
        ({"dist_coeffs": BARREL[:3], "camera_matrix": MATRIX.tolist()}, "dist_coeffs must be"),
        ({"dist_coeffs": [-3, 0, 0, 0], "camera_matrix": MATRIX.tolist()}, "point 1 lies outside"),
    ],
)
def test_a_file_that_cannot_give_a_true_map_is_refused_with_its_cause(keys, message):
    with pytest.raises(UserError, match=rf"belt\.yaml: .*{message}"):
        Calibration.read(write("belt.yaml", {"unit": "mm", "points": SQUARE} | keys))


def test_values_are_taken_as_opencv_and_ros_give_them():
    keys = calibration_keys()
    theirs = {
        "points": (np.array(keys["points"]) - (0.5, 0.5, 0, 0)).tolist(),
        "pixel_origin": "opencv",
        "camera_matrix": {"rows": 3, "cols": 3, "data": MATRIX.ravel().tolist()},
        "dist_coeffs": [BARREL],
    }
    place = Calibration.read(write("a.yaml", keys | theirs)).to_plane(photograph([[30, 20]]))
    np.testing.assert_allclose(place, [[30, 20]], atol=1e-3)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_an_onnx_graph_locates_boxes_as_numpy_does():
    import onnxruntime
    import torch

    calibration = Calibration.from_dict(calibration_keys(mirrored=True))

    class Locate(torch.nn.Module):
        def forward(self, boxes, headings):
            world = calibration.locate(boxes, headings)
            return torch.stack((world.x, world.y, world.length, world.width, world.theta, world.heading))

    rng, graph = np.random.default_rng(0), io.BytesIO()
    boxes = rng.uniform((0, 0, 60, 20, -1.4), (1920, 640, 160, 50, 1.4), (50, 5)).astype(np.float32)
    headings = boxes[:, 4] + rng.integers(4, size=50).astype(np.float32) * np.float32(math.pi / 2)
    names = {"input_names": ["boxes", "headings"], "dynamic_axes": {"boxes": {0: "n"}, "headings": {0: "n"}}}
    torch.onnx.export(Locate(), (torch.tensor(boxes[:3]), torch.tensor(headings[:3])), graph, dynamo=False, **names)
    session = onnxruntime.InferenceSession(graph.getvalue(), providers=["CPUExecutionProvider"])

    (located,) = session.run(None, {"boxes": boxes, "headings": headings})

    world = calibration.locate(boxes.astype(float), headings.astype(float))
    np.testing.assert_allclose(located[:4], [world.x, world.y, world.length, world.width], atol=1e-3)
    np.testing.assert_allclose(located[4:], [world.theta, world.heading], atol=1e-4)
