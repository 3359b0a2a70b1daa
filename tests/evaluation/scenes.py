"""Labels and detections, written briefly."""

from pathlib import Path

import numpy as np

from rstyolo.data.records import Dataset, Labels, Sample
from rstyolo.geometry.boxes import to_corners
from rstyolo.structures.detections import Detections

ONE = Dataset(("ship",), {})


def sample(boxes, classes=None, ignored=None, corners=None):
    corners = to_corners(np.reshape(boxes, (-1, 5))) if corners is None else np.array(corners, float)
    classes = np.zeros(len(corners), int) if classes is None else np.array(classes, int)
    ignored = np.zeros(len(corners), bool) if ignored is None else np.array(ignored, bool)
    return Sample(Path("a.png"), 640, 640, Labels(corners, classes, ignored))


def found(boxes, conf=None, classes=None, **columns):
    boxes = np.reshape(boxes, (-1, 5)).astype(float)
    conf = np.linspace(0.9, 0.5, len(boxes)) if conf is None else np.array(conf, float)
    return Detections(boxes, conf, np.zeros(len(boxes), int) if classes is None else np.array(classes, int), **columns)
