"""Named lines and polygons, and how one track passes through them."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

import cv2
import numpy as np

from rstyolo.geometry.calibration import Calibration
from rstyolo.geometry.projective import project_points
from rstyolo.inference.frames import Frame
from rstyolo.utils.errors import UserError
from rstyolo.utils.yaml_io import read_yaml

_GROUPS = ("lines", "polygons", "zones")
_EXAMPLE = "such as `lines: {gate: [[100, 0], [100, 500]]}` or `polygons: {north: [[0, 0], [90, 0], [90, 60]]}`"
_LINE_MARGIN = 0.25  # widths of the object, by which it must pass a line: one that waits on the line counts once
_LEAVING_MARGIN = 0.5  # lengths, by which it must leave a polygon before it can enter again
_MOST_SAMPLES = 16  # points of one step that are tested against the polygons


class Crossing(NamedTuple):
    """One passage over a line, between its sides as they lie in the first frame."""

    line: str
    origin: str  # left, right, top or bottom
    destination: str


def _named_shapes(group: str, value: Any) -> list[tuple[str, Any]]:
    if isinstance(value, dict):
        return [(str(name), shape) for name, shape in value.items()]
    if isinstance(value, list) and all(isinstance(each, dict) and "name" in each for each in value):
        return [(str(each["name"]), each) for each in value]
    raise UserError(f"`{group}` must hold names with their points, {_EXAMPLE}")


def _points(name: str, shape: Any, group: str) -> np.ndarray:
    if isinstance(shape, dict):
        shape = shape.get("points") or shape.get("line") or shape.get("polygon")
    try:
        points = np.array(shape, float)
    except (TypeError, ValueError):
        points = np.zeros(0)
    if points.shape[1:] != (2,) or len(points) < 2 or not (abs(points) < 1e9).all():
        raise UserError(f"{name} must be a list of [x, y] points, {_EXAMPLE}")
    if (group == "lines" and len(points) != 2) or (group == "polygons" and len(points) < 3):
        raise UserError(f"{name} has {len(points)} points: a line has two, and a polygon three or more")
    if np.linalg.matrix_rank(points - points[0]) < min(len(points) - 1, 2):
        raise UserError(f"{name} has no {'length' if len(points) == 2 else 'area'}: check its points")
    return points


@dataclass(frozen=True)
class Zones:
    """Lines of two points and polygons of more, as (P, 2) pixels of the first frame."""

    lines: dict[str, np.ndarray]
    polygons: dict[str, np.ndarray]

    @classmethod
    def read(cls, path: Path, calibration: Calibration | None = None) -> Self:
        """Read a zones YAML. Its points are pixels or, with ``unit:``, points on the calibrated plane."""
        values = read_yaml(path, as_text=_GROUPS)
        try:
            shapes = _shapes(values, calibration)
        except UserError as error:
            raise UserError(f"{path}: {error}") from None
        lines = {name: points for name, points in shapes.items() if len(points) == 2}
        return cls(lines, {name: points.astype(np.float32) for name, points in shapes.items() if len(points) > 2})

    def outlines(self, frame: Frame) -> dict[str, np.ndarray]:
        """Return each zone as a (P, 2) path in a tracked frame's own pixels."""
        assert frame.motion is not None
        paths = self.lines | {name: np.vstack((points, points[:1])) for name, points in self.polygons.items()}
        to_frame = np.linalg.inv(frame.motion)
        return {name: project_points(to_frame, points) for name, points in paths.items()}

    def outside_of(self, width: int, height: int) -> list[str]:
        """Return the names of the zones that are plainly not in a picture of this size, or are under 2 px."""
        return [
            name
            for name, points in (self.lines | self.polygons).items()
            if (points.max(axis=0) < 0).any()
            or (points.min(axis=0) > (width, height)).any()
            or np.ptp(points, axis=0).max() < 2
        ]


def _shapes(values: dict[str, Any], calibration: Calibration | None) -> dict[str, np.ndarray]:
    unit = str(values.pop("unit", "px"))
    if unit != "px" and (calibration is None or calibration.unit != unit):
        raise UserError(f"`unit: {unit}` needs a calibration= in that unit; without `unit`, the points are pixels")
    shapes = {}
    for key, value in values.items():
        for name, shape in _named_shapes(key, value or {}) if key in _GROUPS else [(key, value)]:
            if name in shapes:
                raise UserError(f"two zones are called {name}")
            shapes[name] = _points(name, shape, key)
            if unit != "px" and calibration:
                shapes[name] = calibration.to_image(shapes[name])
            if np.isnan(shapes[name]).any():
                raise UserError(f"{name} reaches beyond what the calibration covers")
    if not shapes:
        raise UserError(f"there are no zones; add some, {_EXAMPLE}")
    return shapes


def _side_name(line: complex, side: float) -> str:
    normal = 1j * line * side
    if abs(normal.real) >= abs(normal.imag):
        return "right" if normal.real > 0 else "left"
    return "bottom" if normal.imag > 0 else "top"


@dataclass
class Passage:
    """The lines that one track has crossed, and the polygons that it has entered, in order."""

    zones: Zones
    crossings: list[Crossing] = field(default_factory=list)
    visits: list[str] = field(default_factory=list)
    _inside: set[str] = field(default_factory=set)
    _clear_of: dict[str, complex] = field(default_factory=dict)  # by line: the last place well to one side of it
    _latest: complex | None = None

    def add(self, point: complex, length: float, width: float) -> None:
        """Take in the track's next centre x + iy and its sides, in pixels of the first frame."""
        crossed = [
            self._cross(name, ends, point, max(_LINE_MARGIN * width, 2)) for name, ends in self.zones.lines.items()
        ]
        self.crossings += [crossing for _, crossing in sorted(filter(None, crossed))]
        start = point if self._latest is None else self._latest
        samples = min(max(math.ceil(abs(point - start) / max(width, 1)), 1), _MOST_SAMPLES)
        for sample in range(1, samples + 1):  # a fast object may pass a polygon between two frames
            self._visit(start + (point - start) * sample / samples, _LEAVING_MARGIN * length)
        self._latest = point

    def _cross(self, name: str, ends: np.ndarray, point: complex, margin: float) -> tuple[float, Crossing] | None:
        """Return a crossing of the line, and how long ago in pixels, negated; None if there was none."""
        start, end = complex(*ends[0]), complex(*ends[1])
        line = end - start
        now = (point - start) / line  # along the line from 0 to 1, and across it
        if abs(now.imag * line) < margin and name in self._clear_of:
            return None
        before, self._clear_of[name] = self._clear_of.get(name, now), now
        if before.imag * now.imag >= 0:
            return None
        crossing = before + (now - before) * before.imag / (before.imag - now.imag)
        if not 0 <= crossing.real <= 1:
            return None
        return -abs((now - crossing) * line), Crossing(name, _side_name(line, before.imag), _side_name(line, now.imag))

    def _visit(self, point: complex, margin: float) -> None:
        for name, polygon in self.zones.polygons.items():
            depth = cv2.pointPolygonTest(polygon, (point.real, point.imag), True)
            if depth >= 0 and name not in self._inside:
                self._inside.add(name)
                self.visits.append(name)
            elif depth < -margin:
                self._inside.discard(name)

    @property
    def route(self) -> tuple[str, str] | None:
        """The first and last polygon entered or, where the zones are lines alone, the first and last line crossed."""
        places = self.visits if self.zones.polygons else [crossing.line for crossing in self.crossings]
        return (places[0], places[-1]) if len(places) > 1 else None
