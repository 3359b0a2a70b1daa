import numpy as np

from rstyolo.training.calibration import calibrate


def test_the_table_predicts_the_mean_error_of_each_strength():
    rng = np.random.default_rng(0)
    strengths = rng.uniform(0, 1, 20_000)
    errors = rng.exponential(0.3 - 0.25 * strengths)
    knots, expected = np.transpose(calibrate(strengths, errors))
    assert len(knots) == 8
    np.testing.assert_allclose(expected, 0.3 - 0.25 * knots, rtol=0.06)


def test_a_stronger_code_never_promises_a_larger_error():
    rng = np.random.default_rng(1)
    knots, expected = np.transpose(calibrate(rng.uniform(0, 1, 200), rng.exponential(0.1, 200)))
    assert (np.diff(knots) > 0).all() and (np.diff(expected) <= 0).all()


def test_too_few_matches_give_no_table():
    assert calibrate(np.ones(19), np.ones(19)) == ()
