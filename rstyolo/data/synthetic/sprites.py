"""Pictures of single objects for the varied scenes: many outlines, each with random proportions, details and light."""

import string
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

Rng = np.random.Generator
_Pair = tuple[float, float] | np.ndarray
_LENGTH = 160  # pixels; a scene shrinks most sprites


def random_colour(rng: Rng) -> np.ndarray:
    """Return a BGR colour from 0 to 255. Most are dull, as in photographs."""
    return (rng.uniform(15, 240) + rng.normal(0, rng.choice([4, 12, 30, 70]), 3)).clip(0, 255)


def smooth_noise(rng: Rng, cells: tuple[int, int], size: tuple[int, int]) -> np.ndarray:
    """Return (height, width, 1) noise of about unit strength, with ``cells`` bumps across and down."""
    coarse = rng.standard_normal((cells[1], cells[0]), np.float32)
    return cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC)[..., None]


def _block(image: np.ndarray, centre: _Pair, size: _Pair, colour: np.ndarray) -> None:
    """Fill a rectangle that is given in shares of the image."""
    sides = np.array(image.shape[1::-1])
    low, high = (np.subtract(centre, np.divide(size, 2)) * sides), (np.add(centre, np.divide(size, 2)) * sides)
    cv2.rectangle(image, low.astype(int), high.astype(int), colour.tolist(), cv2.FILLED)


def _plain(image: np.ndarray, rng: Rng) -> None:
    _block(image, (rng.uniform(0, 1), 0.5), (rng.uniform(0, 0.2), 1), random_colour(rng))


def _fittings(image: np.ndarray, rng: Rng) -> None:
    """Raised parts with their own shadows, most of them near the middle line."""
    body = image[0, 0].copy()
    light = rng.uniform(-1, 1, 2) * (0.015, 0.08)
    for _ in range(rng.integers(4, 30)):
        centre = np.array((rng.uniform(0.05, 0.85), 0.5 + rng.normal(0, rng.choice([0.02, 0.25]))))
        size = rng.uniform(0.1, 1) ** 2 * rng.uniform(0.3, 1, 2) * (0.25, 0.9)
        _block(image, centre + light, size, body * rng.uniform(0.2, 0.7))
        _block(image, centre, size, body * rng.uniform(0.7, 1.5) if rng.random() < 0.7 else random_colour(rng))


def _panels(image: np.ndarray, rng: Rng) -> None:
    columns, rows, fill = rng.integers(3, 12), rng.integers(1, 4), rng.uniform(0.5, 0.9)
    colour, variety = random_colour(rng), rng.choice([4, 40])
    for column, row in np.ndindex(columns, rows):
        centre = 0.1 + 0.75 * (column + 0.5) / columns, 0.15 + 0.7 * (row + 0.5) / rows
        _block(image, centre, (0.75 * fill / columns, 0.7 * fill / rows), colour + rng.normal(0, variety, 3))


def _windows(image: np.ndarray, rng: Rng) -> None:
    glass = random_colour(rng) * 0.3
    _block(image, (rng.uniform(0.62, 0.72), 0.5), (rng.uniform(0.1, 0.18), 0.8), glass)
    _block(image, (rng.uniform(0.12, 0.25), 0.5), (rng.uniform(0.05, 0.12), 0.75), glass)


def _stripes(image: np.ndarray, rng: Rng) -> None:
    colour, count, jitter = random_colour(rng), rng.integers(6, 30), rng.choice([0, 0.7])
    for index in range(count):
        _block(image, ((index + 0.5) / count, 0.5), ((0.4 + jitter * rng.uniform(-0.5, 0.5)) / count, 1), colour)


