"""Map layers of detections: RFC 7946 GeoJSON, and GeoPackage."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rstyolo.geometry.geodesy import LON_LAT, anticlockwise, geojson_geometries, ground_shapes, reproject
from rstyolo.outputs.placing import PlacedScene
from rstyolo.utils import console
from rstyolo.utils.files import atomic_write


def _properties(scene: PlacedScene, names: Sequence[str]) -> dict[str, np.ndarray]:
    """Return the columns of a scene's features. Lengths are on the ground, and bearings clockwise from true north."""
    found, shapes = scene.detections, ground_shapes(scene.lon_lat)
    has_front = False if found.heading is None else ~np.isnan(found.heading)
    bearing = np.where(has_front, shapes.front_bearing.round(3) % 360, shapes.axis_bearing.round(3) % 180)
    columns = {
        "class": found.cls.astype(np.int32),
        "name": np.array(names, object)[found.cls],
        "conf": found.conf.astype(float).round(5),
        "length_m": shapes.length.round(3),
        "width_m": shapes.width.round(3),
        "bearing_deg": bearing,
    }
    if found.theta_error is not None:
        columns["bearing_error_deg"] = np.degrees(found.theta_error).astype(float).round(2)
    if found.heading_conf is not None:
        columns["heading_conf"] = found.heading_conf.astype(float).round(5)
    source = scene.source.encode(errors="backslashreplace").decode()  # a file's name need not be valid text
    return columns | {"source": np.full(len(found), source, object)}


def _table(scenes: Sequence[PlacedScene], names: Sequence[str]) -> dict[str, np.ndarray]:
    """Lay the columns of several scenes end to end."""
    filled = [scene for scene in scenes if len(scene.detections)] or scenes[:1]
    tables = [_properties(scene, names) for scene in filled]
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def _plain(column: np.ndarray) -> list[object]:
    """Return a column as JSON's values, with null for NaN."""
    return [None if isinstance(value, float) and math.isnan(value) else value for value in column.tolist()]


def write_geojson(path: Path, scenes: Sequence[PlacedScene], names: Sequence[str]) -> None:
    """Write the detections of one or more scenes, in longitude and latitude."""
    table = {name: _plain(column) for name, column in _table(scenes, names).items()}
    geometries = geojson_geometries(np.concatenate([scene.lon_lat for scene in scenes]))
    features = [
        {"type": "Feature", "properties": {name: column[row] for name, column in table.items()}, "geometry": geometry}
        for row, geometry in enumerate(geometries)
    ]
    with atomic_write(path) as scratch:
        scratch.write_text(json.dumps({"type": "FeatureCollection", "features": features}, ensure_ascii=False), "utf-8")


def _corners_in(crs: Any, scenes: Sequence[PlacedScene]) -> np.ndarray:
    corners = []
    for scene in scenes:
        on_own_map = scene.georeference.to_map(scene.detections.corners)
        corners.append(reproject(on_own_map, scene.georeference.crs, crs))
    return np.concatenate(corners)


def write_geopackage(path: Path, scenes: Sequence[PlacedScene], names: Sequence[str]) -> None:
    """Write the detections of one or more scenes as one layer, in the CRS of the first if that can hold them all."""
    import pyogrio.raw
    import pyproj
    import shapely

    crs = scenes[0].georeference.crs
    corners = _corners_in(crs, scenes)
    if np.isnan(corners).any():
        crs = pyproj.CRS(LON_LAT)
        corners = _corners_in(crs, scenes)
    if any(scene.georeference.crs != crs for scene in scenes):
        console.note(f"The scenes differ in CRS, so {path.name} is in {crs.name}")
    polygons = shapely.polygons(anticlockwise(corners))
    table = _table(scenes, names)
    with atomic_write(path) as scratch:
        pyogrio.raw.write(
            str(scratch),
            geometry=shapely.to_wkb(polygons),
            field_data=list(table.values()),
            fields=list(table),
            layer=path.stem,
            driver="GPKG",
            geometry_type="Polygon",
            crs=crs.to_wkt(),
        )
