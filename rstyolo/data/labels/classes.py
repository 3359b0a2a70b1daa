"""Class names: found in the labels where no YAML gives them, and turned into indices."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rstyolo.data.formats.base import Annotation, locate
from rstyolo.data.formats.documents import read_lines
from rstyolo.utils.errors import UserError
from rstyolo.utils.files import normalize_name


def names_from_labels(records: Sequence[Annotation], name_file: Path | None) -> tuple[str, ...]:
    """Return the classes that the files declare, in their order, and then any others that they use, sorted."""
    indexed = [record.classes for record in records if isinstance(record.classes, np.ndarray)]
    if indexed and name_file:
        return tuple(filter(None, map(str.strip, read_lines(name_file))))
    if indexed:
        return tuple(map(str, range(np.concatenate(indexed).max(initial=-1) + 1)))
    declared = {record.file: record.names for record in records}.values()
    used = sorted({name for record in records for name in record.classes})
    return tuple(dict.fromkeys([name.strip() for names in declared for name in names] + used))


def _loose(name: str) -> str:
    return re.sub(r"[\s_-]+", "", normalize_name(name))


class ClassIndex:
    """Looks classes up by name: exactly, or else without regard to case, spaces and hyphens."""

    def __init__(self, names: Sequence[str], source: object) -> None:
        self._names, self._source = names, source
        self._exact = {name: index for index, name in enumerate(names)}
        self._loose = {_loose(name): index for index, name in enumerate(names)}

    def find(self, name: str) -> int:
        """Return the index of a class, or -1."""
        if name not in self._exact:
            self._exact[name] = self._loose.get(_loose(name), -1)
        return self._exact[name]

    def indices(self, record: Annotation) -> np.ndarray:
        """Return the class indices of a record's labels."""
        classes, count = record.classes, len(self._names)
        if isinstance(classes, np.ndarray):
            found, wrong = classes, classes >= count
            cause = f"is past the {count} names of {self._source}, which count from 0"
        else:
            found = np.array([self.find(name) for name in classes], np.int64)
            wrong, cause = found < 0, f"is not among the names of {self._source}"
        if wrong.any():
            row = int(wrong.argmax())
            raise UserError(f"{locate(record.file, record.places[row])}: class {classes[row]} {cause}")
        return found
