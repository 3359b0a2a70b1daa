"""Checks that take too long, or matter too little, to run at every load: ``inspect`` runs them."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rstyolo.data.problems import ProblemKind, Problems
from rstyolo.data.records import Dataset, Sample
from rstyolo.data.similarity import alike_groups
from rstyolo.geometry.boxes import envelopes, wrap
from rstyolo.geometry.iou import box_iou
from rstyolo.geometry.neighbours import measure_pairs, overlapping_pairs

THIN = 2.0
"""Pixels at the network's input; a thinner box is mostly lost."""

_NEAR_DUPLICATE = 0.85
_NEAR_IDENTICAL = 0.995  # correlation of two pictures
_LEVEL = 1e-3  # radians


def all_upright(samples: Sequence[Sample]) -> bool:
    """Tell whether there are labels, and all of them are level with the image's edges."""
    angles = (sample.labels.boxes[:, 4] for sample in samples)
    level = all((abs(wrap(own, np.pi / 2)) < _LEVEL).all() for own in angles)
    return level and any(len(sample.labels) for sample in samples)


def find_leaks(dataset: Dataset, problems: Problems) -> None:
    """Report near-identical images, and tiles or augmented copies of one scene, that lie in two splits."""
    split_of: dict[Path, str] = {}
    for split, samples in dataset.splits.items():
        for sample in samples:
            if sample.image.is_file():
                split_of.setdefault(sample.image, split)
    if len(set(split_of.values())) < 2:
        return
    images = list(split_of)
    first_in_split: dict[int, dict[str, Path]] = defaultdict(dict)
    for image, group in zip(images, alike_groups(images, _NEAR_IDENTICAL).tolist(), strict=True):
        first_in_split[group].setdefault(split_of[image], image)
    copies = set(problems.found.get(ProblemKind.SHARED, ()))
    for firsts in first_in_split.values():
        case = " and ".join(f"{image} ({split})" for split, image in firsts.items())
        if len(firsts) > 1 and case not in copies:
            problems.add(ProblemKind.ALIKE, case)


def find_near_duplicates(samples: Sequence[Sample], names: Sequence[str], problems: Problems) -> None:
    """Report pairs of boxes, of any classes, that all but coincide."""
    for sample in samples:
        if len(sample.labels) < 2:
            continue
        boxes, classes = sample.labels.boxes, sample.labels.classes
        bounds = envelopes(boxes)
        first, second = overlapping_pairs(bounds, bounds)
        once = first < second
        if not once.any():
            continue
        first, second = first[once], second[once]
        close = measure_pairs(box_iou, boxes, boxes, first, second) > _NEAR_DUPLICATE
        for one, other in zip(first[close], second[close], strict=True):
            x, y = boxes[one, :2]
            case = f"{sample.image}: {names[classes[one]]} and {names[classes[other]]} at {x:.0f}, {y:.0f}"
            problems.add(ProblemKind.OVERLAPPING, case)
