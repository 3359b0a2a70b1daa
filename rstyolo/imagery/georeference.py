"""Where a raster lies on the map."""

import math
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from rstyolo.imagery.filetypes import WINDOWED_TYPES, file_type, world_file_endings
from rstyolo.imagery.gdal import gdal_settings, open_with_gdal
from rstyolo.imagery.headers import read_header
from rstyolo.utils.errors import UserError

_GIVE_CRS = "say which it is, as in crs=EPSG:32633"


@dataclass(frozen=True)
class Georeference:
    """The map between a raster's pixels, from its top-left corner, and its CRS. x or longitude always comes first."""

    crs: Any  # a pyproj.CRS
    width: int
    height: int
    placement: Any  # an affine transform, or a list of rasterio's ground control points

    def _convert(self, points: np.ndarray, to_map: bool) -> np.ndarray:
        from rasterio.transform import get_transformer

        x, y = np.asarray(points, np.float64).reshape(-1, 2).T
        if not len(x):
            return np.zeros(np.shape(points))
        with gdal_settings(), get_transformer(self.placement)() as transformer:
            if to_map:
                x, y = transformer.xy(y, x, offset="ul")
            else:
                y, x = transformer.rowcol(x, y, op=np.positive)
        return np.column_stack((x, y)).reshape(np.shape(points))

    def to_map(self, pixels: np.ndarray) -> np.ndarray:
        """Return (..., 2) pixels in the CRS. Control points are fitted with a polynomial, as GDAL and QGIS do."""
        return self._convert(pixels, to_map=True)

    def to_pixels(self, points: np.ndarray) -> np.ndarray:
        """Return (..., 2) points of the CRS in pixels."""
        estimate = self._convert(points, to_map=False)
        if not isinstance(self.placement, list):
            return estimate
        # GDAL fits the way back on its own, so it is not quite the inverse.
        pixels = estimate
        for _ in range(3):
            pixels = pixels + estimate - self._convert(self.to_map(pixels), to_map=False)
        return pixels

    @cached_property
    def ground_resolution(self) -> tuple[float, float]:
        """Metres on the ground for one pixel along x and along y, at the centre. NaN if that is off the Earth."""
        import pyproj

        steps = np.array([(0, 0), (1, 0), (0, 1)])
        x, y = self.to_map(steps + np.array((self.width, self.height)) / 2).T
        in_degrees = pyproj.crs.GeographicCRS(datum=self.crs.geodetic_crs.datum)
        lon, lat = pyproj.Transformer.from_crs(self.crs, in_degrees, always_xy=True).transform(x, y)
        _, _, metres = self.crs.get_geod().inv(lon[[0, 0]], lat[[0, 0]], lon[1:], lat[1:])
        return float(metres[0]), float(metres[1])


def parse_crs(text: str, source: str = "crs=") -> Any:
    """Return the pyproj CRS for an EPSG code, WKT or PROJ text. ``source`` says in errors where it was given."""
    import pyproj

    try:
        crs = pyproj.CRS.from_user_input(text)
    except pyproj.exceptions.CRSError:
        raise UserError(f"{source}{text[:80]} is not a known CRS: give an EPSG code, as in crs=EPSG:32633") from None
    if not (crs.is_geographic or crs.is_projected):
        raise UserError(f"{source}{crs.name} is not tied to the Earth: {_GIVE_CRS}")
    return crs


def _has_sidecar(path: Path) -> bool:
    """Tell whether a world file or GDAL's own side file lies beside an image."""
    suffix = path.suffix
    endings = (*world_file_endings(suffix), f"{suffix}.aux.xml")
    names = {path.stem + spelling for ending in endings for spelling in (ending, ending.lower(), ending.upper())}
    folder = os.path.dirname(path)  # noqa: PTH120  # this runs for every photograph, and pathlib is slower
    return any(os.path.isfile(os.path.join(folder, name)) for name in names)  # noqa: PTH113, PTH118


