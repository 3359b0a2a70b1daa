import json
import math
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pyogrio.raw
import pytest
import shapely
from rasterio.warp import transform

from rstyolo.imagery.rasters import read_image
from rstyolo.inference.frames import Frame
from rstyolo.outputs.maps import MapWriter, check_any_placeable
from rstyolo.outputs.placing import centres_lon_lat
from rstyolo.utils.errors import UserError
from tests.helpers import blank, detections, read, run, write, write_geotiff
from tests.oracles import R, box

UTM = "EPSG:32633"
R_IN_UTM = {(500087.5, 3999975), (500127.5, 3999945), (500112.5, 3999925), (500072.5, 3999955)}


def scene(stem="a", crs=UTM, affine=(0.5, 0, 500000, 0, -0.5, 4000000)):
    path = write_geotiff(f"{stem}.tif", np.zeros((1, 1000, 1000), np.uint8), crs, affine, compress="deflate")
    return Frame(str(path), 1000, 1000, None, stem=stem, path=path)


def east_of_a(pixels):
    return scene("b", affine=(0.5, 0, 500000 + pixels / 2, 0, -0.5, 4000000))


def write_maps(*results, crs=None):
    """Write the maps of (frame, detections) pairs, and return the sources that were skipped."""
    skipped = []
    with ExitStack() as stack:
        writer = MapWriter(stack, Path("out"), ["ship", "car"], geojson=True, geopackage=True, crs=crs, skipped=skipped)
        for frame, found in results:
            writer(frame, found)
    return skipped


def features(stem):
    content = json.loads(Path(f"out/{stem}.geojson").read_text(), parse_constant=pytest.fail)
    return [(each["properties"], shapely.geometry.shape(each["geometry"])) for each in content["features"]]


def geopackage():
    meta, _, geometry, columns = pyogrio.raw.read("out/predictions.gpkg")
    return meta["crs"], shapely.from_wkb(geometry), dict(zip(meta["fields"], columns, strict=True))


def test_a_box_is_placed_and_measured_on_the_ground():
    write_maps((scene(), detections([R], heading_conf=np.array([np.nan]))))

    ((properties, shape),) = features("a")
    assert set(zip(*np.round(transform("EPSG:4326", UTM, *shape.exterior.xy), 2).tolist(), strict=True)) == R_IN_UTM
    assert shape.exterior.is_ccw and len(shape.exterior.coords) == 5
    measured = [properties[name] for name in ("length_m", "width_m", "bearing_deg")]
    np.testing.assert_allclose(measured, [50 / 0.9996, 25 / 0.9996, 126.87], atol=0.002)  # UTM's scale at its meridian
    assert not Path("out/predictions.geojson").exists()


def test_the_geopackage_is_in_the_crs_of_the_source():
    write_maps((scene(), detections([R])))
    crs, (shape,), columns = geopackage()
    assert crs == UTM and set(map(tuple, np.round(shape.exterior.coords, 3).tolist())) == R_IN_UTM
    assert (columns["name"].tolist(), columns["source"].tolist()) == (["ship"], ["a.tif"])


@pytest.mark.parametrize(
    ("crs", "affine"),
    [
        (UTM, (0.4, 0.3, 250000, 0.3, -0.4, 7000000)),
        ("EPSG:32756", (0.5, 0, 700000, 0, -0.5, 6000000)),
        ("EPSG:4326", (1e-5, 0, -70, 0, -1e-5, -55)),
        ("EPSG:4326", (1e-5, 0, 179.996, 0, -1e-5, 0)),
        ("EPSG:3857", (1, 0, 1e6, 0, 1, 8e6)),
        ("EPSG:2263", (2, 0, 1e6, 0, -2, 2e5)),
    ],
    ids=["turned", "south", "geographic", "antimeridian", "south up", "feet"],
)
def test_length_and_bearing_match_an_equidistant_projection(crs, affine):
    row, heading = box(400, 300, 200, 20, 20), math.radians(200)
    frame, found = scene(crs=crs, affine=affine), detections([row], heading=np.array([heading]))
    write_maps((frame, found))

    ((properties, shape),) = features("a")
    ((longitude, latitude),) = centres_lon_lat(frame, found, None)
    points = row[:2] + np.outer([-100, 0, 100], [math.cos(heading), math.sin(heading)])
    x, y = np.reshape(affine, (2, 3)) @ np.column_stack((points, [1, 1, 1])).T
    local = f"+proj=aeqd +lat_0={latitude} +lon_0={longitude} +datum=WGS84"
    stern, centre, bow = np.transpose(transform("EPSG:4326", local, *transform(crs, "EPSG:4326", x, y)))
    assert [*centre, properties["length_m"]] == pytest.approx([0, 0, math.dist(stern, bow)], abs=0.01)
    assert properties["bearing_deg"] == pytest.approx(math.degrees(math.atan2(*bow - stern)) % 360, abs=0.01)
    assert all(part.exterior.is_ccw for part in shapely.get_parts(shape))


def test_scenes_with_nothing_in_them_give_empty_layers():
    write_maps((scene(), detections([])), (east_of_a(800), detections([])))
    assert features("a") == features("predictions") == [] and len(geopackage()[1]) == 0


