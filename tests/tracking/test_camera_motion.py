import cv2
import numpy as np
import pytest

from rstyolo.tracking.camera_motion import CameraMotion
from tests.helpers import painted
from tests.oracles import box

SIZE = 480, 270
CORNERS = np.array([[[40.0, 40], [440, 40], [440, 230], [40, 230]]])
NO_BOXES = np.zeros((0, 5))


def texture(seed, strength=25):
    rng = np.random.default_rng(seed)
    layers = [
        cv2.resize(rng.normal(0, strength, (n, n)), (1200, 1200), interpolation=cv2.INTER_CUBIC) for n in (60, 300)
    ]
    return np.dstack([(120 + sum(layers)).clip(0, 255).astype(np.uint8)] * 3)


GROUND = texture(0)


def camera(x=0.0, y=0.0, degrees=0.0, zoom=1.0):
    """From the ground's pixels to the frame's."""
    turn = np.vstack((cv2.getRotationMatrix2D((240, 135), degrees, zoom), (0, 0, 1)))
    return turn @ np.array([[1, 0, -300 - x], [0, 1, -400 - y], [0, 0, 1]])


def view(matrix, ground=GROUND):
    return cv2.warpPerspective(ground, matrix, SIZE)


def worst_error(frames, cameras, boxes=None):
    """Return in pixels how far the chained steps ever are from the true map out of the first frame."""
    motion, chained, worst, noise = CameraMotion(), np.eye(3), 0.0, np.random.default_rng(0)
    for index, (frame, matrix) in enumerate(zip(frames, cameras, strict=True)):
        frame = cv2.add(frame, noise.integers(0, 5, frame.shape, np.uint8))
        step = motion.update(frame, boxes[index] if boxes else NO_BOXES)
        chained = chained if step is None else step @ chained
        true = cv2.perspectiveTransform(CORNERS, matrix @ np.linalg.inv(cameras[0]))
        worst = max(worst, abs(cv2.perspectiveTransform(CORNERS, chained) - true).max())
    return worst


@pytest.mark.parametrize(
    "cameras",
    [
        [camera(25 * (n > 2)) for n in range(6)],
        [camera(6 * n, -2 * n, n / 2, 1 + n / 300) for n in range(30)],
        [camera(130 * n, 20 * n, 8 * n) for n in range(3)],
        [camera(0.1 * n) for n in range(30)],
    ],
    ids=["a jolt", "a flight", "large steps", "a slow drift"],
)
def test_the_cameras_motion_is_found(cameras):
    assert worst_error(map(view, cameras), cameras) < 1.0


def test_errors_do_not_add_up_while_hovering():
    cameras = [camera(9 * np.sin(n / 3), 7 * np.cos(n / 5), np.sin(n / 7)) for n in range(80)]
    assert worst_error(map(view, cameras), cameras) < 0.3


def test_overlaid_text_a_dark_frame_and_a_change_of_exposure_do_not_mislead():
    cameras = [camera(5 * n, 3 * n) for n in range(12)]
    frames = [cv2.add(view(matrix), (4.0 * n,) * 3) for n, matrix in enumerate(cameras)]
    for frame in frames:
        for y in (20, 260):
            cv2.putText(frame, "ISO 100  F2.8  H 120.0 m  47.1234 8.5678", (5, y), 0, 0.6, (255, 255, 255), 2)
    frames[6][:], cameras[6] = 0, cameras[5]
    assert worst_error(frames, cameras) < 1.0


@pytest.mark.parametrize("speed", [0.5, 3, 20])
@pytest.mark.parametrize("rails", [20, 50])
def test_a_fixed_camera_stays_fixed_though_a_belt_fills_most_of_the_picture(speed, rails):
    frames = [view(camera(), texture(1, 12))] * 16
    for n in range(16):
        frames[n] = frames[n].copy()
        frames[n][rails:-rails] = view(camera(speed * n))[rails:-rails]
    assert worst_error(frames, [camera()] * 16) < 1.1


def test_a_fixed_camera_does_not_follow_objects_on_a_plain_background():
    boxes = [
        np.array([box(30 + 55 * x + 4 * n, 30 + 50 * y, 40, 18, 20 * x) for x in range(8) for y in range(5)])
        for n in range(8)
    ]
    assert worst_error([painted(*SIZE, each) for each in boxes], [camera()] * 8, boxes) == 0
