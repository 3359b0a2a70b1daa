"""Detections on the map, as RFC 7946 GeoJSON."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rstyolo.geometry.boxes import to_corners
from rstyolo.inference.frames import Frame
from rstyolo.structures.detections import Detections
from rstyolo.utils import console
from rstyolo.utils.errors import UserError
from rstyolo.utils.files import atomic_write

_RADIUS, _ECCENTRICITY_SQUARED = 6378137.0, 0.00669437999014  # WGS 84


def not_on_a_map(source: object) -> UserError:
    """Return the error for an image that cannot be placed."""
    return UserError(
        f"{source} has no CRS or no transform, so save_geojson cannot place it on the map. "
        "Georeference it (gdal_edit -a_srs, or gdalwarp for control points), or use save_json for pixels"
    )


def _lon_lat(frame: Frame, points: np.ndarray) -> np.ndarray:
    """Return (N, 4, 2) corners as longitude and latitude; NaN for a box that lies off the Earth."""
    from rasterio.warp import transform

    a, b, c, d, e, f = frame.transform[:6]
    x, y = points.reshape(-1, 2).T
    try:
        placed = np.column_stack(transform(frame.crs, "EPSG:4326", a * x + b * y + c, d * x + e * y + f))
    except Exception:  # GDAL's errors have no public base class
        if len(points) == 1:
            return np.full(points.shape, np.nan)
        return np.concatenate([_lon_lat(frame, half) for half in np.array_split(points, 2)])
    placed = np.where(np.isfinite(placed), placed, np.nan).reshape(points.shape)
    placed[..., 0] = placed[:, :1, 0] + (placed[..., 0] - placed[:, :1, 0] + 180) % 360 - 180  # no jump within a box
    placed[..., 0] -= 360 * np.floor((placed[..., 0].min(1, keepdims=True) + 180) / 360)
    return placed


def _metres(rings: np.ndarray) -> np.ndarray:
    """Return (N, 4) corners as east + i·north of their middle, in the plane that touches the ellipsoid there."""
    lon, lat = np.radians(rings).transpose(2, 0, 1)
    mid_lon, mid_lat = lon.mean(1, keepdims=True), lat.mean(1, keepdims=True)
    squeeze = 1 - _ECCENTRICITY_SQUARED * np.sin(mid_lat) ** 2
    east = (lon - mid_lon) * np.cos(lat) * _RADIUS / np.sqrt(squeeze)
    return east + 1j * (lat - mid_lat) * _RADIUS * (1 - _ECCENTRICITY_SQUARED) / squeeze**1.5


def _part(ring: np.ndarray, side: int) -> np.ndarray:
    """Return what lies west (−1) or east (1) of longitude 180, within ±180."""
    points = []
    for start, end in zip(ring, np.roll(ring, -1, 0), strict=True):
        if (start[0] - 180) * side >= 0:
            points.append(start)
        if (start[0] - 180) * (end[0] - 180) < 0:
            points.append(start + (end - start) * (180 - start[0]) / (end[0] - start[0]))
    return np.array(points) - (360 * (side > 0), 0)


def _geometry(ring: np.ndarray) -> dict[str, Any]:
    parts = [_part(ring, -1), _part(ring, 1)] if ring[:, 0].max() > 180 else [ring]
    closed = [[[*points, points[0]]] for points in (part.round(9).tolist() for part in parts)]
    return (
        {"type": "MultiPolygon", "coordinates": closed} if closed[1:] else {"type": "Polygon", "coordinates": closed[0]}
    )


def features(frame: Frame, found: Detections, names: Sequence[str]) -> list[dict[str, Any]]:
    """Return a feature for each detection. Lengths are on the ground, and bearings clockwise from true north."""
    if not len(found):
        return []
    fronts = np.full(len(found), np.nan) if found.heading is None else found.heading
    headed = ~np.isnan(fronts)
    rings = _lon_lat(frame, to_corners(found.xywhr, np.where(headed, fronts, found.xywhr[:, 4])))
    if (lost := np.isnan(rings).any((1, 2))).any():
        console.warn(f"{frame.source}: its CRS puts {lost.sum()} boxes off the Earth; the GeoJSON leaves them out")
        found, rings, headed = found[~lost], rings[~lost], headed[~lost]
    a, b, c, d = _metres(rings).T
    forward, across = (a + b - c - d) / 2, (b + c - a - d) / 2
    clockwise = (across.conj() * forward).imag > 0
    rings[clockwise] = rings[clockwise][:, [1, 0, 3, 2]]  # the first edge stays the front
    lengthwise = np.where(abs(forward) >= abs(across), forward, across)  # pixels need not be square on the ground
    bearings = np.degrees(math.pi / 2 - np.angle(np.where(headed, forward, lengthwise))).round(3)
    columns = {
        "class": found.cls,
        "name": np.array(names, object)[found.cls],
        "conf": found.conf.round(5),
        "length_m": abs(lengthwise).round(3),
        "width_m": np.minimum(abs(forward), abs(across)).round(3),
        "bearing_deg": (bearings % np.where(headed, 360, 180)).round(3),
    }
    if found.theta_error is not None:
        columns["bearing_error_deg"] = np.degrees(found.theta_error).round(2)
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [
        {"type": "Feature", "properties": dict(zip(columns, row, strict=True)), "geometry": _geometry(ring)}
        for row, ring in zip(rows, rings, strict=True)
    ]


def write_geojson(path: Path, frame: Frame, found: Detections, names: Sequence[str]) -> None:
    """Write one georeferenced image's detections."""
    content = {"type": "FeatureCollection", "features": features(frame, found, names)}
    with atomic_write(path) as scratch:
        scratch.write_text(json.dumps(content, ensure_ascii=False), "utf-8")
