import socket
import warnings
from pathlib import Path

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from rasterio.control import GroundControlPoint

from rstyolo.data.discovery.listing import images_under
from rstyolo.imagery import rasters
from rstyolo.imagery.georeference import find_georeference, read_georeference
from rstyolo.imagery.rasters import open_raster, read_image
from rstyolo.utils.errors import UserError
from tests.helpers import write, write_geotiff

BANDS = np.random.default_rng(0).integers(0, 255, (3, 200, 300), np.uint8)
BGR = BANDS[::-1].transpose(1, 2, 0)
PIXELS = np.array([(175.0, 50), (255, 110)])
ON_THE_MAP = np.array([(500087.5, 3999975), (500127.5, 3999945)])
WORLD_FILE = "0.5\n0\n0\n-0.5\n500000.25\n3999999.75\n"  # names the middle of the first pixel


def with_control_points(points, crs="EPSG:32633"):
    gcps = [GroundControlPoint(row, column, x, y) for column, row, x, y in points]
    with rasterio.open("points.tif", "w", "GTiff", 300, 200, 3, dtype="uint8", gcps=gcps, crs=crs) as file:
        file.write(BANDS)
    return Path("points.tif")


def assert_placed(place, tolerance=1e-4):
    assert place.crs.to_epsg() == 32633
    np.testing.assert_allclose(place.to_map(PIXELS), ON_THE_MAP, rtol=0, atol=tolerance)
    np.testing.assert_allclose(place.to_pixels(ON_THE_MAP), PIXELS, rtol=0, atol=tolerance)


@pytest.mark.parametrize(
    ("name", "driver"), [("a.vrt", "VRT"), ("a.ntf", "NITF"), ("a.img", "HFA"), ("a.img", "ENVI"), ("a.bil", "EHdr")]
)
def test_gdal_formats_give_their_pixels_and_their_place(name, driver):
    rasterio.shutil.copy(write_geotiff("source.tif", BANDS), name, driver)

    np.testing.assert_array_equal(read_image(Path(name)), BGR)
    assert_placed(read_georeference(Path(name)), 0.5 if driver == "NITF" else 1e-4)  # NITF has whole metres


@pytest.mark.parametrize(("image", "world_file"), [("a.png", "a.pgw"), ("a.jpg", "a.wld"), ("a.tif", "a.tfw")])
def test_a_world_file_places_an_image_once_its_crs_is_known(image, world_file):
    path = write(image, BGR)
    write(world_file, WORLD_FILE)

    with pytest.raises(UserError, match=r"has map coordinates but no CRS.*crs="):
        read_georeference(path)
    assert_placed(read_georeference(path, crs="EPSG:32633"))
    write("a.prj", rasterio.CRS.from_epsg(32633).to_wkt(version="WKT1_ESRI"))
    assert_placed(read_georeference(path, crs="EPSG:4326"))


def test_control_points_place_an_image():
    corners = [(x, y, 500000 + x / 2, 4000000 - y / 2) for x in (0, 300) for y in (0, 200)]

    assert_placed(read_georeference(with_control_points(corners)))


def test_bent_control_points_across_the_antimeridian_map_there_and_back():
    grid = [(x, y) for x in range(0, 301, 100) for y in range(0, 201, 50)]
    points = [(x, y, (359.9 + x / 1000) % 360 - 180, 10 - y / 1000 + x**2 / 1e7) for x, y in grid]

    place = read_georeference(with_control_points(points, "EPSG:4326"))

    np.testing.assert_allclose(place.to_map(np.array([200, 100])), (180.1, 9.904), atol=1e-6)
    np.testing.assert_allclose(place.to_pixels(place.to_map(PIXELS)), PIXELS, atol=1e-3)


@pytest.mark.parametrize(
    ("crs", "transform", "metres"),
    [
        ("EPSG:32633", (0.5, 0, 500000, 0, -0.5, 4000000), (0.5002, 0.5002)),
        ("EPSG:32633", (0.3, 0.8, 500000, 0.4, -0.6, 4000000), (0.5002, 1.0004)),
        ("EPSG:4326", (1e-5, 0, 10, 0, -1e-5, 60), (0.558, 1.114)),
        ("EPSG:3857", (1, 0, 0, 0, -1, 8399738), (0.5013, 0.5004)),
        ("EPSG:2263", (1, 0, 984250, 0, -1, 200000), (0.3048, 0.3048)),
    ],
    ids=["UTM", "turned", "degrees at 60 N", "web Mercator at 60 N", "feet"],
)
def test_ground_resolution_is_in_true_metres(crs, transform, metres):
    place = read_georeference(write_geotiff("a.tif", BANDS, crs, transform))

    assert place.ground_resolution == pytest.approx(metres, abs=3e-4)


