"""Generated photographs of a conveyor: levers, bolts, hex nuts, washers, and left- and right-handed brackets."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from rstyolo.data.synthetic.coverage import polygon_coverage
from rstyolo.data.synthetic.generate import Recipe, ensure_generated
from rstyolo.geometry.boxes import to_corners

WIDTH, HEIGHT = 1920, 640
_TOUCHING_SHARE = 0.25  # of the parts, pushed against another
_CONTACT = 1.0  # pixels between the outlines of parts that touch
_SPACING = 1.5  # pixels between an outline's points; close enough for a lens to bend its edges


def _arc(x: float, y: float, radius: float, start_deg: float = 0, end_deg: float = 355) -> np.ndarray:
    angles = np.radians(np.arange(start_deg, end_deg + 1, 5))
    return np.column_stack((x + radius * np.cos(angles), y + radius * np.sin(angles)))


def _dense(corners: np.ndarray) -> np.ndarray:
    """Return a polygon with more points along its edges."""
    edges = []
    for start, end in zip(corners, np.roll(corners, -1, 0), strict=True):
        edges.append(np.linspace(start, end, math.ceil(math.dist(start, end) / _SPACING), endpoint=False))
    return np.concatenate(edges)


def _templates() -> dict[str, list[np.ndarray]]:
    """Return each part's outline, then its holes. Its box is centred on the origin, and its front lies along x."""
    lever = [np.vstack((_arc(-56, 0, 24, 85, 275), _arc(68, 0, 12, -85, 85))), _arc(-56, 0, 11), _arc(68, 0, 5)]
    bolt_half = np.array([(-60, 7), (-57, 10), (42, 10), (42, 19), (57, 19), (60, 16)])
    bolt = [np.vstack((bolt_half, bolt_half[::-1] * (1, -1)))]
    nut = [_arc(0, 0, 32)[::12], _arc(0, 0, 15)]
    washer = [_arc(0, 0, 30), _arc(0, 0, 15)]
    angle_plate = np.array([(-65, -40), (65, -40), (65, 40), (37, 40), (37, -12), (-65, -12)])
    right = [angle_plate, _arc(-48, -26, 6), _arc(-10, -26, 6), _arc(51, 24, 6)]
    left = [ring * (1, -1) for ring in right]
    parts = {"lever": lever, "bolt": bolt, "nut": nut, "washer": washer, "bracket-left": left, "bracket-right": right}
    return {name: [_dense(ring) for ring in rings] for name, rings in parts.items()}


_TEMPLATES = _templates()
NAMES = tuple(_TEMPLATES)


@dataclass(frozen=True)
class Part:
    """A part on the belt. At ``scale=1`` a lever is 160 units long; without a camera, a unit is a pixel."""

    name: str
    x: float  # the centre of its box
    y: float
    heading: float  # radians from x towards y: to a lever's small end, a bolt's head, a bracket's bend, a nut's vertex
    scale: float = 1.0

    @property
    def box(self) -> np.ndarray:
        """The tight (5,) box, with the heading as its angle."""
        length, width = np.ptp(_TEMPLATES[self.name][0], axis=0) * self.scale
        return np.array([self.x, self.y, length, width, self.heading])

    @property
    def corners(self) -> np.ndarray:
        """The box's (4, 2) corners, with the front edge first."""
        return to_corners(self.box, np.array(self.heading))

    @property
    def rings(self) -> list[np.ndarray]:
        """The (N, 2) outline, then the holes."""
        cos, sin = math.cos(self.heading), math.sin(self.heading)
        turn = self.scale * np.array([[cos, sin], [-sin, cos]])
        return [ring @ turn + (self.x, self.y) for ring in _TEMPLATES[self.name]]


def _gap(part: Part, others: Sequence[Part]) -> float:
    """Return the distance from a part's outline to the nearest of the others, exact up to 50 units."""
    outline, gap = part.rings[0] @ (1, 1j), 50.0
    for other in others:
        reach = (math.hypot(*part.box[2:4]) + math.hypot(*other.box[2:4])) / 2
        if math.hypot(part.x - other.x, part.y - other.y) < reach + gap:
            gap = min(gap, abs(outline[:, None] - other.rings[0] @ (1, 1j)).min())
    return gap


