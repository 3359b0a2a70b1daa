import json
import math
from dataclasses import replace

import numpy as np
import pytest
import shapely

from rstyolo.data.records import Dataset
from rstyolo.evaluation.metrics import evaluate
from rstyolo.evaluation.table import print_table
from rstyolo.geometry.boxes import to_corners
from tests.evaluation.scenes import ONE, found, sample
from tests.oracles import R_CORNERS, R, box, polygon, random_boxes, shapely_iou


def reference(samples, detections, index, threshold):
    """One class's (area AP, VOC07 AP, matched pairs), one detection at a time."""
    rows = [(image, row) for image, each in enumerate(detections) for row in np.flatnonzero(each.cls == index)]
    rows.sort(key=lambda place: -detections[place[0]].conf[place[1]])
    total = sum(int(((each.labels.classes == index) & ~each.labels.ignored).sum()) for each in samples)
    taken, points, counted = {}, [], 0
    for image, row in rows:
        labels, shape = samples[image].labels, polygon(detections[image].xywhr[row])
        own = np.flatnonzero(labels.classes == index)
        iou, label = max(((shapely_iou(shapely.Polygon(labels.corners[k]), shape), k) for k in own), default=(0, None))
        if iou > threshold and labels.ignored[label]:
            continue
        counted += 1
        if iou > threshold:
            taken.setdefault((image, label), row)
        points.append((len(taken), len(taken) / counted))
    area = sum(max(p for n, p in points if n >= step) for step in range(1, len(taken) + 1)) / total
    eleven = sum(max((p for n, p in points if 10 * n >= step * total), default=0) for step in range(11)) / 11
    return area, eleven, taken


def long_side_angle(shape):
    """Of the smallest rectangle round a shape; the thinner one, where two tie."""
    fits = []
    for dx, dy in np.diff(shape.convex_hull.exterior.coords, axis=0):
        x0, y0, x1, y1 = shapely.affinity.rotate(shape, -(angle := math.atan2(dy, dx)), use_radians=True).bounds
        w, h = x1 - x0, y1 - y0
        fits.append((round(w * h, 6), min(w, h), angle + (h > w) * math.pi / 2))
    return min(fits)[2]


@pytest.mark.parametrize("seed", range(3))
def test_crowded_noisy_images_score_as_a_shapely_scorer_scores_them(seed):
    rng = np.random.default_rng(seed)
    samples, detections = [], []
    for count in (14, 0, 9, 12):
        boxes, classes = random_boxes(rng, count, 70, (15, 60)), rng.integers(0, 2, count)
        corners = to_corners(boxes) + rng.normal(0, 0.8, (count, 4, 2))  # labels need not be rectangles
        samples.append(sample(None, classes, rng.random(count) < 0.2, corners))
        picks = rng.integers(0, max(count, 1), 2 * count)
        guesses = np.vstack(
            (boxes[picks] + rng.normal(0, 1, (len(picks), 5)) * (2, 2, 2, 2, 0.08), random_boxes(rng, 3))
        )
        detections.append(found(guesses, rng.random(len(guesses)), np.append(classes[picks], (0, 1, 0))))
    dataset = Dataset(("a", "b"), {})

    area, voc07 = evaluate(dataset, samples, detections), evaluate(replace(dataset, ap="voc07"), samples, detections)

    table = [[reference(samples, detections, index, 0.5 + step / 20) for step in range(10)] for index in range(2)]
    for method, metrics in enumerate((area, voc07)):
        aps = np.array([[cell[method] for cell in row] for row in table])
        assert [metrics.map50, metrics.map75, metrics.map] == pytest.approx([*aps.mean(0)[[0, 5]], aps.mean()])
        np.testing.assert_allclose(list(metrics.aps.values()), aps)
    pairs = {(*place, row) for cells in table for place, row in cells[0][2].items()}
    assert set(zip(area.matches.image, area.matches.label, area.matches.detection, strict=True)) == pairs
    turns = [
        long_side_angle(shapely.Polygon(samples[image].labels.corners[label]))
        - long_side_angle(polygon(detections[image].xywhr[row]))
        for image, label, row in pairs
    ]
    errors = np.arccos(np.abs(np.cos(turns)))
    expected = [errors.mean(), math.sqrt((errors**2).mean()), np.median(errors), np.percentile(errors, 95)]
    assert [area.mae_theta, area.rmse_theta, area.median_theta, area.p95_theta] == pytest.approx(expected)