def test_each_raster_that_cannot_be_placed_gets_its_own_cause():
    write("bad.pgw", "0.5\nnot a number")
    causes = {
        write("plain.png", BGR): "no transform, world file or control points",
        write("plain.tif", BGR): "no transform, world file or control points",
        write("bad.png", BGR): "a world file has six numbers",
        write_geotiff("local.tif", BANDS, 'LOCAL_CS["site",UNIT["metre",1]]'): "not tied to the Earth",
        write_geotiff("wrong.tif", BANDS, "EPSG:4326"): "off the Earth",
        with_control_points([(x, x, 500000 + x, 4000000 - x) for x in (0, 50, 100)]): "not on one line",
    }
    for path, cause in causes.items():
        assert find_georeference(path) is None
        with pytest.raises(UserError, match=cause):
            read_georeference(path)
    with pytest.raises(UserError, match="crs=nowhere is not a known CRS"):
        find_georeference(Path("plain.png"), crs="nowhere")


def vrt(source):
    link = f'<SimpleSource><SourceFilename relativeToVRT="1">{source}</SourceFilename></SimpleSource>'
    return f'<VRTDataset rasterXSize="300" rasterYSize="200"><VRTRasterBand>{link}</VRTRasterBand></VRTDataset>'


@pytest.mark.parametrize("way", ["curl", "url", "nested", "service", "mask", "overview"])
def test_a_link_to_a_host_is_refused_and_not_followed(way, monkeypatch):
    monkeypatch.setenv("GDAL_HTTP_TIMEOUT", "1")
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.tif"
        write("inner.vrt", vrt(f"/vsicurl/{url}"))
        write("service.xml", f"<WCS_GDAL><ServiceURL>{url}</ServiceURL><CoverageName>a</CoverageName></WCS_GDAL>")
        links = {"curl": f"/vsicurl/{url}", "url": url, "nested": "inner.vrt", "service": "service.xml"}
        path = write("a.vrt", vrt(links[way])) if way in links else write_geotiff("a.tif", BANDS)
        if way == "mask":
            write("a.tif.msk", vrt(url))
        if way == "overview":
            item = f'<Metadata domain="OVERVIEWS"><MDI key="OVERVIEW_FILE">{url}</MDI></Metadata>'
            write("a.tif.aux.xml", f"<PAMDataset>{item}</PAMDataset>")

        with pytest.raises(UserError, match=r"only local files are read|service\.xml cannot be read"):
            read_image(path)

        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_vrt_names_a_missing_piece_and_a_circle():
    with pytest.raises(UserError, match=r"links to gone\.tif, which is not a file"):
        read_image(write("a.vrt", vrt("gone.tif")))
    with pytest.raises(UserError, match="links to itself"):
        read_image(write("b.vrt", vrt("b.vrt")))


def test_a_mosaic_is_listed_in_place_of_its_pieces():
    for name in ("piece", "other"):
        folder = write_geotiff(f"set/{name}.tif", BANDS).parent
    write("set/mosaic.vrt", vrt("piece.tif"))

    assert [image.name for image in images_under(folder)] == ["mosaic.vrt", "other.tif"]


def test_reading_leaves_the_process_as_it_was(monkeypatch):
    monkeypatch.setattr(rasters, "_CACHED_BYTES", 1000)  # so that the file is opened again on the way
    path = write("a.tif", BGR)
    settings = ("GDAL_CACHEMAX", "GDAL_HTTP_PROXY")
    before = list(warnings.filters), [rasterio.env.get_gdal_config(name) for name in settings]

    with open_raster(path) as raster:
        rows = [raster.read((0, y, 300, y + 50)) for y in range(0, 200, 50)]

    np.testing.assert_array_equal(np.vstack(rows), BGR)
    assert (list(warnings.filters), [rasterio.env.get_gdal_config(name) for name in settings]) == before
