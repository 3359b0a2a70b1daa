"""The map from a camera's pixels to a plane, in that plane's own unit and frame."""

import difflib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from rstyolo.geometry.arrays import Array, namespace
from rstyolo.geometry.lens import COEFFICIENT_COUNTS, Lens
from rstyolo.geometry.point_pairs import fit_point_pairs
from rstyolo.geometry.projective import map_boxes, project
from rstyolo.geometry.world import World
from rstyolo.utils.errors import UserError
from rstyolo.utils.yaml_io import read_yaml

_KEYS = ("unit", "points", "pixel_origin", "camera_matrix", "dist_coeffs")
_PIXEL_ORIGINS = {"corner": 0.0, "opencv": 0.5}  # what brings a file's pixels to ours


@dataclass(frozen=True, eq=False)
class Calibration:
    """Maps pixels to a plane and back. Its methods take NumPy arrays or torch tensors, and export to ONNX.

    ``motion`` is a (3, 3) homography from this frame's pixels to those of the frame in which the points were picked.
    """

    unit: str
    pixels: np.ndarray = field(repr=False)  # (N, 2) of the point pairs, from the image's top-left corner
    plane: np.ndarray = field(repr=False)  # (N, 2) of the same pairs
    lens: Lens | None = field(repr=False)
    homography: np.ndarray = field(repr=False)  # (3, 3) from pixels, or the lens's rays, to offsets from `origin`
    origin: tuple[float, float]  # the middle of the points. Offsets from it keep their precision in float32

    @classmethod
    def fit(cls, points: np.ndarray, unit: str, lens: Lens | None = None) -> Self:
        """Fit (N, 4) rows of px, py, x, y. Raises ``UserError`` for too few, collinear or inconsistent points."""
        pixels, plane = points[:, :2], points[:, 2:]
        origin = plane.sum(0) / max(len(plane), 1)
        if lens is None:
            homography = fit_point_pairs(pixels, plane - origin)
        else:
            undistorted = np.column_stack(project(lens.to_pixels, *lens.rays(*pixels.T)))
            if (lost := np.isnan(undistorted[:, 0])).any():
                raise UserError(
                    f"point {lost.argmax() + 1} lies outside what the lens model covers: check that camera_matrix "
                    "and dist_coeffs are for this camera and this image size"
                )
            homography = fit_point_pairs(undistorted, plane - origin) @ lens.to_pixels
        return cls(unit, pixels, plane, lens, homography, tuple(origin.tolist()))

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """Fit the keys of a calibration file."""
        for name in values:
            if name not in _KEYS:
                nearest = difflib.get_close_matches(name, _KEYS, 1)
                advice = f"did you mean {nearest[0]}?" if nearest else f"the keys are {', '.join(_KEYS)}"
                raise UserError(f"{name} is not a key of a calibration; {advice}")
        unit = values.get("unit")
        if not isinstance(unit, str) or not unit.strip():
            raise UserError("unit is needed: add a line such as `unit: mm`")
        return cls.fit(_points(values), unit.strip(), _lens(values))

    @classmethod
    def read(cls, path: str | Path) -> Self:
        """Read and fit a calibration YAML. Every ``UserError`` names the file."""
        values = read_yaml(Path(path).expanduser())
        try:
            return cls.from_dict(values)
        except UserError as error:
            raise UserError(f"{path}: {error}") from None

    def pixels_to_offsets(self, x: Array, y: Array, motion: np.ndarray | None = None) -> tuple[Array, Array]:
        """Return where pixels lie on the plane, from ``origin``; NaN beyond the horizon."""
        if motion is not None:
            x, y = project(motion, x, y)
        if self.lens:
            x, y = self.lens.rays(x, y)
        return project(self.homography, x, y)

    def offsets_to_pixels(self, x: Array, y: Array, motion: np.ndarray | None = None) -> tuple[Array, Array]:
        """Undo ``pixels_to_offsets``; NaN behind the camera."""
        x, y = project(np.linalg.inv(self.homography), x, y)
        if self.lens:
            x, y = self.lens.pixels(x, y)
        if motion is not None:
            x, y = project(np.linalg.inv(motion), x, y)
        return x, y

    def to_plane(self, points: Array) -> Array:
        """Return (..., 2) pixels as points on the plane."""
        x, y = self.pixels_to_offsets(points[..., 0], points[..., 1])
        return namespace(points).stack((x + self.origin[0], y + self.origin[1]), -1)

    def to_image(self, points: Array, motion: np.ndarray | None = None) -> Array:
        """Return (..., 2) points on the plane as pixels."""
        x, y = points[..., 0] - self.origin[0], points[..., 1] - self.origin[1]
        return namespace(points).stack(self.offsets_to_pixels(x, y, motion), -1)

    def locate(self, boxes: Array, headings: Array | None = None, motion: np.ndarray | None = None) -> World:
        """Return (..., 5) boxes in pixels, with their (...) headings, as they lie on the plane."""
        return self.as_world(*map_boxes(lambda x, y: self.pixels_to_offsets(x, y, motion), boxes, headings))

    def as_world(self, boxes: Array, headings: Array | None) -> World:
        """Name the columns of (..., 5) boxes that lie on the plane, measured from ``origin``."""
        x, y, length, width, theta = (boxes[..., column] for column in range(5))
        return World(x + self.origin[0], y + self.origin[1], length, width, theta, headings, unit=self.unit)

    @property
    def residuals(self) -> np.ndarray:
        """The (N,) distances on the plane by which the fit misses its points."""
        return np.linalg.norm(self.to_plane(self.pixels) - self.plane, axis=1)

    @property
    def summary(self) -> str:
        """One line for people: the kind of fit, and its residual."""
        count = len(self.pixels)
        kind = "an affine map" if count == 3 else "a homography"
        fit = f"Calibration: {kind} from {count} points" + (", with the lens model" if self.lens else "")
        if count <= 4:
            return (
                f"{fit}. Residual 0 {self.unit}: so few points always fit exactly, so give five or more to check them"
            )
        rms, worst = np.sqrt(np.mean(self.residuals**2)), self.residuals.argmax()
        pixel_rms = np.sqrt(np.sum((self.to_image(self.plane) - self.pixels) ** 2) / count)
        return (
            f"{fit}. Residual {rms:.4f} {self.unit} RMS ({pixel_rms:.2f} px), "
            f"at most {self.residuals[worst]:.4f} {self.unit} at point {worst + 1}"
        )