@pytest.mark.parametrize("ap", ["area", "voc07"])
def test_a_perfect_detector_scores_one(ap):
    boxes = random_boxes(np.random.default_rng(0), 30, 2000)
    metrics = evaluate(replace(ONE, ap=ap), [sample(boxes)], [found(boxes)])
    assert (metrics.map50, metrics.map75, metrics.map, metrics.precision, metrics.recall) == (1, 1, 1, 1, 1)
    assert metrics.mae_theta < 1e-9 and metrics.centre_error < 1e-9


def test_the_angle_error_is_taken_across_the_wrap():
    metrics = evaluate(ONE, [sample(box(100, 100, 100, 50, 89))], [found(box(100, 100, 100, 50, -89))])
    assert math.degrees(metrics.mae_theta) == pytest.approx(2)
    assert metrics.map == 1 and metrics.mae_theta_square is None  # the IoU is 0.9584


def test_squares_are_also_compared_modulo_a_quarter_turn():
    metrics = evaluate(ONE, [sample(box(100, 100, 40, 40, 1))], [found(box(100, 100, 40, 40, 89))])
    assert math.degrees(metrics.mae_theta_square) == pytest.approx(2)


def test_swapped_sides_are_no_angle_error():
    assert evaluate(ONE, [sample(R)], [found(box(200, 100, 50, 100, 126.8699))]).mae_theta < 1e-6


@pytest.mark.parametrize(
    ("heading_deg", "error_deg", "right"), [(36.8699, 0, 1), (216.8699, 180, 0), (306.8699, 90, 0)]
)
def test_the_heading_error_is_taken_only_where_both_sides_have_a_front(heading_deg, error_deg, right):
    front_first = sample(None, corners=[np.roll(R_CORNERS, -1, 0)])  # its front is at (240, 130)
    detections = [found(R, heading=np.radians([heading_deg]))]

    metrics = evaluate(replace(ONE, headings=("ship",)), [front_first], detections)

    assert metrics.map == 1
    assert (math.degrees(metrics.mae_heading), metrics.heading_accuracy) == pytest.approx((error_deg, right), abs=1e-3)
    assert evaluate(replace(ONE, headings=()), [front_first], detections).mae_heading is None
    assert evaluate(replace(ONE, headings=("ship",)), [front_first], [found(R)]).mae_heading is None


def test_a_box_that_only_a_gaussian_overlap_would_accept_is_a_miss():
    metrics = evaluate(ONE, [sample(box(100, 100, 100, 20, 0))], [found(box(135, 100, 100, 20, 0))])
    assert (metrics.map50, metrics.matched, metrics.mae_theta) == (0, 0, None)


@pytest.mark.parametrize("angle_deg", [0, 17, 30, 45, 71])
def test_an_overlap_of_exactly_one_half_is_a_miss(angle_deg):
    assert evaluate(ONE, [sample(box(99, 99, 80, 20, angle_deg))], [found(box(99, 99, 40, 20, angle_deg))]).map50 == 0


@pytest.mark.parametrize("rows", [[0], [0, 1], [1, 1, 0]])
def test_a_difficult_label_is_neither_a_miss_nor_a_false_positive(rows):
    boxes = np.array([R, box(400, 400, 60, 20, 10)])
    metrics = evaluate(ONE, [sample(boxes, ignored=[False, True])], [found(boxes[rows])])
    assert (metrics.map50, metrics.precision, metrics.instances, metrics.matched) == (1, 1, 1, 1)


def test_half_the_objects_found_score_six_elevenths_by_voc07():
    samples, detections = [sample([R, box(400, 400, 60, 20, 10)])], [found(R)]
    assert evaluate(replace(ONE, ap="voc07"), samples, detections).map50 == pytest.approx(6 / 11)
    assert evaluate(ONE, samples, detections).map50 == 0.5


def test_round_classes_count_for_map_but_not_for_angles():
    dataset = Dataset(("ship", "tank", "absent"), {}, round=("tank",))
    labels = sample([R, box(400, 400, 42, 40, 0)], [0, 1])

    metrics = evaluate(dataset, [labels], [found([R, box(403, 404, 42, 40, 10), R], classes=[0, 1, 2])])

    assert (metrics.map50, metrics.matched, metrics.matched_angles) == (1, 2, 1)
    assert metrics.mae_theta < 1e-9 and metrics.classes["tank"].mae_theta is None
    assert metrics.classes["tank"].centre_error == pytest.approx(5)
    assert metrics.to_json()["classes"]["absent"]["mAP50"] is None


