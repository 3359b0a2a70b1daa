import math
from dataclasses import replace

import numpy as np
import pytest

from rstyolo.evaluation.metrics import evaluate
from rstyolo.geometry.boxes import to_corners
from tests.evaluation.scenes import ONE, found, sample
from tests.oracles import box


def symmetric(order):
    return replace(ONE, symmetry={"ship": order})


def polygon_box(order, vertex_deg):
    """The tight box of a regular polygon, along the direction of one of its vertices."""
    vertices = 40 * np.exp(2j * math.pi * np.arange(order) / order)
    middle = (vertices.real.min() + vertices.real.max()) / 2 * np.exp(1j * math.radians(vertex_deg))
    return box(200 + middle.real, 100 + middle.imag, np.ptp(vertices.real), np.ptp(vertices.imag), vertex_deg)


@pytest.mark.parametrize("order", [3, 4, 5, 6, 8])
def test_every_equivalent_box_of_a_regular_polygon_is_a_perfect_answer(order):
    labels = [sample(polygon_box(order, 13))] * order
    answers = [found(polygon_box(order, 13 + 360 * turn / order)) for turn in range(order)]

    metrics = evaluate(symmetric(order), labels, answers)

    assert metrics.map == 1 and metrics.swapped_squares == 0
    assert (metrics.matches.iou.min(), metrics.mae_theta, metrics.centre_error) == pytest.approx((1, 0, 0), abs=1e-6)
    assert metrics.confusion.tolist() == [[order, 0], [0, 0]]


@pytest.mark.parametrize(
    ("order", "turn_deg", "error_deg"),
    [(1, 62, 62), (2, 62, 62), (2, 178, 2), (3, 122, 2), (3, 58, 2), (4, 62, 28), (4, 92, 2), (6, 62, 2), (6, 90, 30)],
)
def test_the_angle_error_is_the_turn_to_the_nearest_equivalent_box(order, turn_deg, error_deg):
    metrics = evaluate(symmetric(order), [sample(box(99, 99, 50, 40, 5))], [found(box(99, 99, 50, 40, 5 + turn_deg))])
    assert math.degrees(metrics.mae_theta) == pytest.approx(error_deg)


@pytest.mark.parametrize(
    ("order", "turn_deg", "error_deg", "right"),
    [(1, 180, 180, 0), (2, 181, 1, 1), (3, 121, 1, 1), (3, 180, 60, 0), (4, 271, 1, 1), (6, 239, 1, 1), (6, 90, 30, 0)],
)
def test_the_heading_error_is_taken_modulo_the_symmetry(order, turn_deg, error_deg, right):
    label = sample(None, corners=[to_corners(box(99, 99, 50, 40, 0), np.array(0.0))])
    guess = found(box(99, 99, 50, 40, turn_deg), heading=np.radians([turn_deg]))
    metrics = evaluate(replace(symmetric(order), headings=("ship",)), [label], [guess])
    assert (math.degrees(metrics.mae_heading), metrics.heading_accuracy) == pytest.approx((error_deg, right))


def test_two_equivalent_answers_for_one_object_are_one_match_and_one_false_positive():
    metrics = evaluate(symmetric(6), [sample(polygon_box(6, 0))], [found([polygon_box(6, 0), polygon_box(6, 60)])], 0)
    assert (metrics.matched, metrics.false_positives) == (1, 1)


def test_symmetry_applies_to_its_own_class_only():
    dataset = replace(ONE, names=("plate", "nut"), symmetry={"nut": 6})
    labels = [sample(polygon_box(6, 0), [index]) for index in range(2)]
    metrics = evaluate(dataset, labels, [found(polygon_box(6, 60), classes=[index]) for index in range(2)])
    assert np.degrees([each.mae_theta for each in metrics.classes.values()]) == pytest.approx([60, 0], abs=1e-6)
    assert metrics.classes["plate"].map < metrics.classes["nut"].map == 1
