"""Bring the classes of detections and of labels into one list before they are scored."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rstyolo.data.labels.classes import ClassIndex
from rstyolo.data.records import Dataset, Sample
from rstyolo.structures.detections import Detections
from rstyolo.utils import console
from rstyolo.utils.errors import UserError


def class_map(model_names: Sequence[str], dataset: Dataset) -> np.ndarray:
    """Return the dataset's index for each of a model's classes, by name; −1 for those that it lacks.

    Where no name is shared, and one side has only numbers for names or both have one class, the indices are kept.
    """
    index = ClassIndex(dataset.names, "the data")
    mapping = np.array([index.find(name) for name in model_names])
    if (mapping < 0).all():
        unnamed = all(name.isdecimal() for name in dataset.names) or all(name.isdecimal() for name in model_names)
        if not unnamed and not len(model_names) == len(dataset.names) == 1:
            raise UserError(
                f"the model's classes ({', '.join(model_names)}) are none of the data's ({', '.join(dataset.names)})"
            )
        indices = np.arange(len(model_names))
        return np.where(indices < len(dataset.names), indices, -1)
    if lacking := [name for name, place in zip(model_names, mapping, strict=True) if place < 0]:
        console.note(f"The data has no class {', '.join(lacking)}, so those detections are not scored")
    return mapping


def renumber(detections: Sequence[Detections], mapping: np.ndarray) -> list[Detections]:
    """Give detections the classes that ``mapping`` has for theirs, and drop those for which it has −1."""
    renumbered = (replace(found, cls=mapping[found.cls]) for found in detections)
    return [found[found.cls >= 0] for found in renumbered]


def select_classes(mapping: np.ndarray, classes: Sequence[int], model_names: Sequence[str]) -> np.ndarray:
    """Return ``mapping`` with −1 for all but ``classes``, which index the model's names."""
    if wrong := [index for index in classes if not 0 <= index < len(model_names)]:
        raise UserError(f"classes={wrong} is not among the predictions' classes, 0 to {len(model_names) - 1}")
    selected = np.where(np.isin(np.arange(len(mapping)), classes), mapping, -1)
    if (selected < 0).all():
        names = ", ".join(model_names[index] for index in classes)
        raise UserError(f"classes={list(classes)} leaves nothing to score: the data has none of [{names}]")
    return selected


def ignore_other_classes(samples: Sequence[Sample], kept: np.ndarray) -> list[Sample]:
    """Mark as ignored the labels whose class is not in ``kept``."""
    result = []
    for sample in samples:
        ignored = sample.labels.ignored | ~np.isin(sample.labels.classes, kept)
        result.append(replace(sample, labels=replace(sample.labels, ignored=ignored)))
    return result


def as_one_class(dataset: Dataset, samples: Sequence[Sample]) -> tuple[Dataset, list[Sample]]:
    """Return a dataset and its samples with all classes joined into one."""
    name = "object"
    headings = (name,) if dataset.headings == dataset.names else ()
    joined = []
    for sample in samples:
        labels = replace(sample.labels, classes=np.zeros_like(sample.labels.classes))
        joined.append(replace(sample, labels=labels))
    return replace(dataset, names=(name,), headings=headings, round=(), symmetry={}), joined
