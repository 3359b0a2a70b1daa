"""Polygon layers from a GIS (GeoJSON, GeoPackage, Shapefile), and where they lie in an image's pixels.

Needs the ``geo`` extra, so import this module only where a layer is read.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyogrio
import pyproj
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from rstyolo.data.formats.documents import expecting, parse_json, read_text
from rstyolo.geometry.geodesy import LON_LAT, near_longitude, reproject
from rstyolo.imagery.georeference import Georeference, read_georeference
from rstyolo.utils.errors import UserError

_AREA_LAYER = "aoi"
_SHAPEFILE_START = b"\x00\x00\x27\x0a"
_SQLITE_START = b"SQLite format 3\x00"
_GEOPACKAGE_ID = slice(68, 70)
_MARGIN = 0.1  # of an image's longer side
_POINTS_ALONG_AN_OUTLINE = 200  # a straight edge on one map is a curve on another


@dataclass(frozen=True)
class Layer:
    """The N features of a layer."""

    crs: pyproj.CRS
    geometries: np.ndarray  # (N,) shapely geometries, x east and y north; None where a feature has none
    fields: dict[str, list[Any]]  # N values for each attribute; None where it is empty


def _parse_crs(path: Path, text: str) -> pyproj.CRS:
    try:
        return pyproj.CRS.from_user_input(text)
    except pyproj.exceptions.CRSError:
        raise UserError(f"{path}: {text[:80]} is not a known CRS: export the layer in EPSG:4326") from None


def _geojson_crs(path: Path, content: dict[str, Any], geometries: np.ndarray, crs: str | None) -> str:
    if content.get("crs"):
        name = content["crs"]["properties"].get("name")
        if not isinstance(name, str):
            raise UserError(f"{path}: its crs is a link, which is never followed: export the layer in EPSG:4326")
        return name
    x, y = abs(shapely.get_coordinates(geometries)).max(0, initial=0)
    if x <= 360 and y <= 90:
        return LON_LAT
    if crs is None:
        raise UserError(
            f"{path} names no CRS, and its coordinates are not longitude and latitude: give crs=EPSG:<code>"
        )
    return crs


def _read_geojson(path: Path, content: Any, crs: str | None) -> Layer:
    """Take the features from parsed JSON. GDAL is not used for this format, since it follows links to a CRS."""
    if content["type"] == "FeatureCollection":
        features = content["features"]
    else:
        features = [content if content["type"] == "Feature" else {"geometry": content}]
    geometries = np.full(len(features), None)
    for index, feature in enumerate(features):
        if feature.get("geometry"):
            try:
                geometries[index] = shapely.geometry.shape(feature["geometry"])
            except shapely.errors.ShapelyError as error:
                raise UserError(f"{path}, feature {index + 1}: its geometry is not valid ({error})") from None
    properties = [feature.get("properties") or {} for feature in features]
    names = dict.fromkeys(name for own in properties for name in own)
    fields = {name: [own.get(name) for own in properties] for name in names}
    return Layer(_parse_crs(path, _geojson_crs(path, content, geometries, crs)), geometries, fields)


def _check_signature(path: Path) -> None:
    """GDAL chooses its driver by content, and some drivers reach other hosts. So the content must fit the suffix."""
    with path.open("rb") as file:
        start = file.read(100)
    if path.suffix.lower() == ".shp":
        if not start.startswith(_SHAPEFILE_START):
            raise UserError(f"{path} is not a Shapefile")
        for suffix in (".shx", ".dbf"):
            if not (path.with_suffix(suffix).exists() or path.with_suffix(suffix.upper()).exists()):
                raise UserError(
                    f"{path.with_suffix(suffix)} is missing: a Shapefile is several files, so copy them all"
                )
    elif not (start.startswith(_SQLITE_START) and start[_GEOPACKAGE_ID] == b"GP"):
        raise UserError(f"{path} is not a GeoPackage")


@contextmanager
def _gdal_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (DataSourceError, DataLayerError) as error:
        raise UserError(f"{path} cannot be read: {error}") from None


def polygon_layers(path: Path) -> list[str]:
    """Return the names of the layers in a GeoPackage or Shapefile that can hold polygons."""
    _check_signature(path)
    with _gdal_errors(path):
        layers = pyogrio.list_layers(path.absolute())
    return [name for name, kind in layers if kind is not None and "Point" not in kind and "Line" not in kind]


def _choose_layer(path: Path, for_area: bool) -> str:
    """Return a file's one polygon layer. Among several, one named "aoi" is the area and holds no labels."""
    names = polygon_layers(path)
    if not names:
        raise UserError(f"{path} has no polygon layer")
    fitting = [name for name in names if (name.lower() == _AREA_LAYER) == for_area] or names
    if len(fitting) > 1:
        raise UserError(f"{path} has several polygon layers, {' and '.join(fitting)}: export one to a file of its own")
    return fitting[0]