def test_an_object_in_an_overlap_is_in_the_merged_layer_once_and_whole():
    moored = [box(900, 500, 80, 20, 30), box(890, 518, 80, 20, 30)]
    in_a = [R, *moored, box(990, 200, 20, 16, 0), box(900, 800, 150, 150, 0), box(900, 50, 40, 20, 0)]
    in_b = [*(row - (799, 0, 0, 0, 0) for row in moored), box(230, 200, 100, 16, 0), box(100, 800, 40, 20, 0)]
    in_b.append(box(100, 50, 40, 20, 0))
    write_maps(
        (scene(), detections(in_a, cls=np.array([0, 0, 0, 0, 1, 1]))),
        (east_of_a(800), detections(in_b, conf=np.full(5, 0.5))),
    )

    kept = [(each["source"], each["name"], round(each["length_m"])) for each, _ in features("predictions")]
    from_a = [("a.tif", "ship", 50), ("a.tif", "ship", 40), ("a.tif", "ship", 40), ("a.tif", "car", 75)]
    assert kept == [*from_a, ("a.tif", "car", 20), ("b.tif", "ship", 50), ("b.tif", "ship", 20)]
    assert (len(features("a")), len(features("b")), len(geopackage()[1])) == (6, 5, 7)


def test_an_object_that_both_scenes_cut_is_joined():
    write_maps(
        (scene(), detections([box(950, 200, 100, 20, 0)])), (east_of_a(980), detections([box(40, 200, 80, 20, 0)]))
    )
    (shape,) = geopackage()[1]
    assert shape.bounds == pytest.approx((500450, 3999895, 500530, 3999905), abs=1e-3)


def test_scenes_in_different_crs_and_resolutions_are_merged(capsys):
    (x,), (y,) = transform(UTM, "EPSG:3857", [500100], [3999950])
    other = scene("b", "EPSG:3857", (1.24, 0, x - 620, 0, -1.24, y + 620))  # a metre a pixel at this latitude
    write_maps((scene(), detections([R])), (other, detections([box(500, 500, 50, 25, 37), R], conf=np.full(2, 0.5))))
    crs, shapes, columns = geopackage()
    assert (
        crs == UTM and columns["source"].tolist() == ["a.tif", "b.tif"] and "differ in CRS" in capsys.readouterr().out
    )
    assert shapes[1].centroid.coords[0] == pytest.approx((499800, 4000350), abs=3)


def test_scenes_on_both_sides_of_the_antimeridian_are_merged():
    west = scene("a", "EPSG:4326", (1e-5, 0, 179.995, 0, -1e-5, 0))
    east = scene("b", "EPSG:4326", (1e-5, 0, -180.002, 0, -1e-5, 0))
    write_maps((west, detections([box(500, 99, 80, 20, 0)])), (east, detections([box(200, 99, 80, 20, 0)])))
    assert len(features("predictions")) == 1


def test_a_scene_keeps_its_own_file_when_it_has_the_name_of_the_merged_layer():
    write_maps((scene("predictions"), detections([R])), (east_of_a(5000), detections([R])))
    assert (len(features("predictions")), len(features("predictions-2"))) == (1, 2)


def test_a_box_off_the_earth_is_reported(capsys):
    write_maps((scene(crs="+proj=ortho", affine=(8e3, 0, 0, 0, -8e3, 0)), detections([R, box(900, 900, 9, 9, 0)])))
    assert len(features("a")) == 1 and "1 boxes off the Earth" in capsys.readouterr().err


def test_what_cannot_be_placed_is_skipped_with_its_cause(capsys):
    photo = Frame("photo.png", 1000, 500, None, stem="photo", path=write("photo.png", blank()))
    video = Frame("clip.mp4", 1000, 500, None, stem="clip", index=0)
    frames = [photo, video, video, scene("metres", "EPSG:4326"), scene()]

    assert write_maps(*((frame, detections([R])) for frame in frames)) == ["photo.png", "clip.mp4", "metres.tif"]

    warnings = capsys.readouterr().err
    assert warnings.count("clip.mp4 is not an image file") == 1 and "metres.tif" in warnings and "photo.png" in warnings
    assert np.isnan(centres_lon_lat(photo, detections([R]), None)).all()
    check_any_placeable([(frame.source, frame.path) for frame in frames], None)
    with pytest.raises(UserError, match=r"photo\.png"):
        check_any_placeable([(frame.source, frame.path) for frame in frames[:2]], None)


def test_a_given_crs_places_an_image_that_lacks_one():
    frame = scene(crs=None)
    assert write_maps((frame, detections([R]))) == ["a.tif"]
    assert write_maps((frame, detections([R])), crs=UTM) == [] and geopackage()[0] == UTM


def test_a_predicted_layer_reads_back_as_labels(model, shapes):
    write_geotiff("in/a.tif", read_image(shapes / "images/val/val0.png")[..., ::-1].transpose(2, 0, 1))
    folder = run("predict", model=model, source="in", save_geojson=True, save=False).folder
    content = json.loads(write("in/a.geojson", (folder / "a.geojson").read_bytes()).read_text())
    lengths = [feature["properties"]["length_m"] for feature in content["features"]]
    np.testing.assert_allclose(read("in")[1][0].labels.boxes[:, 2] / 2, lengths, rtol=1e-3)
    assert lengths


def test_scenes_that_no_one_projection_holds_are_written_in_longitude_and_latitude():
    near_side = scene("a", "+proj=ortho +lon_0=0", (2, 0, 0, 0, -2, 0))
    far_side = scene("b", "EPSG:4326", (1e-5, 0, 170, 0, -1e-5, 0))
    write_maps((near_side, detections([R])), (far_side, detections([R])))
    crs, shapes, _ = geopackage()
    assert crs == "EPSG:4326" and [round(shape.centroid.x) for shape in shapes] == [0, 170]
