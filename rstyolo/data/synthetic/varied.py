"""The scenes that the base weights learn from: generated objects and real ones, on generated ground and real."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

from rstyolo.data.synthetic.backgrounds import draw_background, photograph, tint
from rstyolo.data.synthetic.sprites import KINDS, Rng, draw_object, draw_text
from rstyolo.geometry.boxes import envelopes, to_corners, transform_boxes
from rstyolo.geometry.cutting import clip_boxes

SIDE = 288
GENERATED_NAMES = (*KINDS, "word")
_CHANCES = np.array([*(kind.weight for kind in KINDS.values()), 1.5])
_REAL_GROUND = 0.35  # share of scenes; half of them are left as they were photographed
_REAL_OBJECTS = 0.08  # share of groups
_LEAST_WIDTH, _LEAST_TEXT_HEIGHT = 3.0, 8.0  # pixels


class Photo(NamedTuple):
    """A real training image with its N labels."""

    pixels: np.ndarray  # (height, width, 3) uint8 BGR
    boxes: np.ndarray  # (N, 5) in pixels
    classes: np.ndarray  # numbered after GENERATED_NAMES


def _fill(mask: np.ndarray, box: np.ndarray) -> np.ndarray:
    return cv2.fillConvexPoly(mask, to_corners(box).astype(np.int32), 1)


@dataclass
class _Scene:
    pixels: np.ndarray  # float32
    taken: np.ndarray = field(default_factory=lambda: np.zeros((SIDE, SIDE), np.uint8))
    boxes: list[np.ndarray] = field(default_factory=list)
    classes: list[int] = field(default_factory=list)

    def has_room(self, box: np.ndarray) -> bool:
        """Objects may touch, and overlap a little."""
        reach = envelopes(box)
        if reach.min() < 0 or reach.max() > SIDE:
            return False
        core = np.concatenate((box[:2], np.maximum(box[2:4] - 4, 1), box[4:]))
        return not (_fill(np.zeros_like(self.taken), core) & self.taken).any()

    def label(self, box: np.ndarray, kind: int) -> None:
        _fill(self.taken, box)
        self.boxes.append(box)
        self.classes.append(kind)

    def paste(self, sprite: np.ndarray, box: np.ndarray, shadow: np.ndarray, darkness: float) -> None:
        """Draw a sprite in a box, over a shadow that is moved by ``shadow`` pixels."""
        margin = abs(shadow).max() + 2
        x0, y0, x1, y1 = (envelopes(box) + np.array((-1, -1, 1, 1)) * margin).astype(int).clip(0, SIDE)
        size = np.ceil(box[2:4]).astype(int)
        sprite = cv2.resize(sprite, size, interpolation=cv2.INTER_AREA)
        sprite[..., :3] = sprite[..., :3] * sprite[..., 3:]
        warp = _from_sprite(box, size) - np.array([[0, 0, x0], [0, 0, y0]])
        layer = cv2.warpAffine(sprite, warp, (x1 - x0, y1 - y0))
        warp[:, 2] += shadow
        shade = cv2.warpAffine(sprite[..., 3], warp, (x1 - x0, y1 - y0))
        patch = self.pixels[y0:y1, x0:x1]
        patch *= ((1 - darkness * shade) * (1 - layer[..., 3]))[..., None]
        patch += layer[..., :3]


def _from_sprite(box: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Return OpenCV's (2, 3) map from a sprite of this width and height to a box."""
    cos, sin = np.cos(box[4]), np.sin(box[4])
    linear = np.array([[cos, -sin], [sin, cos]]) * box[2:4] / size
    return np.column_stack((linear, box[:2] - 0.5 - linear @ ((size - 1) / 2)))