def _on_one_side(points: list[Any]) -> list[Any]:
    """Return control points in degrees with no jump at the antimeridian."""
    from rasterio.control import GroundControlPoint

    first = points[0].x
    return [GroundControlPoint(p.row, p.col, p.x - 360 * round((p.x - first) / 360), p.y) for p in points]


def _choose_crs(path: Path, own: Any, given: Any) -> Any:
    """Return the raster's own CRS, else that of a .prj file beside it, else the given one."""
    if own and (own.is_geographic or own.is_projected):
        return parse_crs(own.to_wkt(version="WKT2_2019"), f"{path}: its CRS ")
    if (prj := path.with_suffix(".prj")).is_file():
        return parse_crs(prj.read_text("utf-8-sig", "replace").strip(), f"{prj}: ")
    if given is None:
        cause = "has a local CRS that is not tied to the Earth" if own else "has map coordinates but no CRS"
        raise UserError(f"{path} {cause}: {_GIVE_CRS}")
    return given


def _check_control_points(path: Path, points: list[Any]) -> None:
    rows = np.array([(point.col, point.row, point.x, point.y) for point in points])
    spread = rows - rows.mean(0)
    if min(np.linalg.matrix_rank(spread[:, :2], rtol=1e-6), np.linalg.matrix_rank(spread[:, 2:], rtol=1e-6)) < 2:
        raise UserError(f"{path} has {len(points)} control points, but it needs three that are not on one line")


def _read(path: Path, given_crs: Any) -> Georeference:
    header = read_header(path)
    nowhere = UserError(f"{path} has no transform, world file or control points: georeference it, as in QGIS")
    if not (header.driver or _has_sidecar(path)):
        raise nowhere
    if header.orientation != 1:
        raise UserError(f"{path} has an EXIF rotation, which its world file ignores: save it without the rotation")
    with open_with_gdal(path, header.file_type) as source:
        transform, own_crs, has_rpcs = source.transform, source.crs, bool(source.rpcs)
        points, points_crs = source.gcps
    if transform.is_degenerate:
        raise UserError(f"{path} has a transform with a pixel size of 0: georeference it again")
    if not transform.is_identity:
        return Georeference(_choose_crs(path, own_crs, given_crs), header.width, header.height, transform)
    if points:
        _check_control_points(path, points)
        crs = _choose_crs(path, points_crs or own_crs, given_crs)
        return Georeference(crs, header.width, header.height, _on_one_side(points) if crs.is_geographic else points)
    if has_rpcs:
        raise UserError(f"{path} has only a sensor model (RPC): orthorectify it first, as with gdalwarp -rpc")
    if _has_sidecar(path) and not header.driver:
        raise UserError(f"{path}: the file beside it does not place it; a world file has six numbers, one on each line")
    raise nowhere


def read_georeference(path: Path, crs: str | None = None) -> Georeference:
    """Return where a raster lies, or raise a ``UserError`` that says why it cannot be placed.

    ``crs`` serves only where the raster has none.
    """
    found = _read(path, parse_crs(crs) if crs else None)
    if not math.isfinite(sum(found.ground_resolution)):
        x, y = found.to_map(np.array((found.width, found.height)) / 2)
        raise UserError(f"{path}: its centre, {x:g}, {y:g}, is off the Earth in {found.crs.name}, so that CRS is wrong")
    return found


def find_georeference(path: Path, crs: str | None = None) -> Georeference | None:
    """Return where a raster lies, or None if it cannot be placed, or the ``geo`` extra is not installed."""
    if crs:
        parse_crs(crs)  # a mistake in the key is not the raster's fault
    try:
        if file_type(path) not in WINDOWED_TYPES and not _has_sidecar(path):  # an ordinary photograph
            return None
        return read_georeference(path, crs)
    except (UserError, ModuleNotFoundError):
        return None
