"""Poses in millimetres, on a rendered belt that is seen at a tilt through a distorting lens.

    python -m benchmarks.belt            what exact boxes would give, with and without the top view
    python -m benchmarks.belt best.pt    also a model trained on parts.yaml, through Detector(calibration=...)

The target is 95% of the parts within 0.1 mm and 0.2°, at 0.25 mm a pixel.
"""

import argparse
import math
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from rstyolo import Detector
from rstyolo.data.synthetic.parts import HEIGHT, WIDTH, Part, render_belt, scatter_parts
from rstyolo.geometry.boxes import wrap
from rstyolo.geometry.calibration import Calibration
from rstyolo.geometry.top_view import TopView
from rstyolo.geometry.world import World
from rstyolo.utils import console
from rstyolo.utils.yaml_io import write_yaml

MM_PER_PIXEL, DISTANCE_MM = 0.25, 400.0
TARGET_MM, TARGET_DEG = 0.1, 0.2
_FOCAL = DISTANCE_MM / MM_PER_PIXEL
_CAMERA_MATRIX = np.array([[_FOCAL, 0, WIDTH / 2 - 4], [0, _FOCAL, HEIGHT / 2 + 3], [0, 0, 1]])
_DIST_COEFFS = np.array([-0.2, 0.08, 0.001, -0.0005, 0])
_POINT_NOISE = 0.05  # pixels, as from a chessboard's corners
_FOUND_MM = 3.0  # a part with no box this near is missed


@dataclass(frozen=True)
class Camera:
    """Looks at the belt's origin. The belt's y axis points up the image, as a robot's would."""

    tilt_deg: float

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """Return the pixels of (N, 2) points on the belt."""
        in_space = np.column_stack((points[:, 0], -points[:, 1], np.zeros(len(points))))
        turn, place = np.radians([self.tilt_deg, 0, 2]), np.array([0, 0, DISTANCE_MM])
        return cv2.projectPoints(in_space, turn, place, _CAMERA_MATRIX, _DIST_COEFFS)[0][:, 0] + 0.5

    def photograph(self, parts: Sequence[Part], rng: np.random.Generator) -> np.ndarray:
        return cv2.cvtColor(render_belt(parts, rng, camera=self), cv2.COLOR_GRAY2BGR)

    def calibration_keys(self, rng: np.random.Generator) -> dict[str, object]:
        grid = np.stack(np.meshgrid(np.linspace(-210, 210, 8), np.linspace(-60, 60, 4)), -1).reshape(-1, 2)
        pixels = self(grid) + rng.normal(0, _POINT_NOISE, grid.shape)
        return {
            "unit": "mm",
            "points": np.hstack((pixels, grid)).tolist(),
            "camera_matrix": _CAMERA_MATRIX.tolist(),
            "dist_coeffs": _DIST_COEFFS.tolist(),
        }


def lay_parts(camera: Camera, rng: np.random.Generator) -> list[Part]:
    """Return parts in millimetres that lie wholly in view."""
    parts = []
    for part in scatter_parts(rng, 12):
        x, y = (part.x - WIDTH / 2) * MM_PER_PIXEL, (part.y - HEIGHT / 2) * MM_PER_PIXEL
        parts.append(replace(part, x=x, y=y, scale=part.scale * MM_PER_PIXEL))
    return [part for part in parts if (abs(camera(part.corners) / (WIDTH, HEIGHT) - 0.5) < 0.495).all()]


def exact_boxes(parts: Sequence[Part], to_pixels: Callable[[np.ndarray], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return the boxes and headings that a faultless detector sees: tight round each outline, along its axis."""
    boxes = []
    for part in parts:
        corners = to_pixels(part.corners) @ (1, 1j)
        forward = corners[:2].mean() - corners[2:].mean()
        forward /= abs(forward)
        outline = to_pixels(part.rings[0]) @ (1, 1j) / forward
        low = complex(outline.real.min(), outline.imag.min())
        high = complex(outline.real.max(), outline.imag.max())
        centre, sides = (low + high) / 2 * forward, high - low
        boxes.append([centre.real, centre.imag, sides.real, sides.imag, np.angle(forward)])
    return np.array(boxes), np.array(boxes)[:, 4]


class PoseError(NamedTuple):
    """How far one part's pose is off. A missed part's errors are infinite."""

    millimetres: float = math.inf
    degrees: float = math.inf  # of the long side, modulo the part's symmetry
    wrong_front: bool = False


def pose_error(part: Part, world: World) -> PoseError:
    distances = np.hypot(world.x - part.x, world.y - part.y)
    if not (distances < _FOUND_MM).any():
        return PoseError()
    row = np.nanargmin(distances)
    if part.name == "washer":
        return PoseError(distances[row], 0.0)
    turn = np.degrees(world.theta[row] - part.heading)
    if part.name == "nut":
        return PoseError(distances[row], abs(wrap(turn, 60)))
    wrong_front = world.heading is not None and np.cos(world.heading[row] - part.heading) < math.cos(math.pi / 4)
    return PoseError(distances[row], abs(wrap(turn, 180)), bool(wrong_front))


def _row(name: str, errors: list[PoseError]) -> dict[str, str]:
    millimetres, degrees, wrong_front = np.transpose(errors)
    return {
        "Boxes": name,
        "Parts": str(len(errors)),
        "Missed": str(np.isinf(millimetres).sum()),
        "Wrong front": f"{wrong_front.sum():.0f}",
        "Median mm": f"{np.median(millimetres):.3f}",
        "95% mm": f"{np.percentile(millimetres, 95, method='higher'):.3f}",
        "Median °": f"{np.median(degrees):.3f}",
        "95% °": f"{np.percentile(degrees, 95, method='higher'):.3f}",
        "Within both": f"{np.mean((millimetres <= TARGET_MM) & (degrees <= TARGET_DEG)):.1%}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="*", help="model files, trained on parts.yaml")
    parser.add_argument("--images", type=int, default=20)
    parser.add_argument("--tilt", type=float, default=20.0, help="degrees from straight above")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng, camera = np.random.default_rng(arguments.seed), Camera(arguments.tilt)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "belt.yaml"
        write_yaml(file, camera.calibration_keys(rng))
        calibration = Calibration.read(file)
        with console.verbosity(False):
            detectors = {model: Detector(model, calibration=file) for model in arguments.models}
    view = TopView.of(calibration, WIDTH, HEIGHT)
    if view is None:
        parser.error("this tilt is too oblique for a top view")

    def to_view(points: np.ndarray) -> np.ndarray:
        return np.column_stack(view.points_from_image(*camera(points).T))

    errors: dict[str, list[PoseError]] = {}
    for parts in [lay_parts(camera, rng) for _ in range(arguments.images)]:
        worlds = {
            "exact boxes in the image": calibration.locate(*exact_boxes(parts, camera)),
            "exact boxes in the top view": view.locate(*exact_boxes(parts, to_view)),
        }
        if detectors:
            image = camera.photograph(parts, rng)
            worlds |= {model: detector(image).world for model, detector in detectors.items()}
        for name, world in worlds.items():
            errors.setdefault(name, []).extend(pose_error(part, world) for part in parts)
    console.note(calibration.summary)
    rows = [_row(name, own) for name, own in errors.items()]
    console.table(list(rows[0]), [list(row.values()) for row in rows])


if __name__ == "__main__":
    main()
