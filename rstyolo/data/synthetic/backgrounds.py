"""Cluttered ground for the varied scenes, and the flaws of a camera."""

import cv2
import numpy as np

from rstyolo.data.synthetic.sprites import Rng, random_colour, smooth_noise


def _patches(image: np.ndarray, rng: Rng, ground: np.ndarray) -> None:
    """Overlapping patches of every size, as in the "dead leaves" model of natural images."""
    count, side = rng.integers(20, 250), len(image)
    direction, disorder = rng.uniform(0, 180), rng.choice([0, 3, 90])
    palette = ground + rng.uniform(0.2, 1) * (np.array([random_colour(rng) for _ in range(5)]) - ground)
    colours = palette[rng.integers(5, size=count)] * rng.uniform(0.75, 1.25, (count, 1))
    sizes = np.sort(3 / rng.uniform(0.02, 1, count))[::-1, None] * rng.uniform(0.5, 2, (count, 2))
    angles = direction + rng.normal(0, disorder, count)
    roundness = rng.random()
    for centre, size, angle, colour in zip(rng.uniform(0, side, (count, 2)), sizes, angles, colours, strict=True):
        box = centre.tolist(), size.tolist(), angle
        if rng.random() < roundness:
            cv2.ellipse(image, box, colour.tolist(), cv2.FILLED)
        else:
            cv2.fillConvexPoly(image, cv2.boxPoints(box).astype(np.int32), colour.tolist())


def _lines(image: np.ndarray, rng: Rng) -> None:
    """Roads, cables and seams. They run off the image, which tells them from thin objects."""
    side, direction, colour = len(image), rng.uniform(0, np.pi), random_colour(rng)
    for _ in range(rng.integers(1, 8)):
        angle = direction + rng.choice([0, np.pi / 2, rng.uniform(0, np.pi)])
        point, reach = rng.uniform(0, side, 2), 2 * side * np.array((np.cos(angle), np.sin(angle)))
        start = point - reach * rng.integers(2)
        shade, thickness = colour * rng.uniform(0.8, 1.2), int(np.exp(rng.uniform(0, 3.2)))
        cv2.line(image, start.astype(int), (point + reach).astype(int), shade.tolist(), thickness, cv2.LINE_AA)


def _terrain(side: int, rng: Rng, clutter: float) -> np.ndarray:
    ground = random_colour(rng)
    image = np.tile(ground.astype(np.uint8), (side, side, 1))
    if rng.random() < clutter:
        _patches(image, rng, ground)
    if rng.random() < clutter:
        _lines(image, rng)
    cells = np.exp(rng.uniform((0.7, 2.3, 3.7), (2.3, 3.7, 5))).astype(int)
    texture = sum(smooth_noise(rng, (count, count), (side, side)) * rng.exponential(4) for count in cells)
    return cv2.GaussianBlur(image, (3, 3), 0.6) + texture


def draw_background(side: int, rng: Rng) -> np.ndarray:
    """Return (side, side, 3) float32 BGR ground: one terrain, or a calm one that meets a busy one."""
    if rng.random() < 0.5:
        return _terrain(side, rng, clutter=0.6)
    calm, busy = _terrain(side, rng, clutter=0.1), _terrain(side, rng, clutter=0.95)
    cells = int(rng.integers(2, 6))
    return np.where(smooth_noise(rng, (cells, cells), (side, side)) > 0, calm, busy)


def tint(grey: np.ndarray, rng: Rng) -> np.ndarray:
    """Give colours to a (height, width, 3) uint8 picture, through a random smooth colour map."""
    stops = np.array([random_colour(rng) for _ in range(4)], np.uint8)
    return cv2.LUT(grey, cv2.resize(stops[None], (256, 1), interpolation=cv2.INTER_LINEAR))


def photograph(scene: np.ndarray, rng: Rng) -> np.ndarray:
    """Return a float32 scene as a uint8 picture with uneven light, haze, blur and noise, and sometimes in grey."""
    size = scene.shape[1::-1]
    contrast = rng.uniform(0.55, 1.1)
    light = contrast * (1 + smooth_noise(rng, (3, 3), size) * rng.uniform(0, 0.15))
    noise = rng.standard_normal(light.shape, np.float32) * rng.exponential(2.5)
    if rng.random() < 0.4:
        scene = cv2.GaussianBlur(scene, (5, 5), rng.uniform(0.4, 1.3))
    picture = (scene * light + (noise + rng.uniform(0, 160) * (1 - contrast))).clip(0, 255).astype(np.uint8)
    if rng.random() < 0.15:
        picture = cv2.cvtColor(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    return picture
