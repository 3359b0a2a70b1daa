"""Boxes on the Earth, as (N, 4, 2) corners in degrees of longitude and latitude on WGS 84. Needs the geo extra."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from rstyolo.geometry.boxes import clockwise, wrap

LON_LAT = "EPSG:4326"
_DIGITS = 9  # of a degree: a tenth of a millimetre


@lru_cache(maxsize=16)
def _transformer(source: Any, target: Any) -> Any:
    import pyproj

    return pyproj.Transformer.from_crs(source, target, always_xy=True)


def reproject(points: np.ndarray, source: Any, target: Any) -> np.ndarray:
    """Carry (..., 2) points, x or longitude first, from one CRS to another; NaN for those that lie off the Earth."""
    moved = np.stack(_transformer(source, target).transform(points[..., 0], points[..., 1]), -1)
    off_earth = ~np.isfinite(moved).all(-1)
    if target == LON_LAT:
        off_earth |= abs(moved[..., 1]) > 90
    return np.where(off_earth[..., None], np.nan, moved)


def near_longitude(points: np.ndarray, longitude: np.ndarray | float) -> np.ndarray:
    """Return (..., 2) points with their longitudes within 180° of ``longitude``, so that they do not jump."""
    return np.stack((longitude + wrap(points[..., 0] - longitude, 360), points[..., 1]), -1)


@dataclass(frozen=True)
class GroundShapes:
    """The sizes and directions of N boxes on the ellipsoid. Bearings are degrees clockwise from true north."""

    length: np.ndarray  # metres
    width: np.ndarray
    axis_bearing: np.ndarray  # of the long side, in [0, 180)
    front_bearing: np.ndarray  # towards the first edge, in [0, 360)


def _middle_line(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the length and the bearing of the line from the middle of the third edge to that of the first."""
    import pyproj

    start, end = corners[:, 2:].mean(1), corners[:, :2].mean(1)
    at_start, back_from_end, length = pyproj.Geod(ellps="WGS84").inv(*start.T, *end.T)
    return length, at_start + wrap(back_from_end + 180 - at_start, 360) / 2


def ground_shapes(corners: np.ndarray) -> GroundShapes:
    """Measure (N, 4, 2) boxes. Pixels need not be square on the ground, so the long side is found here."""
    corners = near_longitude(corners, corners[:, :1, 0])
    forward, forward_bearing = _middle_line(corners)
    across, across_bearing = _middle_line(np.roll(corners, 1, axis=1))
    squareness = abs(np.sin(np.radians(forward_bearing - across_bearing)))  # below 1 where the pixels shear a box
    return GroundShapes(
        length=np.maximum(forward, across),
        width=np.minimum(forward, across) * squareness,
        axis_bearing=np.where(forward >= across, forward_bearing, across_bearing) % 180,
        front_bearing=forward_bearing % 360,
    )


def anticlockwise(corners: np.ndarray) -> np.ndarray:
    """Return (N, 4, 2) corners in anticlockwise order for y up, as maps want them. The first edge stays the first."""
    return clockwise(corners)  # on screen, y points down


def _closed(ring: np.ndarray) -> list[list[list[float]]]:
    points = ring.round(_DIGITS).tolist()
    return [[*points, points[0]]]


def _cut_at_antimeridian(ring: np.ndarray) -> list[np.ndarray]:
    """Return the western and the eastern part of a ring whose longitudes pass 180."""
    import shapely

    parts = []
    for shift in (0, 360):
        part = shapely.clip_by_rect(shapely.Polygon(ring - (shift, 0)), -180, -90, 180, 90).convex_hull
        if part.area:
            parts.append(np.array(shapely.geometry.polygon.orient(part).exterior.coords[:-1]))
    return parts


def geojson_geometries(corners: np.ndarray) -> list[dict[str, Any]]:
    """Return RFC 7946 geometries of (N, 4, 2) boxes: anticlockwise, and cut in two at the antimeridian."""
    corners = near_longitude(corners, corners[:, :1, 0])
    west = corners[..., 0].min(1, keepdims=True)
    corners[..., 0] += wrap(west, 360) - west
    geometries: list[dict[str, Any]] = []
    for ring in anticlockwise(corners.round(_DIGITS)):
        if ring[:, 0].max() > 180:
            geometries.append({"type": "MultiPolygon", "coordinates": list(map(_closed, _cut_at_antimeridian(ring)))})
        else:
            geometries.append({"type": "Polygon", "coordinates": _closed(ring)})
    return geometries
