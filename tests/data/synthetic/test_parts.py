import itertools
import math

import numpy as np
import pytest
import shapely

from rstyolo.data.synthetic.coverage import polygon_coverage
from rstyolo.data.synthetic.parts import NAMES, Part, render_belt, scatter_parts


@pytest.mark.parametrize("seed", range(5))
def test_coverage_is_the_area_of_the_polygon_in_each_pixel(seed):
    rng = np.random.default_rng(seed)
    angles = np.linspace(0, math.tau, 9, endpoint=False)
    star = (5, 4) + rng.uniform(1, 8, (9, 1)) * np.column_stack((np.cos(angles), np.sin(angles)))
    star = star.round() if seed == 0 else star
    x, y = np.meshgrid(np.arange(10), np.arange(8))
    expected = shapely.area(shapely.intersection(shapely.box(x, y, x + 1, y + 1), shapely.Polygon(star)))

    np.testing.assert_allclose(polygon_coverage(star, 10, 8), expected, atol=1e-9)


@pytest.mark.parametrize("name", NAMES)
def test_a_label_touches_the_outline_on_all_four_sides(name):
    part = Part(name, 200.3, 150.7, heading=2.0, scale=1.1)
    outline = shapely.Polygon(part.rings[0])
    edges = shapely.linestrings(np.stack((part.corners, np.roll(part.corners, -1, 0)), 1))

    assert shapely.Polygon(part.corners).buffer(1e-6).contains(outline)
    assert shapely.distance(edges, outline).max() < 1e-6
    assert np.angle((part.corners[:2].mean(0) - (part.x, part.y)) @ (1, 1j)) == pytest.approx(2.0)


def test_a_nuts_long_side_runs_through_two_vertices():
    length, width = Part("nut", 0, 0, 0).box[2:4]

    assert width / length == pytest.approx(math.sqrt(3) / 2)


def test_some_parts_touch_and_none_overlap():
    parts = scatter_parts(np.random.default_rng(0), 14)
    outlines = [shapely.Polygon(part.rings[0]) for part in parts]

    assert len(parts) == 14
    assert 0 < min(a.distance(b) for a, b in itertools.combinations(outlines, 2)) <= 1


def test_the_camera_decides_where_a_part_is_drawn():
    image = render_belt([Part("washer", 50, 40, 0)], np.random.default_rng(0), (240, 160), lambda xy: 2 * xy + (30, 0))
    rows, columns = np.nonzero(image > (int(image.min()) + int(image.max())) / 2)

    assert (columns.mean() + 0.5, rows.mean() + 0.5) == pytest.approx((130, 80), abs=1)
