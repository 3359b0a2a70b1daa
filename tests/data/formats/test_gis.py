import json
import socket
from pathlib import Path

import numpy as np
import pyogrio
import pytest
import rasterio.shutil
import shapely
from rasterio.warp import transform

from rstyolo.data.formats.layers import read_area
from rstyolo.data.problems import ProblemKind
from rstyolo.utils.errors import UserError
from tests.data.formats.files import is_r
from tests.data.samples import ROW
from tests.helpers import blank, read, run, write, write_geotiff
from tests.oracles import R_CORNERS

UTM = "EPSG:32633"
PIXELS = np.ones((1, 500, 1000), np.uint8)
SUFFIXES = ("geojson", "gpkg", "shp")


def on_map(pixels, crs=UTM):
    pixels = np.array(pixels)
    x, y = transform(UTM, crs, 500000 + pixels[:, 0] / 2, 4000000 - pixels[:, 1] / 2)
    return shapely.Polygon(np.column_stack((x, y)))


def write_layer(path, geometries, crs=UTM, layer=None, **fields):
    Path(path).parent.mkdir(exist_ok=True)
    columns = [np.array(values, object if isinstance(values[0], str) else None) for values in fields.values()]
    kind = geometries[0].geom_type
    pyogrio.raw.write(path, shapely.to_wkb(geometries), columns, list(fields), layer=layer, crs=crs, geometry_type=kind)
    return Path(path)


def names_of(**keys):
    dataset, (sample,), _ = read("set", **keys)
    return [dataset.names[index] for index in sample.labels.classes]


@pytest.fixture
def scene():
    return write_geotiff("set/scene.tif", PIXELS)


@pytest.mark.parametrize("stem", ["scene", "船 #1"])
@pytest.mark.parametrize("crs", [UTM, "EPSG:4326", "EPSG:3857"])
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_layer_is_laid_on_its_scene(scene, suffix, crs, stem):
    polygons = [on_map(R_CORNERS, crs), on_map(R_CORNERS + 5000, crs)]
    write_layer(f"set/{stem}.{suffix}", polygons, crs, id=[1, 2], Class=["货船", "货船"])
    dataset, (sample,), problems = read("set")
    assert is_r(sample.labels.boxes) and dataset.names == ("货船",)
    assert "feature 2: it lies on no image" in problems[ProblemKind.REMARK][0]


def test_name_holds_the_class_unless_another_field_is_named(scene):
    write_layer("set/a.geojson", [on_map(R_CORNERS)], **{"class": ["vessel"], "name": ["tug"]})
    assert names_of() == ["tug"]
    assert names_of(class_field="class") == ["vessel"]
    with pytest.raises(UserError, match="class_field=kind is not among them: class, name"):
        read("set", class_field="kind")


@pytest.mark.parametrize("values", [["tug", "ferry"], [3, 4]])
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_classes_in_another_field_never_collapse(scene, suffix, values):
    write_layer(f"set/a.{suffix}", [on_map(R_CORNERS), on_map(R_CORNERS + 200)], id=[1, 2], Art=values)
    with pytest.raises(UserError, match="class_field=art"):
        read("set")
    assert names_of(class_field="Art") == list(map(str, values))
    assert names_of(class_field="single") == ["object"] * 2


def test_proper_names_are_not_taken_for_classes(scene):
    polygons = [on_map(R_CORNERS + 50 * index) for index in range(5)]
    write_layer("set/a.gpkg", polygons, name=list("ABCDE"), type=["tug"] * 5)
    with pytest.raises(UserError, match="class_field=type"):
        read("set")


def test_a_scene_that_a_shared_layer_never_touches_is_reported(scene):
    write_geotiff("set/far.tif", PIXELS, transform=(0.5, 0, 600000, 0, -0.5, 4000000))
    write_layer("set/a.gpkg", [on_map(R_CORNERS)])
    assert read("set")[2][ProblemKind.NO_LABELS][0].endswith("far.tif")


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_missing_crs_is_asked_for(scene, suffix):
    write_layer(f"set/a.{suffix}", [on_map(R_CORNERS)], crs=None)
    with pytest.raises(UserError, match="crs=EPSG"):
        read("set")
    assert is_r(read("set", crs=UTM)[1][0].labels.boxes)


