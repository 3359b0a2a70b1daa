import math

import numpy as np
import pytest
from shapely import affinity

from rstyolo.data.records import Labels
from rstyolo.geometry.boxes import to_corners
from rstyolo.inference.pyramid import Pyramid
from rstyolo.structures.metadata import ModelMetadata
from rstyolo.training.refiner.examples import ExampleImage, ExampleSampler, nearest_equivalents
from tests.helpers import blank, painted
from tests.oracles import box, polygon, shapely_iou


def sampler(image, boxes, ignored=False, mirrors=True, **meta):
    boxes = np.array(boxes)
    labels = Labels(to_corners(boxes, boxes[:, 4]), np.zeros(len(boxes), int), np.broadcast_to(ignored, len(boxes)))
    images = [ExampleImage(Pyramid(image), labels, np.zeros((0, 5)))]
    return ExampleSampler(images, ModelMetadata(("a",), 64, **meta), (), mirrors)


@pytest.mark.parametrize(("order", "farthest"), [(2, 45), (4, 45), (6, 15), (8, 22.5)])
def test_the_target_is_the_nearest_of_an_objects_equal_boxes(order, farthest):
    label = box(0, 0, 60, 52, 17)
    equal = [affinity.rotate(polygon(label), 360 * turn / order) for turn in range(order)]
    angles = np.linspace(-math.pi, math.pi, 73)
    targets = nearest_equivalents(np.tile(label, (73, 1)), np.full(73, math.tau / order), angles)
    assert np.degrees(abs(targets[:, 4] - angles)).max() <= farthest + 1e-6
    assert all(max(shapely_iou(polygon(target), shape) for shape in equal) > 0.999 for target in targets)


def test_in_a_crowd_the_target_is_the_label_that_the_box_overlaps_most():
    crowd = [box(100, y, 80, 10, 0) for y in range(60, 140, 11)]
    examples = sampler(blank(200, 200), crowd).draw(150, np.random.default_rng(0))
    positives = examples[examples.classes >= 0]
    assert 0 < len(positives) < 150
    for seen, target in zip(positives.boxes, positives.targets, strict=True):
        assert shapely_iou(seen, target) == pytest.approx(max(shapely_iou(seen, label) for label in crowd))


def test_ignored_labels_are_neither_objects_nor_background():
    ignored = box(100, 100, 90, 60, 0)
    examples = sampler(blank(200, 200), [box(30, 20, 50, 30, 0), ignored], [False, True]).draw(
        400, np.random.default_rng(0)
    )
    assert max(shapely_iou(seen, ignored) for seen in examples.boxes) <= 0.1


def test_the_front_is_the_side_of_the_crop_that_shows_it():
    bar = box(150, 150, 120, 30, 200)
    nose = box(150 + 45 * math.cos(bar[4]), 150 + 45 * math.sin(bar[4]), 30, 30, 200)
    source, rng = sampler(painted(300, 300, [nose]), [bar], mirrors=False, heading=True), np.random.default_rng(0)
    examples = source.draw(200, rng)
    examples = examples[examples.classes >= 0]
    white = source.crops(examples, rng)[..., 0] > 200
    on_the_right = white[:, :, 32:].sum((1, 2)) > white[:, :, :32].sum((1, 2))
    assert examples.fronts.tolist() == np.where(on_the_right, 0, 2).tolist()
    assert examples.genuine.tolist() == (examples.flips.prod(1) > 0).tolist()
