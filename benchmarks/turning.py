"""The angle error of a detector, without its second stage, as one real object turns through 180°."""

from pathlib import Path

import cv2
import numpy as np

from rstyolo import Detector
from rstyolo.data.dataset import load_dataset
from rstyolo.geometry.boxes import transform_boxes, wrap
from rstyolo.geometry.iou import box_iou
from rstyolo.imagery.rasters import read_image
from rstyolo.imagery.resize import PAD_VALUE
from rstyolo.options.base import DataOptions
from rstyolo.training.augment import turning

ANGLES = range(-90, 90, 3)


def turning_errors(model: str, data: Path, imgsz: int) -> list[float | None]:
    """Return the error in degrees at each of ANGLES, or None where the object is missed.

    The object is the one of median length among those that have a validation image to themselves.
    """
    samples = load_dataset(DataOptions(data=str(data)), ("val",)).splits["val"]
    alone = [sample for sample in samples if len(sample.labels) == 1]
    sample = sorted(alone, key=lambda each: each.labels.boxes[0, 2])[len(alone) // 2]
    cx, cy, _, _, theta = sample.labels.boxes[0]
    image = read_image(sample.image)
    side = max(sample.width, sample.height)
    detector = Detector(model, conf=0.01, imgsz=imgsz, refine=False)
    errors: list[float | None] = []
    for degrees in ANGLES:
        matrix = turning(np.radians(degrees) - theta, (cx, cy))[:2]
        matrix[:, 2] += side / 2 - cx, side / 2 - cy
        turned = cv2.warpAffine(image, matrix, (side, side), borderValue=(PAD_VALUE,) * 3)
        found = detector(turned).xywhr
        true = transform_boxes(sample.labels.boxes, matrix).repeat(len(found), 0)
        differences = (found - true)[box_iou(found, true) > 0.1, 4]  # the best detection first
        errors.append(round(float(abs(np.degrees(wrap(differences[0])))), 2) if len(differences) else None)
    return errors
