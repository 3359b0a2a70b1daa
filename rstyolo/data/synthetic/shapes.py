"""The generated practice set: bars, needles, squares and arrows at known angles, on textured ground."""

import math
from pathlib import Path

import cv2
import numpy as np

from rstyolo.data.synthetic.generate import Recipe, ensure_generated
from rstyolo.geometry.boxes import envelopes, to_box_frame, to_corners
from rstyolo.geometry.iou import intersection

NAMES = ("bar", "needle", "square", "arrow")
SIDE = 320
_GAP = 6  # pixels kept between objects


def _sides(name: str, rng: np.random.Generator) -> tuple[float, float]:
    if name == "needle":
        return rng.uniform(80, 160), rng.uniform(5, 8)
    if name == "square":
        side = rng.uniform(30, 70)
        return side, side
    length = rng.uniform(60, 120)
    return length, length / (rng.uniform(3, 5) if name == "bar" else rng.uniform(2, 3))


def _place(rng: np.random.Generator) -> tuple[list[int], np.ndarray]:
    """Return classes and (N, 5) boxes whose θ is the heading."""
    classes, boxes = [], np.zeros((0, 5))
    for kind in rng.integers(len(NAMES), size=rng.integers(2, 7)):
        for _ in range(200):
            box = np.array([0, 0, *_sides(NAMES[kind], rng), rng.uniform(0, 2 * math.pi)])
            reach = envelopes(box)[2:] + 2
            box[:2] = rng.uniform(reach, SIDE - reach)
            grown = np.broadcast_to(np.add(box, (0, 0, 2 * _GAP, 2 * _GAP, 0)), boxes.shape)
            if not (intersection(grown, boxes) > 1e-6).any():
                classes.append(int(kind))
                boxes = np.vstack((boxes, box))
                break
    return classes, boxes


def _cover(inside: np.ndarray) -> np.ndarray:
    """The share of a pixel on the inner side of an edge, from how far inside its centre lies."""
    return np.clip(inside + 0.5, 0, 1)


def _contrasting_colour(ground: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    while True:
        colour = rng.uniform(0, 255, 3)
        if abs(colour - ground).mean() >= 60 and abs((colour - ground).mean()) >= 30:
            return colour


def _paint(image: np.ndarray, name: str, box: np.ndarray, rng: np.random.Generator) -> None:
    x0, y0, x1, y1 = (envelopes(box) + np.array([-1, -1, 2, 2])).astype(int).clip(0, SIDE)
    u, v = to_box_frame(np.arange(x0, x1) + 0.5, np.arange(y0, y1)[:, None] + 0.5, box)
    w, h = box[2:4]
    if name == "arrow":
        head = 0.4 * w
        behind_tip, in_head = w / 2 - u, _cover(u - (w / 2 - head))
        slope = _cover((behind_tip * h / 2 - abs(v) * head) / math.hypot(head, h / 2))
        alpha = in_head * slope + (1 - in_head) * _cover(0.2 * h - abs(v)) * _cover(u + w / 2)
    else:
        alpha = _cover(w / 2 - abs(u)) * _cover(h / 2 - abs(v))
    patch = image[y0:y1, x0:x1]
    colour = _contrasting_colour(patch.mean((0, 1)), rng)
    patch += alpha[..., None] * (colour - patch)


def draw_sample(rng: np.random.Generator) -> tuple[np.ndarray, list[int], np.ndarray]:
    """Return a BGR image, its classes and their (N, 4, 2) corners. An arrow's first edge is at its tip."""
    image = np.tile(rng.uniform(60, 195) + rng.uniform(-25, 25, 3), (SIDE * SIDE, 1)).astype(np.float32)
    image = image.reshape(SIDE, SIDE, 3)
    for cells, channels, strength in ((5, 3, 12), (20, 1, 9), (96, 1, 7)):
        noise = rng.standard_normal((cells, cells, channels), np.float32) * strength
        image += np.atleast_3d(cv2.resize(noise, (SIDE, SIDE), interpolation=cv2.INTER_LINEAR))
    classes, boxes = _place(rng)
    for kind, box in zip(classes, boxes, strict=True):
        _paint(image, NAMES[kind], box, rng)
    return (image + 0.5).clip(0, 255).astype(np.uint8), classes, to_corners(boxes, boxes[:, 4])


def ensure_shapes(folder: Path | None = None) -> Path:
    """Return the folder of ``shapes.yaml``, drawn on first use."""
    return ensure_generated(Recipe("shapes", draw_sample, {"train": 800, "val": 200}, ".jpg"), folder)
