import numpy as np
import pytest

from rstyolo.tracking.speed import Speedometer


def last_speed(times, points, cut=()):
    meter = Speedometer()
    for step, (time, point) in enumerate(zip(times, points, strict=True)):
        speeds = meter.update(time, np.array([7, 3]), np.array([point, 5j]), np.array([step in cut, False]))
        assert np.isnan(speeds).all() if step == 0 else speeds[1] == pytest.approx(0)
    return speeds[0]


def test_a_steady_speed_is_right_at_uneven_times_and_through_noise():
    rng = np.random.default_rng(0)
    times = np.cumsum(rng.uniform(0.01, 0.06, 60))
    assert last_speed(times, (60 + 80j) * times) == pytest.approx(100)
    for _ in range(10):
        noise = rng.normal(0, 0.7, 60) + 1j * rng.normal(0, 0.7, 60)
        assert last_speed(times, (60 + 80j) * times + noise) == pytest.approx(100, rel=0.02)


@pytest.mark.parametrize("fps", [30, 3])
def test_a_bend_does_not_shorten_the_speed(fps):
    times = np.arange(2 * fps) / fps
    assert last_speed(times, 100 * np.exp(1j * times)) == pytest.approx(100, rel=0.01)


def test_a_change_of_speed_shows_without_delay():
    times = np.arange(60) / 30
    assert last_speed(times, 20 * times**2 + 0j) == pytest.approx(40 * times[-1], rel=0.005)


def test_boxes_that_the_edge_cuts_do_not_count():
    times = np.arange(20) / 30
    points = 90 * times + 0j
    points[:8] = (points[:8] + points[8]) / 2
    assert last_speed(times, points, cut=range(8)) == pytest.approx(90, rel=0.002)