def _real_scene(photo: Photo, rng: Rng) -> _Scene:
    """Return a square window of a photo, round one of its objects."""
    sides = np.array(photo.pixels.shape[1::-1])
    window = int(min(*sides, SIDE * rng.uniform(0.6, 1.6)))
    centre = rng.choice(photo.boxes)[:2] + rng.uniform(-0.4, 0.4, 2) * window
    x, y = (centre - window / 2).clip(0, sides - window).astype(int)
    pixels = cv2.resize(photo.pixels[y : y + window, x : x + window], (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    scene = _Scene((tint(pixels, rng) if rng.random() < 0.4 else pixels).astype(np.float32))
    boxes = transform_boxes(photo.boxes, np.array([[1, 0, -x], [0, 1, -y]]) * SIDE / window)
    seen, boxes, stubs = clip_boxes(boxes, (0, 0, SIDE, SIDE))
    for box, kind in zip(boxes[~stubs], photo.classes[seen][~stubs], strict=True):
        scene.label(box, int(kind))
    return scene


def _real_object(photo: Photo, rng: Rng) -> tuple[np.ndarray, int]:
    """Return the sprite and class of a photo's largest object."""
    index = (photo.boxes[:, 2] * photo.boxes[:, 3]).argmax()
    size = np.ceil(photo.boxes[index, 2:4]).astype(int)
    crop = cv2.warpAffine(photo.pixels, cv2.invertAffineTransform(_from_sprite(photo.boxes[index], size)), size)
    across, down = (abs(np.linspace(-1, 1, side)) ** 4 for side in size)
    opacity = (2 * (1.3 - across - down[:, None])).clip(0, 1)
    return np.dstack((tint(crop, rng), opacity)).astype(np.float32), int(photo.classes[index])


def _places(length: float, width: float, rng: Rng) -> Iterator[np.ndarray]:
    """Yield boxes for a group of like objects: scattered, or side by side in rows."""
    most = np.clip(SIDE**2 / (length * (width + 4)) / 10, 2, 30)
    count, in_rows, gap = int(np.exp(rng.uniform(0, np.log(most + 1)))), rng.random() < 0.4, rng.exponential(0.25)
    box = None
    for _ in range(count):
        if box is None or not in_rows or rng.random() < 0.2:
            box = np.array([0, 0, length, width, rng.uniform(0, 2 * np.pi)])
            box[2:4] *= rng.uniform(0.75, 1.15) * rng.uniform(0.92, 1.08, 2)
            reach = np.minimum(envelopes(box)[2:], SIDE / 2)
            box[:2] = rng.uniform(reach, SIDE - reach)
        else:
            along, across = np.array([[np.cos(box[4]), np.sin(box[4])], [-np.sin(box[4]), np.cos(box[4])]])
            box = box.copy()
            box[:2] += across * box[3] * (1 + gap) + along * box[2] * rng.normal(0, 0.06)
        yield box


def _add_group(scene: _Scene, photos: Sequence[Photo], sun: np.ndarray, darkness: float, rng: Rng) -> None:
    if photos and rng.random() < _REAL_OBJECTS:
        sprite, kind = _real_object(photos[int(rng.integers(len(photos)))], rng)
        sprites, length = [sprite], sprite.shape[1] * rng.uniform(0.7, 1.4)
    else:
        kind = int(rng.choice(len(_CHANCES), p=_CHANCES / _CHANCES.sum()))
        design = KINDS.get(GENERATED_NAMES[kind])
        sprites = [draw_object(design, rng) if design else draw_text(rng) for _ in range(rng.integers(1, 3))]
        aspect = sprites[0].shape[1] / sprites[0].shape[0]
        length = min(np.exp(rng.uniform(np.log(9), np.log(95))) * aspect**0.6, 0.85 * SIDE)
    for sprite in sprites:
        aspect = sprite.shape[1] / sprite.shape[0]
        width = max(length / aspect, _LEAST_TEXT_HEIGHT if kind == GENERATED_NAMES.index("word") else _LEAST_WIDTH)
        for box in _places(width * aspect, width, rng):
            if scene.has_room(box):
                gains = np.append(rng.uniform(0.8, 1.2) + rng.normal(0, 0.03, 3), 1).astype(np.float32)
                scene.paste(sprite * gains, box, sun * min(width, 25), darkness)
                scene.label(box, kind)


def draw_sample(photos: Sequence[Photo], rng: Rng) -> tuple[np.ndarray, list[int], np.ndarray]:
    """Return a BGR image, its classes and their (N, 4, 2) corners. Each of ``photos`` must have an object."""
    real = bool(photos) and rng.random() < _REAL_GROUND
    scene = _real_scene(photos[int(rng.integers(len(photos)))], rng) if real else _Scene(draw_background(SIDE, rng))
    sun, darkness = rng.normal(0, 0.15, 2), rng.uniform(0.2, 0.8) * (rng.random() < 0.7)
    for _ in range(0 if real and rng.random() < 0.5 else rng.integers(1, 5)):
        _add_group(scene, photos, sun, darkness, rng)
    return photograph(scene.pixels, rng), scene.classes, to_corners(np.reshape(scene.boxes, (-1, 5)))