@pytest.mark.parametrize(
    ("crs", "place"),
    [
        (UTM, (0.5, 0, 500000, 0, -0.5, 4000000)),
        ("EPSG:32601", (0.5, 0, 165921.4, 0, -0.5, 1000)),  # longitude 180 runs through the box
        ("EPSG:4326", (1e-5, 0, 179.998, 0, -1e-5, 1)),
    ],
)
def test_labels_come_back_from_geojson_once(crs, place):
    write_geotiff("set/scene.tif", PIXELS, crs, place)
    write("set/scene.txt", f"{ROW} tug 1")
    run("convert", data="set", to="geojson", out="out")
    (feature,) = json.loads(Path("out/labels/train/scene.geojson").read_text())["features"]
    assert feature["geometry"]["type"] == ("Polygon" if crs == UTM else "MultiPolygon")
    dataset, (sample,), _ = read("out")
    assert is_r(sample.labels.boxes) and sample.labels.ignored.all() and dataset.names == ("tug",)


def test_a_world_file_is_converted_with_its_image():
    write("set/scene.png", blank())
    write("set/scene.pgw", "0.5\n0\n0\n-0.5\n500000.25\n3999999.75\n")
    write_layer("set/a.gpkg", [on_map(R_CORNERS)])
    run("convert", data="set", crs=UTM, to="geojson", out="out")
    assert is_r(read("out")[1][0].labels.boxes)


def test_an_image_that_is_not_on_a_map_gives_its_cause():
    write("set/a.png", blank())
    write("set/a.txt", f"{ROW} tug")
    with pytest.raises(UserError, match=r"a\.png has no transform"):
        run("convert", data="set", to="geojson", out="out")
    assert [path.name for path in Path().iterdir()] == ["set"]


def test_a_geopackage_with_several_layers_is_not_guessed_at(scene):
    write_layer("set/a.gpkg", [on_map(R_CORNERS)], layer="ships")
    write_layer("set/a.gpkg", [shapely.Point(0, 0)], layer="ports")
    layer = write_layer("set/a.gpkg", [on_map([(0, 0), (400, 0), (400, 300), (0, 300)])], layer="aoi")
    assert is_r(read("set")[1][0].labels.boxes)
    assert is_r(read("set", aoi=str(layer))[1][0].labels.boxes)
    assert read_area(layer, scene).area == pytest.approx(400 * 300)
    write_layer("set/a.gpkg", [on_map(R_CORNERS)], layer="cars")
    with pytest.raises(UserError, match="ships and cars"):
        read("set")


def test_an_area_keeps_its_holes_and_may_be_far_larger_than_the_scene(scene):
    world = shapely.Polygon(shapely.box(-180, -85, 180, 85).exterior, [on_map(R_CORNERS, "EPSG:4326").exterior])
    area = read_area(write_layer("world.gpkg", [world], "EPSG:4326"), scene)
    assert area.intersection(shapely.box(0, 0, 1000, 500)).area == pytest.approx(1000 * 500 - 100 * 50, abs=1)
    assert read_area(write_layer("far.shp", [on_map(R_CORNERS + 5000)]), scene).is_empty


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_layer_that_points_to_a_server_is_refused_unopened(scene, suffix):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a"
        linked = {"type": "FeatureCollection", "features": [], "crs": {"type": "link", "properties": {"href": url}}}
        source = f"<SrcDataSource>{url}</SrcDataSource>"
        virtual = f"<OGRVRTDataSource><OGRVRTLayer name='a'>{source}</OGRVRTLayer></OGRVRTDataSource>"
        write(f"set/a.{suffix}", linked if suffix == "geojson" else virtual)
        with pytest.raises(UserError, match=r"never followed|is not a"):
            read("set")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_converted_vrt_does_not_need_its_sources():
    rasterio.shutil.copy(write_geotiff("source.tif", PIXELS).absolute(), "mosaic.vrt", driver="VRT")
    write("set/mosaic.vrt", Path("mosaic.vrt").read_text().replace('"1">source', '"1">../source'))
    write_layer("set/a.gpkg", [on_map(R_CORNERS)])
    run("convert", data="set", to="geojson", out="out")
    Path("source.tif").unlink()
    assert is_r(read("out")[1][0].labels.boxes)
