"""Listing files, and reading meaning from their names."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from rstyolo.imagery.headers import IMAGE_SUFFIXES
from rstyolo.utils.errors import UserError

SPLITS = ("train", "val", "test")
_SPLIT_WORD = re.compile(r"(?<![a-z])(?:(train)(?:ing)?|(val)(?:id(?:ation)?)?|(test)(?:ing)?)(?:set)?(?![a-z])")
_NOT_DATA = ("__MACOSX", "runs")


def split_word(parts: Iterable[str]) -> str | None:
    """Return the split that the parts of a path speak of, such as "val" for ``valid`` or ``instances_val2017``."""
    found = next(filter(None, (_SPLIT_WORD.search(part.lower()) for part in reversed(list(parts)))), None)
    return found[found.lastindex or 0] if found else None


def entries(folder: Path) -> tuple[list[str], list[str]]:
    """Return the sorted names of the files and of the folders in a folder, without hidden ones and run folders."""
    try:
        with os.scandir(folder) as scan:
            found = sorted((entry.name, entry.is_dir()) for entry in scan if not entry.name.startswith("."))
    except OSError as error:
        raise UserError(f"{folder} cannot be read: {error.strerror}") from None
    folders = [name for name, is_folder in found if is_folder and name not in _NOT_DATA]
    return [name for name, is_folder in found if not is_folder], folders


def stem_and_suffix(name: str) -> tuple[str, str]:
    """Split a file's name at its last dot; the suffix comes in lower case."""
    stem, dot, suffix = name.rpartition(".")
    return (stem, dot + suffix.lower()) if dot else (name, "")


def images_under(folder: Path, above: frozenset[Path] = frozenset()) -> list[Path]:
    """Return the images in a folder and below it, sorted. Links are followed, but not in circles."""
    if (real := folder.resolve()) in above:
        return []
    files, folders = entries(folder)
    found = [folder / name for name in files if stem_and_suffix(name)[1] in IMAGE_SUFFIXES]
    return found + [image for name in folders for image in images_under(folder / name, above | {real})]
