import numpy as np
import pytest

from rstyolo.data.records import Dataset
from rstyolo.evaluation.metrics import evaluate
from rstyolo.evaluation.table import print_table
from tests.evaluation.scenes import ONE, found, sample
from tests.oracles import box

ROW = np.array([box(100 * k, 50, 60, 20, 0) for k in range(1, 61)])
LABELS = [sample(ROW[:4])]
GUESSES = [found(ROW[[0, 4, 1, 2, 5, 6, 7, 3]], np.arange(8, 0, -1) / 10)]


def test_precision_and_recall_are_taken_at_the_best_f1():
    metrics = evaluate(ONE, LABELS, GUESSES)
    assert (metrics.best_conf, metrics.conf, metrics.precision, metrics.recall) == (0.5, 0.5, 0.75, 0.75)


def test_precision_and_recall_are_taken_at_a_given_threshold():
    metrics = evaluate(ONE, LABELS, GUESSES, conf=0.25)
    assert (metrics.best_conf, metrics.precision, metrics.recall, metrics.false_positives) == (0.5, 0.5, 0.75, 3)


@pytest.mark.parametrize(("wanted", "conf", "recall"), [(0.5, 0.1, 1), (0.7, 0.5, 0.75), (0.99, 0.8, 0.25)])
def test_the_threshold_for_a_precision_keeps_the_most_recall(wanted, conf, recall):
    metrics = evaluate(ONE, LABELS, GUESSES, wanted_precision=wanted)
    assert (metrics.conf_for_precision, metrics.recall_at_precision) == (conf, recall)


@pytest.mark.parametrize("seed", range(3))
def test_scoring_at_the_threshold_for_a_precision_reaches_it_and_no_lower_one_finds_more(seed):
    rng = np.random.default_rng(seed)
    dataset, classes = Dataset(("a", "b"), {}), rng.integers(2, size=60)
    conf = np.r_[rng.uniform(0.3, 1, 30), rng.uniform(0, 0.7, 30)]
    labels, guesses = [sample(ROW[:30], classes[:30])], [found(ROW, conf, classes)]

    metrics = evaluate(dataset, labels, guesses, wanted_precision=0.9)
    adopted = evaluate(dataset, labels, guesses, metrics.conf_for_precision)

    assert adopted.precision >= 0.9 and adopted.recall == metrics.recall_at_precision
    for lower in conf[:30][conf[:30] < metrics.conf_for_precision]:
        assert np.mean([(np.flatnonzero((conf >= lower) & (classes == k)) < 30).mean() for k in (0, 1)]) < 0.9


def test_a_precision_that_no_threshold_reaches_has_no_threshold():
    metrics = evaluate(ONE, LABELS, [found(ROW[[9, 0]])], wanted_precision=0.9)
    assert (metrics.conf_for_precision, metrics.recall_at_precision) == (None, None)


def test_false_boxes_are_counted_for_each_image_without_labels(capsys):
    dataset = Dataset(("ship", "never labelled"), {})
    labels = [sample(ROW[[0, 9]]), sample([]), sample([])]
    guesses = [found(ROW[:2]), found(ROW[:4], [0.9, 0.8, 0.7, 0.1], [0, 0, 1, 0]), found([])]

    metrics = evaluate(dataset, labels, guesses, conf=0.25)
    print_table(metrics)

    assert (metrics.to_json()["empty_images"], metrics.false_per_empty_image, metrics.false_positives) == (2, 1.5, 4)
    counts = metrics.by_image
    assert np.transpose([counts.true_positives, counts.false_positives, counts.misses]).tolist() == [
        [1, 1, 1],
        [0, 3, 0],
        [0, 0, 0],
    ]
    assert [each.false_per_empty_image for each in metrics.classes.values()] == [1, 0.5]
    assert "3 in 2 images, 1.5 for each. Most are in a.png (3)" in capsys.readouterr().out
