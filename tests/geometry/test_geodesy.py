import numpy as np
import pytest
import shapely

from rstyolo.geometry.geodesy import LON_LAT, geojson_geometries, reproject

CLOCKWISE = np.array([[-1.0, 1], [3, 1], [3, -1], [-1, -1]]) / 1000


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [1, 0, 3, 2]])
def test_a_ring_is_closed_and_anticlockwise_and_keeps_its_first_edge(order):
    (geometry,) = geojson_geometries(CLOCKWISE[None, order] + (20, 50))
    (ring,) = geometry["coordinates"]
    assert shapely.LinearRing(ring).is_ccw and ring[0] == ring[4] and ring[0][1] == ring[1][1] == 50.001


@pytest.mark.parametrize("longitudes", [(179.999, -179.997), (179.999, 180.003), (-180.001, -179.997)])
def test_a_box_on_the_antimeridian_is_cut_in_two(longitudes):
    corners = np.column_stack((np.array(longitudes)[[0, 1, 1, 0]], CLOCKWISE[:, 1]))
    west, east = shapely.geometry.shape(geojson_geometries(corners[None])[0]).geoms
    assert [*west.bounds[::2], *east.bounds[::2]] == pytest.approx([179.999, 180, -180, -179.997], abs=1e-9)
    assert west.exterior.is_ccw and east.exterior.is_ccw and east.area == pytest.approx(3 * west.area)


def test_a_point_off_the_earth_has_no_place():
    assert np.isnan(reproject(np.array([[0.0, 0], [9e6, 9e6]]), "+proj=ortho", LON_LAT)).sum(1).tolist() == [0, 2]
    assert np.isnan(reproject(np.array([500000.0, 4000000]), LON_LAT, LON_LAT)).all()
