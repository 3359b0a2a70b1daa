"""Slow, independent references, and the inputs that many tests share."""

import math

import numpy as np
import shapely
from shapely import affinity

R = np.array([200, 100, 100, 50, math.atan2(3, 4)])
R_CORNERS = np.array([[175.0, 50], [255, 110], [225, 150], [145, 90]])


def box(cx, cy, w, h, degrees):
    return np.array([cx, cy, w, h, math.radians(degrees)], dtype=float)


def polygon(row):
    cx, cy, w, h, theta = map(float, row)
    upright = shapely.box(cx - w / 2, cy - h / 2, cx + w / 2, cy + h / 2)
    return affinity.rotate(upright, theta, origin=(cx, cy), use_radians=True)


def shapely_iou(a, b):
    a, b = (shape if isinstance(shape, shapely.Polygon) else polygon(shape) for shape in (a, b))
    shared = a.intersection(b).area
    return shared / (a.area + b.area - shared)


def random_boxes(rng, count, spread=60.0, sides=(2, 80)):
    centres, sizes = rng.uniform(0, spread, (count, 2)), rng.uniform(*sides, (count, 2))
    return np.column_stack((centres, sizes, rng.uniform(-7, 7, count)))
