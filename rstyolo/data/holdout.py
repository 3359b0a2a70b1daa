"""Setting images aside for validation, so that none has a near twin in training."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from rstyolo.data.records import Sample, has_objects
from rstyolo.data.similarity import alike_groups
from rstyolo.data.tile_names import scene_name, tile_origin
from rstyolo.geometry.neighbours import overlapping_pairs
from rstyolo.utils import console
from rstyolo.utils.files import normalize_name

VAL_SHARE = 0.2
_ALIKE = 0.9  # correlation; joining two different pictures costs little, and parting two frames inflates the score


def _scene_of(sample: Sample) -> str:
    """Return what the tiles or copies of one scene share."""
    return normalize_name(scene_name(sample.image.stem))


def _groups(samples: Sequence[Sample], seed: int) -> list[list[Sample]]:
    """Return the groups of images that must stay together, in the seed's order."""
    numbers = alike_groups([sample.image for sample in samples], _ALIKE)
    groups = defaultdict(list)
    for sample, number in zip(samples, numbers.tolist(), strict=True):
        groups[number].append(sample)

    def rank(group: list[Sample]) -> bytes:
        return hashlib.sha256(f"{seed}/{min(map(_scene_of, group))}".encode(errors="replace")).digest()

    return sorted(groups.values(), key=rank)


def _take_share(groups: list[list[Sample]]) -> list[Sample]:
    """Take each group in turn that brings the count nearer to the share."""
    wanted = VAL_SHARE * sum(map(len, groups))
    taken: list[Sample] = []
    for group in groups:
        if len(taken) + len(group) / 2 < wanted:
            taken += group
    return taken


def _sequence_order(sample: Sample) -> list[int | str]:
    """Sort frames by the numbers in their names, and tiles by their place."""
    pieces = re.split(r"(\d+)", str(sample.image))
    return [int(piece) if piece.isdecimal() else piece for piece in pieces]


def _last_share(group: list[Sample]) -> list[Sample]:
    """Return the end of one recording: a share of its images with objects, and the empty ones among those."""
    ordered = sorted(group, key=_sequence_order)
    with_objects = [index for index, sample in enumerate(ordered) if has_objects(sample)]
    count = max(round(VAL_SHARE * len(with_objects)), 1)
    return ordered[with_objects[-count] :]


def _scene_window(sample: Sample) -> np.ndarray:
    """Return where a tile lies in its scene. Any other image lies nowhere."""
    origin = tile_origin(sample.image.stem)
    if origin.scene == sample.image.stem:
        return np.zeros(4)
    return np.array((origin.x, origin.y, origin.x + sample.width, origin.y + sample.height)) / origin.scale


def _apart_from(train: list[Sample], val: list[Sample]) -> list[Sample]:
    """Leave out the training tiles that share ground with validation tiles of their scene, if any others remain."""
    rows, columns = overlapping_pairs(np.array([*map(_scene_window, train)]), np.array([*map(_scene_window, val)]))
    train_scenes, val_scenes = np.array([*map(_scene_of, train)]), np.array([*map(_scene_of, val)])
    touching = set(rows[train_scenes[rows] == val_scenes[columns]].tolist())
    apart = [sample for row, sample in enumerate(train) if row not in touching]
    return apart if any(map(has_objects, apart)) else train


def hold_out(samples: Sequence[Sample], seed: int) -> tuple[list[Sample], list[Sample]]:
    """Return training and validation images, given two or more with objects. About a fifth are set aside.

    Tiles and copies of one scene stay together, and so do near-identical pictures such as the frames of a video.
    """
    groups = _groups(samples, seed)
    labelled = [group for group in groups if any(map(has_objects, group))]
    empty = [group for group in groups if not any(map(has_objects, group))]
    val = _take_share(labelled)
    if not val and len(labelled) > 1:
        smallest = min(labelled, key=len)
        val = smallest.copy()
    largest = max(labelled, key=len)
    is_one_recording = len(val) < VAL_SHARE / 4 * len(largest)
    if is_one_recording and sum(map(has_objects, largest)) > 1:
        val += _last_share(largest)
        console.warn(
            f"{len(largest)} of the images are alike, as if from one scene or recording, so the last fifth of those "
            "is validated on. For a score that holds on new images, add others"
        )
    chosen = {sample.image for sample in val + _take_share(empty)}
    train = [sample for sample in samples if sample.image not in chosen]
    val = [sample for sample in samples if sample.image in chosen]
    if is_one_recording:
        train = _apart_from(train, val)
    return train, val