def _push(part: Part, others: Sequence[Part]) -> Part:
    """Slide a part towards the nearest of the others, until it touches one."""
    nearest = min(others, key=lambda other: math.hypot(part.x - other.x, part.y - other.y))
    direction = math.atan2(nearest.y - part.y, nearest.x - part.x)
    while (gap := _gap(part, others)) > _CONTACT:
        step = gap - 0.8 * _CONTACT
        part = replace(part, x=part.x + step * math.cos(direction), y=part.y + step * math.sin(direction))
    return part


def scatter_parts(rng: np.random.Generator, count: int, width: float = WIDTH, height: float = HEIGHT) -> list[Part]:
    """Lay up to ``count`` parts wholly on a belt of this size. Some touch; none lies on another."""
    parts: list[Part] = []
    for name in rng.choice(NAMES, count).tolist():
        heading = 0.0 if name == "washer" else rng.uniform(0, math.tau)
        scale = rng.uniform(0.85, 1.15)
        for _ in range(100):
            part = Part(name, rng.uniform(0, width), rng.uniform(0, height), heading, scale)
            if _gap(part, parts) < 30:  # so wide that one part cannot lie inside another
                continue
            if parts and rng.random() < _TOUCHING_SHARE:
                part = _push(part, parts)
            if (part.corners > 2).all() and (part.corners < (width - 2, height - 2)).all():
                parts.append(part)
                break
    return parts


def _texture(rng: np.random.Generator, columns: int, rows: int, width: int, height: int) -> np.ndarray:
    """Return smooth (height, width) noise with about unit spread, and this many features across and down."""
    return cv2.resize(rng.standard_normal((rows, columns), np.float32), (width, height), interpolation=cv2.INTER_CUBIC)


def _paint(image: np.ndarray, rings: Sequence[np.ndarray], rng: np.random.Generator) -> None:
    size = image.shape[::-1]
    x0, y0 = np.floor(rings[0].min(0)).clip(0, size).astype(int)
    x1, y1 = np.ceil(rings[0].max(0)).clip(0, size).astype(int)
    width, height = x1 - x0, y1 - y0
    if width and height:
        outline, *holes = (polygon_coverage(ring - (x0, y0), width, height) for ring in rings)
        metal = rng.uniform(150, 200) + 7 * _texture(rng, 3, 3, width, height)
        metal += 3 * _texture(rng, 40, 40, width, height)
        patch = image[y0:y1, x0:x1]
        patch += (outline - sum(holes)) * (metal - patch)


def render_belt(
    parts: Sequence[Part],
    rng: np.random.Generator,
    size: tuple[int, int] = (WIDTH, HEIGHT),
    camera: Callable[[np.ndarray], np.ndarray] = np.asarray,
) -> np.ndarray:
    """Photograph parts on a belt, under random light, blur and noise.

    Args:
        parts: what lies on the belt.
        rng: chooses the light, the textures, the blur and the noise.
        size: the image's width and height.
        camera: maps (N, 2) points on the belt to pixels, whose origin is the image's top-left corner.

    Returns:
        A (height, width) grey uint8 image.
    """
    width, height = size
    image = rng.uniform(45, 85) + 4 * _texture(rng, 6, height // 6, width, height)  # the belt's wear runs along it
    image += 3 * _texture(rng, width // 4, height // 4, width, height)
    for part in parts:
        _paint(image, [camera(ring) for ring in part.rings], rng)
    image *= rng.uniform(0.65, 1.1) * (1 + 0.08 * _texture(rng, 4, 2, width, height))
    image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.4, 1.4))
    image += rng.uniform(1, 5) * rng.standard_normal(image.shape, np.float32)
    return image.round().clip(0, 255).astype(np.uint8)


def draw_sample(rng: np.random.Generator) -> tuple[np.ndarray, list[int], np.ndarray]:
    """Return a grey photograph, its classes and their (N, 4, 2) corners, with the front edge first."""
    parts = scatter_parts(rng, int(rng.integers(10, 15)))
    classes = [NAMES.index(part.name) for part in parts]
    return render_belt(parts, rng), classes, np.array([part.corners for part in parts])


def ensure_parts(folder: Path | None = None) -> Path:
    """Return the folder of ``parts.yaml``, drawn on first use."""
    return ensure_generated(Recipe("parts", draw_sample, {"train": 40, "val": 20}, ".png"), folder)
