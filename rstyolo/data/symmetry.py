"""Tells from a class's pixels whether it is round, or looks the same several times in a turn."""

import numpy as np

from rstyolo.data.chips import ANGLES, LEAST_CHIPS, Chips

_REACH = 1.15  # half long sides; a little beyond the outline
_LEAST_PATTERN = 0.01  # share of the contrast in a symmetric pattern; a hex nut has 0.05
_CLEAR = 4  # times stronger than any pattern that would break the symmetry
_LEAST_RADIAL, _MOST_ANGULAR = 0.65, 0.03  # shares of a round object's contrast; the rest is light and shadow


def _centroids(chips: Chips) -> np.ndarray:
    """Return the (N, 2) middle of each object. That of a triangle or pentagon is not the middle of its box."""
    centres = []
    for chip in chips.pixels:
        ground = np.median(np.concatenate((chip[0], chip[-1], chip[:, 0], chip[:, -1])))
        contrast = abs(chip - ground)
        rows, columns = np.nonzero(contrast >= np.percentile(contrast, 90) / 2)
        centres.append((columns.mean(), rows.mean()))
    return np.array(centres)


def _harmonics(chips: Chips, centres: np.ndarray | None = None) -> np.ndarray:
    """Return the usual share of an object's contrast that repeats 0, 1, 2 … times round its centre."""
    power = (abs(np.fft.rfft(chips.unrolled(_REACH, centres))) ** 2).sum(1) / ANGLES
    power[:, 1:] *= 2  # the negative frequencies
    return np.median(power, 0)


def _order(harmonics: np.ndarray) -> int | None:
    repeats = np.arange(len(harmonics))
    order = 3 + int(harmonics[3:].argmax())
    # Uneven light, and a box that is a little off, show as patterns that repeat once or twice.
    breaking = harmonics[(repeats >= 3) & (repeats % order > 0)].max()
    is_clear = harmonics[order] > max(_LEAST_PATTERN, _CLEAR * breaking, harmonics[1], 2 * harmonics[2])
    return order if is_clear else None


def _can_judge(chips: Chips) -> bool:
    return chips.near_square and len(chips.pixels) >= LEAST_CHIPS


def symmetry_order(chips: Chips) -> int | None:
    """Return how many times in a turn the objects look the same, if that is three or more."""
    if not _can_judge(chips):
        return None
    return _order(_harmonics(chips)) or _order(_harmonics(chips, _centroids(chips)))


def is_round(chips: Chips) -> bool:
    """Tell whether the objects look the same at every angle."""
    if not _can_judge(chips) or symmetry_order(chips):
        return False
    harmonics = _harmonics(chips)
    return bool(harmonics[0] > _LEAST_RADIAL and harmonics[3:].sum() < _MOST_ANGULAR)
