"""What a dataset's YAML should say about its classes' shapes, judged from the labels and the pixels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rstyolo.data.chips import cut_chips
from rstyolo.data.handedness import handed_among
from rstyolo.data.records import Dataset, Labels, Sample
from rstyolo.data.symmetry import is_round, symmetry_order
from rstyolo.structures.imagery import Imagery

CHANCE_RATIO = 1.1
"""Below this ratio of its sides, a label's long side can change with a pixel or two."""

_CHANCE_SHARE, _LEAST_CHANCE_LABELS = 0.1, 3


@dataclass(frozen=True)
class Suggestions:
    """By class name. ``round`` and ``symmetry`` hold only what the YAML does not say yet."""

    round: list[str]
    symmetry: dict[str, int]
    handed: list[str]
    chance_long_side: dict[str, float]  # the share of the class's labels that are all but square


def _chance_shares(samples: Sequence[Sample]) -> dict[int, float]:
    labels = Labels.concatenate(sample.labels for sample in samples)
    labels = labels[~labels.ignored]
    length, width = labels.boxes[:, 2:4].T
    totals = np.bincount(labels.classes)
    squares = np.bincount(labels.classes[length < CHANCE_RATIO * width], minlength=len(totals))
    common = np.flatnonzero(squares >= np.maximum(_CHANCE_SHARE * totals, _LEAST_CHANCE_LABELS))
    return {int(index): round(float(squares[index] / totals[index]), 3) for index in common}


def suggest(dataset: Dataset, samples: Sequence[Sample], imagery: Imagery) -> Suggestions:
    """Judge the classes of a dataset by these of its samples, whose images must exist."""
    names = dataset.names
    settled = {*dataset.round, *dataset.symmetry}
    lists_headings = len(dataset.headings) + len(dataset.symmetry) < len(names)
    with_front = set(dataset.headings) if lists_headings else set()
    chips = cut_chips(samples, imagery)
    open_chips = {names[index]: own for index, own in chips.items() if names[index] not in settled | with_front}
    round_classes = [name for name, own in open_chips.items() if is_round(own)]
    symmetry = {name: order for name, own in open_chips.items() if (order := symmetry_order(own))}
    explained = settled | {*round_classes, *symmetry}
    chance = {names[index]: share for index, share in _chance_shares(samples).items()}
    return Suggestions(
        round=round_classes,
        symmetry=symmetry,
        handed=[names[index] for index in handed_among(chips)],
        chance_long_side={name: share for name, share in chance.items() if name not in explained},
    )
