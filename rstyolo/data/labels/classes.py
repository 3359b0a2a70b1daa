"""Class names: found in the labels where no YAML gives them, and turned into indices."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rstyolo.data.formats.base import Annotation
from rstyolo.data.formats.documents import read_lines
from rstyolo.data.formats.dota import dota_names
from rstyolo.utils.errors import UserError
from rstyolo.utils.files import normalize_name


def _read_names(path: Path) -> tuple[str, ...]:
    lines = [line.strip() for line in read_lines(path)]
    names = tuple(line for line in lines if line)
    for name, count in Counter(names).items():
        if count > 1:
            raise UserError(f"{path} names the class {name} {count} times: every class needs a name of its own")
    return names


def names_from_labels(annotations: Sequence[Annotation], name_file: Path | None) -> tuple[str, ...]:
    """Return the classes that the files declare, in their order, and then any others that they use, sorted."""
    indices = [annotation.classes for annotation in annotations if isinstance(annotation.classes, np.ndarray)]
    if indices and name_file:
        return _read_names(name_file)
    if indices:
        count = np.concatenate(indices).max(initial=-1) + 1
        return tuple(str(index) for index in range(count))
    names_by_file = {annotation.file: annotation.names for annotation in annotations}
    declared = [name.strip() for names in names_by_file.values() for name in names]
    used = sorted({name for annotation in annotations for name in annotation.classes})
    composed = (unicodedata.normalize("NFC", name) for name in declared + used)  # macOS may split accents off
    return tuple(dict.fromkeys(composed))


def _loose(name: str) -> str:
    return re.sub(r"[\s_-]+", "", normalize_name(name))


class ClassIndex:
    """Looks classes up by name: exactly or, where only one class fits, without regard to case, spaces and hyphens."""

    def __init__(self, names: Sequence[str], source: object) -> None:
        self._names = names
        self._source = source
        self._exact = {word: index for index, word in enumerate(dota_names(names))}
        self._exact |= {name: index for index, name in enumerate(names)}
        counts = Counter(map(_loose, names))
        self._loose = {_loose(name): index for index, name in enumerate(names) if counts[_loose(name)] == 1}

    def find(self, name: str) -> int:
        """Return the index of a class, or -1."""
        if name not in self._exact:
            self._exact[name] = self._loose.get(_loose(name), -1)
        return self._exact[name]

    def indices(self, annotation: Annotation) -> np.ndarray:
        """Return the (N,) class indices of an annotation's labels."""
        classes = annotation.classes
        if isinstance(classes, np.ndarray):
            indices = classes
            cause = f"is past the {len(self._names)} names of {self._source}, which count from 0"
        else:
            indices = np.array([self.find(name) for name in classes], np.int64)
            cause = f"is not among the names of {self._source}"
        wrong = (indices < 0) | (indices >= len(self._names))
        if wrong.any():
            row = int(wrong.argmax())
            raise UserError(f"{annotation.locate(row)}: class {classes[row]} {cause}")
        return indices