def _numbers(value: Any) -> np.ndarray:
    """Return a YAML value as a flat array; an empty one unless it holds finite numbers alone."""
    if isinstance(value, Mapping):  # ROS and OpenCV store a matrix as rows, cols and data
        value = value.get("data")
    try:
        numbers = np.array(value, float).ravel()
    except (TypeError, ValueError):
        return np.zeros(0)
    return numbers if np.isfinite(numbers).all() else np.zeros(0)


def _points(values: Mapping[str, Any]) -> np.ndarray:
    rows = values.get("points")
    if not isinstance(rows, list):
        raise UserError("points is needed: a list of rows [px, py, x, y], each a pixel and its place on the plane")
    for number, row in enumerate(rows, 1):
        if len(_numbers(row)) != 4:
            raise UserError(f"point {number} must be four numbers, [px, py, x, y], not {row}")
    pixel_origin = str(values.get("pixel_origin", "corner"))
    if pixel_origin not in _PIXEL_ORIGINS:
        raise UserError(f"pixel_origin must be {' or '.join(_PIXEL_ORIGINS)}, not {pixel_origin}")
    points = np.reshape([_numbers(row) for row in rows], (-1, 4))
    points[:, :2] += _PIXEL_ORIGINS[pixel_origin]
    return points


def _lens(values: Mapping[str, Any]) -> Lens | None:
    given = [name for name in ("camera_matrix", "dist_coeffs") if values.get(name) is not None]
    if not given:
        return None
    if len(given) == 1:
        raise UserError(f"the lens model needs both camera_matrix and dist_coeffs, but only {given[0]} is given")
    matrix, coefficients = _numbers(values["camera_matrix"]), _numbers(values["dist_coeffs"])
    if len(matrix) != 9 or matrix[[3, 6, 7, 8]].tolist() != [0, 0, 0, 1] or matrix[[0, 4]].min() <= 0:
        raise UserError("camera_matrix must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], as cv2.calibrateCamera gives it")
    if len(coefficients) not in COEFFICIENT_COUNTS:
        raise UserError(
            "dist_coeffs must be 4, 5, 8, 12 or 14 numbers, k1 k2 p1 p2 …, as cv2.calibrateCamera gives them"
        )
    return Lens.from_opencv(matrix.reshape(3, 3), coefficients)
