"""Fresh, short trainings that must reach an accuracy on images that they have not seen."""

import math

import cv2
import numpy as np
import pytest

from rstyolo import Detector
from tests.helpers import write
from tests.oracles import shapely_iou
from tests.training.runs import train

SIDE = 64
KEYS = {"imgsz": SIDE, "lr0": 0.02, "scale": 0.1, "val": False, "save": False, "amp": False}
pytestmark = pytest.mark.usefixtures("no_export")


def draw_boat(rng):
    """Return an image of one white boat with a red bow, its box with the heading as the angle, and its corners."""
    x, y = rng.uniform(24, 40, 2)
    length, width, heading = rng.uniform(30, 42), rng.uniform(10, 14), rng.uniform(0, math.tau)
    along = np.array([math.cos(heading), math.sin(heading)]) * length / 2
    across = np.array([-math.sin(heading), math.cos(heading)]) * width / 2
    corners = np.array([along - across, along + across, across - along, -along - across]) + np.array([x, y])
    bow = np.vstack((corners[:2], corners[[1, 0]] - 0.6 * along))
    image = rng.integers(40, 90, (SIDE, SIDE, 3), dtype=np.uint8)
    for outline, colour in ((corners, (230, 230, 230)), (bow, (40, 40, 230))):
        cv2.fillConvexPoly(image, np.rint((outline - 0.5) * 16).astype(np.int32), colour, cv2.LINE_AA, 4)
    return image, np.array([x, y, length, width, heading]), corners


def write_boats(upright):
    rng = np.random.default_rng(0)
    for split, count in (("train", 64), ("val", 4)):
        for index in range(count):
            image, _, corners = draw_boat(rng)
            low, high = corners.min(0), corners.max(0)
            numbers = np.concatenate(((low + high) / 2, high - low)) if upright else corners.ravel()
            write(f"boats/images/{split}/{index}.png", image)
            write(f"boats/labels/{split}/{index}.txt", "0 " + " ".join(map(str, numbers / SIDE)))
    return write("boats/data.yaml", "train: images/train\nval: images/val\nnames: [boat]\n")


def errors_on_new_boats(weights):
    """Return, for the strongest detection in each image, its IoU, axis error in degrees and heading cosine."""
    detector = Detector(weights, conf=0.05, device="cpu", backend="torch")
    rng = np.random.default_rng(1)
    ious, axis_errors, cosines = [], [], []
    for _ in range(40):
        image, box, _ = draw_boat(rng)
        found = detector(image)
        best = found.conf.argmax()
        ious.append(shapely_iou(found.xywhr[best], box))
        axis_errors.append(math.degrees(math.asin(abs(math.sin(found.xywhr[best, 4] - box[4])))))
        if found.heading is not None:
            cosines.append(math.cos(found.heading[best] - box[4]))
    return np.array(ious), np.array(axis_errors), np.array(cosines)


def test_it_learns_boxes_angles_and_headings():
    result = train(write_boats(upright=False), heading=True, epochs=30, **KEYS)
    ious, axis_errors, cosines = errors_on_new_boats(result.best)
    assert ious.mean() > 0.8 and axis_errors.mean() < 3 and (cosines > 0).mean() >= 0.95


def test_it_learns_angles_from_upright_labels():
    result = train(write_boats(upright=True), supervision="hbb", epochs=20, batch=4, **KEYS)
    ious, axis_errors, _ = errors_on_new_boats(result.best)
    assert ious.mean() > 0.75 and axis_errors.mean() < 4  # chance is 45°
