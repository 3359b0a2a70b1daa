"""Random views of an image. One warp does all the geometry, and boxes follow it exactly, with no refitting."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from rstyolo.geometry.boxes import transform_angles, transform_boxes
from rstyolo.geometry.cutting import clip_boxes
from rstyolo.geometry.tiles import Window
from rstyolo.imagery.resize import PAD_VALUE
from rstyolo.options.train import Augmentation

_CROPS_ON_OBJECTS = 0.5  # the others lie anywhere, so that the background is learnt too


class TrainImage(NamedTuple):
    """A training image, perhaps shrunk, with its N labels in the pixels of the original."""

    pixels: np.ndarray
    size: tuple[int, int]  # width and height of the original
    boxes: np.ndarray
    classes: np.ndarray
    headings: np.ndarray  # NaN where there is no front
    ignored: np.ndarray


class Instances(NamedTuple):
    """The labels of a view. Side w stays the side that it was in the source."""

    boxes: np.ndarray
    classes: np.ndarray
    headings: np.ndarray
    ignored: np.ndarray
    label_idx: np.ndarray  # which of the source's labels each is


def concatenate(parts: Sequence[Instances]) -> Instances:
    """Join the labels of several views."""
    return Instances(
        boxes=np.concatenate([part.boxes for part in parts]),
        classes=np.concatenate([part.classes for part in parts]),
        headings=np.concatenate([part.headings for part in parts]),
        ignored=np.concatenate([part.ignored for part in parts]),
        label_idx=np.concatenate([part.label_idx for part in parts]),
    )


def turning(angle: float, centre: tuple[float, float], mirror: bool = False) -> np.ndarray:
    """Return the (3, 3) map that mirrors top and bottom if asked, then turns about ``centre``."""
    cos, sin, sign = math.cos(angle), math.sin(angle), -1 if mirror else 1
    matrix = np.array([[cos, -sin * sign, 0], [sin, cos * sign, 0], [0, 0, 1]])
    matrix[:2, 2] = centre - matrix[:2, :2] @ centre
    return matrix


def random_focus(source: TrainImage, span: float, rng: np.random.Generator) -> np.ndarray:
    """Return the centre of a crop of ``span`` pixels a side. It lies within the image as far as it can."""
    size = np.array(source.size)
    focus = rng.uniform(0, size)
    objects = source.boxes[~source.ignored]
    if len(objects) and rng.random() < _CROPS_ON_OBJECTS:
        focus = rng.choice(objects)[:2] + rng.uniform(-span, span, 2) / 2
    margin = np.minimum(span, size) / 2
    return focus.clip(margin, size - margin)


def random_affine(
    focus: np.ndarray, gain: float, centre: np.ndarray, side: int, keys: Augmentation, rng: np.random.Generator
) -> np.ndarray:
    """Return a (3, 3) map that scales an image by about ``gain``, and puts ``focus`` near ``centre`` of a canvas."""
    zoom = gain * rng.uniform(1 - keys.scale, 1 + keys.scale)
    zoom_x = -zoom if rng.random() < keys.fliplr else zoom
    zoom_y = -zoom if rng.random() < keys.flipud else zoom
    angle = math.radians(rng.uniform(-keys.degrees, keys.degrees))
    if rng.random() >= (keys.turned or 0):
        angle = 0
    centred = np.array([[zoom_x, 0, -zoom_x * focus[0]], [0, zoom_y, -zoom_y * focus[1]], [0, 0, 1]])
    matrix = turning(angle, (0, 0)) @ centred
    matrix[:2, 2] += centre + rng.uniform(-keys.translate, keys.translate, 2) * side
    return matrix


def warp_into(
    canvas: np.ndarray, window: Window, source: TrainImage, matrix: np.ndarray, reflect: bool = False
) -> Instances:
    """Fill a window of the canvas with the source, placed by ``matrix``, and return the labels that are in view."""
    x0, y0, x1, y1 = window
    height, width = source.pixels.shape[:2]
    warp = (matrix * [source.size[0] / width, source.size[1] / height, 1])[:2]
    warp[:, 2] += warp[:, :2].sum(1) / 2 - 0.5 - (x0, y0)  # OpenCV puts the first pixel's centre at 0, and we at 0.5
    border = cv2.BORDER_REFLECT if reflect else cv2.BORDER_CONSTANT
    part = canvas[y0:y1, x0:x1]
    cv2.warpAffine(source.pixels, warp, (x1 - x0, y1 - y0), dst=part, borderMode=border, borderValue=(PAD_VALUE,) * 3)
    seen, boxes, slivers = clip_boxes(transform_boxes(source.boxes, matrix[:2]), window)
    headings = transform_angles(source.headings[seen], matrix[:2])
    ignored = source.ignored[seen] | slivers
    return Instances(boxes=boxes, classes=source.classes[seen], headings=headings, ignored=ignored, label_idx=seen)


def jitter_colour(image: np.ndarray, keys: Augmentation, rng: np.random.Generator, out: np.ndarray) -> None:
    """Write a BGR image to ``out`` with hue, saturation and brightness varied, by one colour matrix."""
    hue, saturation, value = rng.uniform(-1, 1, 3) * (keys.hsv_h * 2 * math.pi, keys.hsv_s, keys.hsv_v)
    grey = np.full((3, 3), 1 / 3)
    about_grey, _ = cv2.Rodrigues(np.full(3, hue / math.sqrt(3)))
    cv2.transform(image, (1 + value) * (grey + (1 + saturation) * (about_grey - grey)), dst=out)


def share_to_turn(boxes: np.ndarray) -> float:
    """Return the share of images to turn, given all (N, 5) training labels.

    Where most objects are level, as people, text and parked cars often are, that is worth knowing, and turning every
    image would hide it. Some are still turned, so that the other angles are learnt too.
    """
    level = abs(np.exp(4j * boxes[:, 4]).mean()) if len(boxes) else 0
    return float(np.clip(1.3 - 1.6 * level, 0.25, 1))
