"""Checks that take too long, or matter too little, to run at every load: ``inspect`` runs them."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rstyolo.data.problems import ProblemKind, Problems
from rstyolo.data.records import Dataset, Sample
from rstyolo.data.splits import scene_name
from rstyolo.geometry.boxes import envelopes, wrap
from rstyolo.geometry.iou import box_iou
from rstyolo.geometry.neighbours import measure_pairs, overlapping_pairs

THIN = 2.0
"""Pixels at the network's input; a thinner box is mostly lost."""

_NEAR_DUPLICATE = 0.85
_LEVEL = 1e-3  # radians


def all_upright(samples: Sequence[Sample]) -> bool:
    """Tell whether there are labels, and all of them are level with the image's edges."""
    angles = (sample.labels.boxes[:, 4] for sample in samples)
    level = all((abs(wrap(own, np.pi / 2)) < _LEVEL).all() for own in angles)
    return level and any(len(sample.labels) for sample in samples)


def _digest(image: Path) -> bytes:
    with image.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def find_leaks(dataset: Dataset, problems: Problems) -> None:
    """Report copies of one file, and tiles or augmented copies of one scene, that lie in two splits."""
    by_size: dict[int, dict[Path, str]] = defaultdict(dict)
    groups: dict[object, dict[Path, str]] = defaultdict(dict)
    for split, samples in dataset.splits.items():
        for image in (sample.image for sample in samples if sample.image.is_file()):
            by_size[image.stat().st_size].setdefault(image, split)
            if (scene := scene_name(image.stem)) != image.stem:
                groups[scene].setdefault(image, split)
    for members in by_size.values():
        for image, split in members.items() if len(set(members.values())) > 1 else ():
            groups[_digest(image)][image] = split
    for members in groups.values():
        if len(firsts := {split: image for image, split in reversed(members.items())}) > 1:
            problems.add(
                ProblemKind.SHARED, " and ".join(f"{image} ({split})" for split, image in reversed(firsts.items()))
            )


def find_near_duplicates(samples: Sequence[Sample], names: Sequence[str], problems: Problems) -> None:
    """Report pairs of boxes, of any classes, that all but coincide."""
    for sample in (sample for sample in samples if len(sample.labels) > 1):
        boxes, classes = sample.labels.boxes, sample.labels.classes
        i, j = overlapping_pairs(envelopes(boxes), envelopes(boxes))
        if (i < j).any():
            i, j = i[i < j], j[i < j]
            close = measure_pairs(box_iou, boxes, boxes, i, j) > _NEAR_DUPLICATE
            for a, b in zip(i[close], j[close], strict=True):
                where = f"at {boxes[a, 0]:.0f}, {boxes[a, 1]:.0f}"
                problems.add(
                    ProblemKind.OVERLAPPING, f"{sample.image}: {names[classes[a]]} and {names[classes[b]]} {where}"
                )
