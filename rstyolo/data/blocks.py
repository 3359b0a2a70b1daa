"""One large scene as a dataset: blocks of it that do not touch, some to train on and some to validate."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rstyolo.data.areas import cut_sample
from rstyolo.data.holdout import VAL_SHARE
from rstyolo.data.records import Sample
from rstyolo.geometry.boxes import envelopes
from rstyolo.geometry.tiles import Window
from rstyolo.imagery.cutouts import save_cutout
from rstyolo.imagery.integrity import cache_key
from rstyolo.utils.errors import UserError
from rstyolo.utils.files import cache_folder

_GAP = 32  # pixels between blocks
_LEAST_SIDE = 128
_MARGIN = 96  # pixels, at least, of ground that is taken as labelled round the labels, where no area is given
_CANDIDATE_CUTS = 41


def _best_cut(window: np.ndarray, bounds: np.ndarray, share: float) -> tuple[int, int] | None:
    """Return the axis and place of a cut that leaves about ``share`` of the labels before it, and crosses few."""
    centres = (bounds[:, :2] + bounds[:, 2:]) / 2
    best, least_cost = None, np.inf
    for axis in (0, 1):
        ordered = np.sort(centres[:, axis])
        between = (ordered[:-1] + ordered[1:]) / 2
        length = window[axis + 2] - window[axis]
        for rank in np.unique(np.linspace(0, len(between) - 1, _CANDIDATE_CUTS).round().astype(int)):
            place = round(between[rank])
            if min(place - window[axis], window[axis + 2] - place) < _LEAST_SIDE + _GAP / 2:
                continue
            before = bounds[:, axis + 2] <= place - _GAP / 2
            after = bounds[:, axis] >= place + _GAP / 2
            if not (before.any() and after.any()):
                continue
            crossed = 1 - np.mean(before | after)
            imbalance = abs((rank + 1) / len(bounds) - share)
            empty_stretch = (ordered[rank + 1] - ordered[rank]) / length
            shortness = 1 - length / (window[2:] - window[:2]).max()  # cuts across the long side keep blocks compact
            cost = 3 * crossed + imbalance - empty_stretch + 0.3 * shortness
            if cost < least_cost:
                best, least_cost = (axis, place), cost
    return best


def _divide(window: np.ndarray, bounds: np.ndarray, count: int, margin: float) -> list[np.ndarray]:
    """Divide a window into up to ``count`` blocks with whole labels, each at most ``margin`` wider than its labels."""
    inside = np.clip(bounds, np.tile(window[:2], 2), np.tile(window[2:], 2))
    starts = np.maximum(window[:2], inside[:, :2].min(0) - margin)
    ends = np.minimum(window[2:], inside[:, 2:].max(0) + margin)
    window = np.concatenate((starts, ends)).round().astype(int)
    cut = _best_cut(window, inside, count // 2 / count) if count > 1 and len(inside) > 1 else None
    if cut is None:
        return [window]
    axis, place = cut
    first, second = window.copy(), window.copy()
    first[axis + 2] = place - _GAP // 2
    second[axis] = place + _GAP // 2
    before, after = inside[inside[:, axis + 2] <= first[axis + 2]], inside[inside[:, axis] >= second[axis]]
    first_count = int(np.clip(round(count * len(before) / (len(before) + len(after))), 1, count - 1))
    return _divide(first, before, first_count, margin) + _divide(second, after, count - first_count, margin)


def _bounds_of_area(area: Any, block: np.ndarray) -> np.ndarray:
    """Shrink a block to the part of the area in it, with room for objects that reach out of the area."""
    import shapely

    x0, y0, x1, y1 = shapely.intersection(area, shapely.box(*block)).bounds
    starts = np.fmax(block[:2], (x0 - _MARGIN, y0 - _MARGIN))
    ends = np.fmin(block[2:], (x1 + _MARGIN, y1 + _MARGIN))
    return np.concatenate((starts, ends)).round().astype(int)


def plan_blocks(scene: Sample, seed: int) -> dict[str, list[Window]] | None:
    """Choose the blocks of train and val, with about a fifth of the labels in val. None if the scene cannot be cut.

    The blocks cover the scene's area. Without one they keep near the labels, since the rest may not be labelled.
    """
    boxes = scene.labels.boxes[~scene.labels.ignored]
    window = np.array([0, 0, scene.width, scene.height])
    margin = max(_MARGIN, float(np.median(boxes[:, 2])))
    if scene.area is not None:
        window, margin = np.clip(scene.area.bounds, 0, np.tile(window[2:], 2)), np.inf
    blocks = np.array(_divide(window, envelopes(boxes), 10 if len(boxes) >= 200 else 5, margin))
    if len(blocks) < 2:
        return None
    if scene.area is not None:
        blocks = np.array([_bounds_of_area(scene.area, block) for block in blocks])
    centres = boxes[:, None, :2]
    counts = ((centres >= blocks[:, :2]) & (centres < blocks[:, 2:])).all(2).sum(0)
    in_val = np.zeros(len(blocks), bool)
    for index in np.random.default_rng(abs(seed)).permutation(len(blocks)):
        in_val[index] = counts[in_val].sum() + counts[index] / 2 < VAL_SHARE * counts.sum()
    if not in_val.any():
        in_val[counts.argmin()] = True
    return {"train": list(map(tuple, blocks[~in_val].tolist())), "val": list(map(tuple, blocks[in_val].tolist()))}


def cut_blocks(scene: Sample, windows: Sequence[Window]) -> list[Sample]:
    """Return blocks of a scene as images of their own, in the cache. A label that a block's edge cuts is ignored."""
    folder = cache_folder("blocks") / cache_key(scene.image)
    bounds = envelopes(scene.labels.boxes).clip(0, (scene.width, scene.height) * 2)
    blocks = []
    for window in map(np.array, windows):
        x0, y0, x1, y1 = window
        if x1 > scene.width or y1 > scene.height:
            raise UserError(f"the block {window.tolist()} reaches beyond {scene.image}: the image has changed")
        is_whole = ((bounds[:, :2] >= window[:2]) & (bounds[:, 2:] <= window[2:])).all(1)
        labels = replace(scene.labels, ignored=scene.labels.ignored | ~is_whole)
        if block := cut_sample(replace(scene, labels=labels), window):
            stem = f"{scene.image.stem[:48]}_{x0}-{x1}_{y0}-{y1}"
            blocks.append(replace(block, image=save_cutout(scene.image, window, folder / stem)))
    return blocks