def _markings(image: np.ndarray, rng: Rng) -> None:
    height, width = image.shape[:2]
    paint, thickness = random_colour(rng).tolist(), int(rng.integers(1, 4))
    for inset in ((1, 1), *(rng.uniform(0, 0.5, (rng.integers(1, 4), 2)) * (width, height)).astype(int)):
        cv2.rectangle(image, inset, (width - 1 - inset[0], height - 1 - inset[1]), paint, thickness)
    cv2.line(image, (width // 2, 0), (width // 2, height), paint, thickness)
    for x in rng.choice([0, width // 2, width], rng.integers(3), replace=False):
        cv2.circle(image, (x, height // 2), int(height * rng.uniform(0.1, 0.4)), paint, thickness)


def _core(image: np.ndarray, rng: Rng) -> None:
    """An inner area of another colour, with a seam that shows a round object's direction."""
    height, width = image.shape[:2]
    axes = (rng.uniform(0.2, 0.42) * np.array((width, height))).astype(int)
    cv2.ellipse(image, (width // 2, height // 2), axes, 0, 0, 360, random_colour(rng).tolist(), cv2.FILLED)
    _block(image, (0.5, 0.5), (0.9, rng.uniform(0.02, 0.08)), random_colour(rng))


def _mirrored(*half: tuple[float, float]) -> np.ndarray:
    """Return a closed outline from the points of one side, as (along, from the middle line)."""
    points = np.array(half)
    return np.vstack((points, points[::-1] * (1, -1)))


def _rounded(power: float) -> Callable[[Rng], np.ndarray]:
    """An ellipse for ``power`` 1, and nearly a rectangle towards 0."""
    turn = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    circle = np.stack((np.cos(turn), np.sin(turn)), 1)
    return lambda rng: np.sign(circle) * abs(circle) ** (power * rng.uniform(0.8, 1.1))


def _rectangle(rng: Rng) -> np.ndarray:
    return _mirrored((0, 1), (1, 1))


def _pointed(rng: Rng) -> np.ndarray:
    taper, bulge = rng.uniform(0.1, 0.45), rng.uniform(1.3, 2.5)
    nose = [(1 - taper + taper * share, 1 - share**bulge) for share in np.linspace(0, 1, 7)]
    return _mirrored((0, rng.uniform(0.3, 1)), (rng.uniform(0.03, 0.25), 1), *nose)


def _winged(rng: Rng) -> np.ndarray:
    body, root, chord = rng.uniform(0.07, 0.15), rng.uniform(0.38, 0.55), rng.uniform(0.12, 0.26)
    tip, tail = root - rng.uniform(-0.06, 0.22), rng.uniform(0.25, 0.45)
    stabiliser = (0.04, 0), (0, tail), (0.05, tail), (0.16, body * 0.7)
    wing = (root, body), (tip, 1), (tip + chord * 0.3, 1), (root + chord, body)
    return _mirrored(*stabiliser, *wing, (0.9, body), (1, body * 0.2))


def _headed(rng: Rng) -> np.ndarray:
    shaft, head = rng.uniform(0.3, 0.65), rng.uniform(0.08, 0.3)
    return _mirrored((0, 1), (head, 1), (head + rng.uniform(0, 0.15), shaft), (0.9, shaft), (1, shaft * rng.random()))


def _waisted(rng: Rng) -> np.ndarray:
    waist, end, other = rng.uniform(0.3, 0.6), rng.uniform(0.12, 0.3), rng.uniform(0.7, 1)
    return _mirrored((0, 0.6), (end / 2, 1), (end, waist), (1 - end, waist), (1 - end / 2, other), (1, 0.5))


def _wavy(rng: Rng) -> np.ndarray:
    along = np.linspace(0, 1, 24)
    swell = np.interp(along, np.linspace(0, 1, 6), rng.uniform(0.4, 1, 6))
    return _mirrored(*zip(along, np.sin(along * np.pi).clip(0) ** 0.5 * swell, strict=True))


def _sector(rng: Rng) -> np.ndarray:
    turn = np.linspace(0, np.pi / 2, 12)
    return np.vstack(([0, 0], np.stack((np.cos(turn), np.sin(turn)), 1) ** rng.uniform(0.6, 1)))


def _bracket(rng: Rng) -> np.ndarray:
    upright, foot = rng.uniform(0.1, 0.4), rng.uniform(0.2, 0.5)
    return np.array([(0, 0), (upright, 0), (upright, 1 - foot), (1, 1 - foot), (1, 1), (0, 1)])


def _jagged(rng: Rng) -> np.ndarray:
    along = np.repeat(np.sort(rng.random(8)), 2)
    upper, lower = np.roll(np.repeat(rng.uniform(0.4, 1, (2, 8)), 2, axis=1), 1, axis=1)
    return np.vstack((np.stack((along, upper), 1), np.stack((along, -lower), 1)[::-1]))


class Kind(NamedTuple):
    """A class of objects."""

    outline: Callable[[Rng], np.ndarray]  # (N, 2) points, at any scale
    aspects: tuple[float, float]  # the least and greatest length over width
    details: tuple[Callable[[np.ndarray, Rng], None], ...]  # one of them is drawn
    weight: float = 1  # how often it is chosen


KINDS = {
    "hull": Kind(_pointed, (2.5, 10), (_fittings, _fittings, _panels), 3),
    "winged": Kind(_winged, (0.8, 1.4), (_plain, _fittings), 2),
    "cabin": Kind(_rounded(0.3), (1.9, 2.8), (_windows,), 1.5),
    "beam": Kind(_rectangle, (3, 12), (_plain, _fittings)),
    "needle": Kind(_pointed, (12, 28), (_plain,), 0.7),
    "board": Kind(_rectangle, (1.2, 3), (_panels, _fittings)),
    "tile": Kind(_rectangle, (1, 1.15), (_plain, _panels, _fittings)),
    "court": Kind(_rectangle, (1.4, 2.4), (_markings,)),
    "barcode": Kind(_rectangle, (1.3, 5), (_stripes,), 0.6),
    "oval": Kind(_rounded(0.7), (1.4, 2.6), (_core, _markings)),
    "disc": Kind(_rounded(1), (1, 1.1), (_core,)),
    "capsule": Kind(_rounded(0.5), (2.8, 7), (_plain, _stripes), 0.7),
    "screw": Kind(_headed, (2, 8), (_stripes, _plain)),
    "link": Kind(_waisted, (2.5, 7), (_plain, _fittings), 0.6),
    "leaf": Kind(_wavy, (1.6, 5), (_plain, _stripes, _core)),
    "sector": Kind(_sector, (1, 1.15), (_core, _plain), 0.7),
    "bracket": Kind(_bracket, (1.2, 4), (_plain,), 0.5),
    "block": Kind(_jagged, (1.3, 6), (_fittings, _panels), 0.8),
}


def draw_object(kind: Kind, rng: Rng) -> np.ndarray:
    """Return a (height, width, 4) float32 sprite that fills its box: BGR from 0 to 255, and opacity from 0 to 1."""
    size = _LENGTH, round(_LENGTH / np.exp(rng.uniform(*np.log(kind.aspects))))
    outline = kind.outline(rng)
    outline = (outline - outline.min(0)) / np.ptp(outline, axis=0) * np.subtract(size, 1)
    mask = cv2.fillPoly(np.zeros(size[::-1], np.uint8), [outline.round().astype(np.int32)], 1)
    image = np.empty((*mask.shape, 3), np.float32)
    image[:] = random_colour(rng)
    kind.details[rng.integers(len(kind.details))](image, rng)
    if rng.random() < 0.35:
        rim = random_colour(rng).tolist()
        cv2.polylines(image, [outline.astype(np.int32)], True, rim, int(rng.integers(1, 5)))
    relief = cv2.blur(mask.astype(np.float32), (7, 7), borderType=cv2.BORDER_CONSTANT)
    slope_y, slope_x = np.gradient(relief)
    light = 1 + rng.normal(0, 1.5) * slope_x + rng.normal(0, 1.5) * slope_y
    stains = smooth_noise(rng, (int(rng.integers(2, 40)), int(rng.integers(2, 12))), size) * rng.uniform(0, 0.15)
    return np.dstack((image * (light[..., None] + stains), mask)).astype(np.float32)


def draw_text(rng: Rng) -> np.ndarray:
    """Return the sprite of a random word."""
    letters = rng.choice([string.ascii_uppercase, string.ascii_lowercase, string.ascii_letters + string.digits])
    word = "".join(rng.choice(list(letters), rng.integers(2, 12)))
    mask = np.zeros((70, 420), np.uint8)
    cv2.putText(mask, word, (6, 46), int(rng.integers(8)), 1.1, 255, int(rng.integers(1, 5)), cv2.LINE_AA)
    x, y, width, height = cv2.boundingRect(mask)
    opacity = mask[y : y + height, x : x + width] / 255
    return np.dstack((np.broadcast_to(random_colour(rng), (height, width, 3)), opacity)).astype(np.float32)
