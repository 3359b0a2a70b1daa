"""The table that turns the angle code's strength into an expected angle error."""

import numpy as np

_MOST_KNOTS, _LEAST_MATCHES = 8, 20


def calibrate(strengths: np.ndarray, errors: np.ndarray) -> tuple[tuple[float, float], ...]:
    """Return (strength, mean error) knots of equal groups of matches, made to fall; none if there are too few."""
    count = min(_MOST_KNOTS, len(errors) // _LEAST_MATCHES)
    if not count:
        return ()
    groups = np.array_split(np.argsort(strengths), count)
    means = np.array([errors[group].mean() for group in groups])
    falling_below = np.minimum.accumulate(means)
    falling_above = np.maximum.accumulate(means[::-1])[::-1]
    falling = (falling_below + falling_above) / 2
    return tuple((float(strengths[group].mean()), float(error)) for group, error in zip(groups, falling, strict=True))
