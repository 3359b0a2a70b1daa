import json
import math

import numpy as np
import pytest
import rasterio
import shapely
from rasterio.warp import transform

from rstyolo.inference.frames import Frame
from rstyolo.outputs.geojson import features
from rstyolo.utils.errors import UserError
from tests.helpers import blank, detections, read, run, write, write_geotiff
from tests.oracles import R, box


def place(row, crs, affine, **columns):
    frame = Frame("a", 1000, 1000, None, transform=rasterio.Affine(*affine), crs=rasterio.CRS.from_string(crs))
    (feature,) = features(frame, detections([row], **columns), ["ship"])
    return feature["properties"], shapely.geometry.shape(feature["geometry"])


def test_box_r_in_utm():
    """Case A21. On the central meridian, a metre of the grid is 1/0.9996 m of ground."""
    properties, shape = place(R, "EPSG:32633", (0.5, 0, 500000, 0, -0.5, 4000000))
    grid = set(zip(*np.round(transform("EPSG:4326", "EPSG:32633", *shape.exterior.xy), 2).tolist(), strict=True))
    assert grid == {(500087.5, 3999975), (500127.5, 3999945), (500112.5, 3999925), (500072.5, 3999955)}
    assert shape.exterior.is_ccw and len(shape.exterior.coords) == 5
    measured = [properties[name] for name in ("length_m", "width_m", "bearing_deg")]
    np.testing.assert_allclose(measured, [50.02, 25.01, 126.87], atol=0.002)


@pytest.mark.parametrize(
    ("crs", "affine"),
    [
        ("EPSG:32633", (0.4, 0.3, 250000, 0.3, -0.4, 7000000)),
        ("EPSG:32756", (0.5, 0, 700000, 0, -0.5, 6000000)),
        ("EPSG:4326", (1e-5, 0, -70, 0, -1e-5, -55)),
        ("EPSG:3857", (1, 0, 1e6, 0, 1, 8e6)),
        ("EPSG:2263", (2, 0, 1e6, 0, -2, 2e5)),
    ],
    ids=["turned", "south", "geographic", "south up", "feet"],
)
def test_length_and_bearing_match_an_equidistant_projection(crs, affine):
    row, heading = box(400, 300, 200, 20, 20), math.radians(200)
    properties, shape = place(row, crs, affine, heading=np.array([heading]))
    ends = row[:2] + np.outer([-100, 100], [math.cos(heading), math.sin(heading)])
    local = f"+proj=aeqd +lat_0={shape.centroid.y} +lon_0={shape.centroid.x} +datum=WGS84"
    x, y = np.reshape(affine, (2, 3)) @ np.column_stack((ends, [1, 1])).T
    east, north = np.diff(transform("EPSG:4326", local, *transform(crs, "EPSG:4326", x, y)))[:, 0]
    assert properties["length_m"] == pytest.approx(math.hypot(east, north), abs=0.01)
    assert properties["bearing_deg"] == pytest.approx(math.degrees(math.atan2(east, north)) % 360, abs=0.01)
    assert shape.exterior.is_ccw


def test_a_box_on_the_antimeridian_is_cut_in_two():
    properties, shape = place(R, "EPSG:4326", (1e-5, 0, 179.998, 0, -1e-5, 0))
    assert shape.is_valid and len(shape.geoms) == 2 and shape.area == pytest.approx(5000e-10, rel=1e-3)
    assert shape.bounds[::2] == (-180, 180) and properties["length_m"] == pytest.approx(111, abs=0.5)


def test_a_box_off_the_earth_is_reported(capsys):
    frame = Frame("a", 9, 9, None, transform=rasterio.Affine.scale(1e4), crs=rasterio.CRS.from_string("+proj=ortho"))
    assert len(features(frame, detections([R, box(900, 900, 9, 9, 0)]), ["ship"])) == 1
    assert "1 boxes off the Earth" in capsys.readouterr().err


def test_the_command_writes_what_can_be_read_back_as_labels(model, shapes):
    from rstyolo.imagery.rasters import read_image

    write_geotiff("in/a.tif", read_image(shapes / "images/val/val0.png")[..., ::-1].transpose(2, 0, 1))
    folder = run("predict", model=model, source="in", save_geojson=True, save_crop=True).folder
    content = json.loads(write("in/a.geojson", (folder / "a.geojson").read_bytes()).read_text())
    labels = read("in")[1][0].labels
    lengths = [feature["properties"]["length_m"] for feature in content["features"]]
    np.testing.assert_allclose(labels.boxes[:, 2] / 2, lengths, rtol=1e-3)
    assert len(list(folder.glob("crops/*/*"))) == len(lengths) > 0
    with pytest.raises(UserError, match=r"plain\.png has no CRS"):
        run("predict", model=model, source=write("plain.png", blank()), save_geojson=True)
