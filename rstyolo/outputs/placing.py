"""Detections together with the place of their image on the Earth."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from rstyolo.geometry.geodesy import LON_LAT, near_longitude, reproject
from rstyolo.imagery.georeference import Georeference, find_georeference, read_georeference
from rstyolo.inference.frames import Frame
from rstyolo.structures.detections import Detections
from rstyolo.utils import console
from rstyolo.utils.errors import UserError


def pixels_to_lon_lat(georeference: Georeference, points: np.ndarray) -> np.ndarray:
    """Return (..., 2) pixels as longitude and latitude on WGS 84, within ±180°; NaN for those off the Earth."""
    return near_longitude(reproject(georeference.to_map(points), georeference.crs, LON_LAT), 0.0)


def centres_lon_lat(frame: Frame, found: Detections, crs: str | None) -> np.ndarray:
    """Return the (N, 2) longitude and latitude of the boxes' centres; NaN unless the frame is a georeferenced file."""
    georeference = find_georeference(frame.path, crs) if frame.path and len(found) else None
    if georeference is None:
        return np.full((len(found), 2), np.nan)
    return pixels_to_lon_lat(georeference, found.xywhr[:, :2])


def georeference_of(source: str, path: Path | None, crs: str | None) -> Georeference:
    """Return the place of a source, whose ``path`` is None unless it is an image file; or raise with the cause."""
    if path is None:
        raise UserError(f"{source} is not an image file, so it has no place on a map; save_json gives its pixels")
    return read_georeference(path, crs)


@dataclass(frozen=True)
class PlacedScene:
    """One georeferenced image and what was found in it."""

    source: str
    width: int
    height: int
    georeference: Georeference
    detections: Detections

    @classmethod
    def of(cls, frame: Frame, found: Detections, crs: str | None) -> Self:
        """Place a frame, or raise ``UserError`` with the cause. Boxes off the Earth are reported and left out."""
        georeference = georeference_of(frame.source, frame.path, crs)
        lost = np.isnan(pixels_to_lon_lat(georeference, found.corners)).any((1, 2))
        if lost.any():
            console.warn(f"{frame.source}: its CRS puts {lost.sum()} boxes off the Earth; the map leaves them out")
        return cls(frame.source, frame.width, frame.height, georeference, found[~lost])

    @cached_property
    def lon_lat(self) -> np.ndarray:
        """The (N, 4, 2) corners in longitude and latitude; with a heading, the first edge is the front."""
        return pixels_to_lon_lat(self.georeference, self.detections.corners)