def test_a_wild_detection_does_not_reach_into_other_images():
    wild = [box(0, 0, 1e30, 1e30, 0), box(1e18, 100, 100, 50, 0)]
    metrics = evaluate(ONE, [sample(R), sample(R)], [found(wild, [0.1, 0.1]), found(R)])
    assert (metrics.map50, metrics.matches.image.tolist()) == (0.5, [1])


@pytest.mark.parametrize(("labels", "guesses", "map50"), [([], [], None), ([], [R], None), ([R], [], 0)])
def test_nothing_to_match_gives_nulls_and_a_table(labels, guesses, map50, capsys):
    metrics = evaluate(ONE, [sample(labels)], [found(guesses)])
    saved = json.loads(json.dumps(metrics.to_json(), allow_nan=False))
    print_table(metrics)
    assert (saved["mAP50"], saved["mae_theta"], saved["matched"]) == (map50, None, 0)
    assert "mAP50-95" in capsys.readouterr().out


def test_swapped_near_squares_are_counted_folded_and_explained(capsys):
    labels = [box(100, 100, 42, 40, 10), box(300, 100, 42, 40, 10), box(100, 300, 90, 20, 0), box(300, 300, 90, 20, 0)]
    guesses = [box(100, 100, 42, 40, -78), labels[1], box(100, 300, 90, 20, 2), labels[3]]

    metrics = evaluate(ONE, [sample(labels)], [found(guesses)])
    print_table(metrics)

    errors = np.degrees([metrics.mae_theta, metrics.mae_theta_folded, metrics.mae_theta_square])
    assert errors == pytest.approx([(88 + 2) / 4, (2 + 2) / 4, 2 / 2]) and metrics.swapped_squares == 1
    printed = capsys.readouterr().out
    assert "96% of MAE_θ comes from near-square labels" in printed and "MAE_θ is 1.00°" in printed


def test_matches_carry_what_the_model_expected_of_itself():
    boxes = np.array([box(100 * k, 50, 60, 20, 0) for k in range(1, 4)])
    shifted = boxes + np.outer([1, 2, 3], (1, 0, 0, 0, 0))
    columns = {"theta_error": np.array([0.1, 0.2, 0.3]), "heading_conf": np.array([0.4, 0.5, 0.6])}

    metrics = evaluate(ONE, [sample(boxes)], [found(shifted, [0.5, 0.9, 0.7], **columns)])

    assert metrics.matches.theta_error.tolist() == [0.2, 0.3, 0.1]
    assert metrics.matches.heading_conf.tolist() == [0.5, 0.6, 0.4]
    assert (metrics.centre_error, metrics.p95_centre_error) == pytest.approx((2, 2.9))


def test_the_confusion_matrix_counts_mistaken_missed_and_false_boxes():
    boxes = np.array([box(100 * k, 50, 60, 20, 0) for k in range(1, 5)])
    guesses = found(boxes[[0, 1, 3]], classes=[0, 0, 1])
    metrics = evaluate(Dataset(("a", "b"), {}), [sample(boxes[:3], [0, 1, 1])], [guesses], conf=0.1)
    assert metrics.confusion.tolist() == [[1, 1, 0], [0, 0, 1], [0, 1, 0]]


@pytest.mark.parametrize("seed", range(2))
def test_icdar_ignores_detections_more_than_half_inside_an_ignored_region(seed):
    rng = np.random.default_rng(seed)
    region = to_corners(box(300, 300, 200, 120, 25)) + rng.normal(0, 8, (4, 2))
    scraps = random_boxes(rng, 60, 250, (20, 70)) + np.array([175, 175, 0, 0, 0])
    labels = [sample(None, ignored=[False, True], corners=[R_CORNERS, region])]
    outside = sum(polygon(row).intersection(shapely.Polygon(region)).area <= polygon(row).area / 2 for row in scraps)

    counts = [
        evaluate(replace(ONE, protocol=protocol), labels, [found([R, *scraps])], conf=0).false_positives
        for protocol in ("icdar", "voc")
    ]

    assert counts == [outside, 60] and 0 < outside < 60