def _plain_value(value: Any) -> Any:
    """Undo what an empty cell does to a column of whole numbers: it becomes one of floats, with NaN."""
    if isinstance(value, float) and math.isnan(value):
        return None
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _read_with_gdal(path: Path, crs: str | None, for_area: bool) -> Layer:
    layer_name = _choose_layer(path, for_area)
    with _gdal_errors(path):
        meta, _, wkb, columns = pyogrio.raw.read(path.absolute(), layer=layer_name, force_2d=True)
    stated = meta["crs"]
    if stated is None or "Undefined" in stated:  # GeoPackage's word for none
        if crs is None:
            raise UserError(f"{path} has no CRS: give it one in your GIS, or give crs=EPSG:<code>")
        stated = crs
    fields = {
        name: [_plain_value(value) for value in column.tolist()]
        for name, column in zip(meta["fields"], columns, strict=True)
    }
    return Layer(_parse_crs(path, stated), shapely.from_wkb(wkb, on_invalid="ignore"), fields)


def read_layer(path: Path, content: Any = None, crs: str | None = None, *, for_area: bool = False) -> Layer:
    """Read a layer.

    Args:
        path: a GeoJSON, GeoPackage or Shapefile.
        content: its JSON, if that has been parsed already.
        crs: for a layer that has none.
        for_area: whether the area of interest is wanted from a file of several layers, or the labels.
    """
    with expecting(path, "a polygon layer"):
        if path.suffix.lower() in (".gpkg", ".shp"):
            return _read_with_gdal(path, crs, for_area)
        if content is None:
            content = parse_json(read_text(path), path)
        return _read_geojson(path, content, crs)


def polygons_of(geometry: Any, crs: pyproj.CRS) -> list[shapely.Polygon]:
    """Return the polygons in a geometry. One that was cut in two at the antimeridian is joined again."""
    parts = shapely.get_parts(shapely.get_parts(geometry))  # a collection may hold multipolygons
    polygons = [part for part in parts if isinstance(part, shapely.Polygon) and not part.is_empty]
    if not crs.is_geographic or len(polygons) < 2:
        return polygons
    west, _, east, _ = shapely.total_bounds(polygons)
    if west > -180 or east < 180:
        return polygons
    moved = [shapely.affinity.translate(part, 360) if part.bounds[0] <= -180 else part for part in polygons]
    joined = shapely.union_all(shapely.make_valid(moved))
    return [part for part in shapely.get_parts(joined) if isinstance(part, shapely.Polygon)]


def footprint(georeference: Georeference, crs: pyproj.CRS) -> np.ndarray:
    """Return (K, 4) x0, y0, x1, y1 in a CRS, round an image and a margin. In degrees, also at ±360."""
    width, height = georeference.width, georeference.height
    margin = _MARGIN * max(width, height)
    border = shapely.box(-margin, -margin, width + margin, height + margin)
    pixels = shapely.get_coordinates(shapely.segmentize(border, border.length / _POINTS_ALONG_AN_OUTLINE))
    points = reproject(georeference.to_map(pixels), georeference.crs, crs)
    points = points[np.isfinite(points).all(1)]
    if not len(points):
        return np.zeros((0, 4))
    if crs.is_geographic:
        points = near_longitude(points, points[0, 0])
    envelope = np.concatenate((points.min(0), points.max(0)))
    turns = (-360, 0, 360) if crs.is_geographic else (0,)
    return np.array([envelope + np.array([turn, 0, turn, 0]) for turn in turns])


def to_pixels(points: np.ndarray, crs: pyproj.CRS, georeference: Georeference) -> np.ndarray:
    """Return (N, 2) points of a CRS in an image's pixels."""
    on_map = reproject(points, crs, georeference.crs)
    if georeference.crs.is_geographic:
        centre = georeference.to_map(np.array([georeference.width, georeference.height]) / 2)
        on_map = near_longitude(on_map, centre[0])
    return georeference.to_pixels(on_map)


def read_area(layer: Path, image: Path, crs: str | None = None) -> shapely.Geometry:
    """Return the union of a layer's polygons, holes kept, in an image's pixels. It is empty if it misses the image.

    What lies far outside the image is cut off. ``crs`` serves the image or the layer where it has none.
    """
    if not layer.is_file():
        raise UserError(f"{layer} does not exist")
    features = read_layer(layer, crs=crs, for_area=True)
    polygons = [part for geometry in features.geometries for part in polygons_of(geometry, features.crs)]
    if not polygons:
        raise UserError(f"{layer} holds no polygon")
    georeference = read_georeference(image, crs)
    whole = shapely.union_all(shapely.make_valid(polygons))
    pieces = []
    for envelope in footprint(georeference, features.crs):
        window = shapely.box(*envelope)
        near = shapely.segmentize(whole.intersection(window), window.length / _POINTS_ALONG_AN_OUTLINE)
        pieces.append(shapely.transform(near, lambda points: to_pixels(points, features.crs, georeference)))
    parts = shapely.get_parts(shapely.get_parts(shapely.make_valid(pieces)))
    area = shapely.union_all([part for part in parts if isinstance(part, shapely.Polygon)])
    on_image = area.intersection(shapely.box(0, 0, georeference.width, georeference.height))
    return area if on_image.area else shapely.Polygon()
