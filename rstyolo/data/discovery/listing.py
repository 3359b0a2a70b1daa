"""Listing files, and reading meaning from their names."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from rstyolo.imagery.gdal import vrt_sources
from rstyolo.imagery.headers import IMAGE_SUFFIXES, UNREAD_SUFFIXES
from rstyolo.utils.errors import UserError

SPLITS = ("train", "val", "test")
_SPLIT_WORD = re.compile(r"(?<![a-z])(?:(train)(?:ing)?|(val)(?:id(?:ation)?)?|(test)(?:ing)?)(?:set)?(?![a-z])")
_NOT_DATA = ("__MACOSX", "runs")


def split_word(parts: Iterable[str]) -> str | None:
    """Return the split that the parts of a path speak of, such as "val" for ``valid`` or ``instances_val2017``."""
    for part in reversed(list(parts)):
        if found := _SPLIT_WORD.search(part.lower()):
            return found[found.lastindex or 0]
    return None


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


def images_among(files: Iterable[Path]) -> list[Path]:
    """Return the images among files, each picture once: not a VRT's pieces beside it, nor a HEIC beside its JPEG."""
    images = [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES]
    repeats = {image for image in images if image.suffix.lower() in UNREAD_SUFFIXES}
    if repeats:
        readable = {image.with_suffix("") for image in images if image not in repeats}
        repeats = {image for image in repeats if image.with_suffix("") in readable}
    pieces: set[Path] = set()
    for vrt in (image for image in images if image.suffix.lower() == ".vrt"):
        with suppress(UserError):  # it is named when it is read
            pieces.update(source.resolve() for source in vrt_sources(vrt) if not source.samefile(vrt))
    if pieces:
        repeats.update(image for image in images if image.resolve() in pieces)
    return [image for image in images if image not in repeats]


def _files_under(folder: Path, above: frozenset[Path]) -> list[Path]:
    real = folder.resolve()
    if real in above:
        return []
    names, folders = entries(folder)
    files = [folder / name for name in names if stem_and_suffix(name)[1] in IMAGE_SUFFIXES]
    for name in folders:
        files += _files_under(folder / name, above | {real})
    return files


def images_under(folder: Path) -> list[Path]:
    """Return the images in a folder and below it, sorted. Links are followed, but not in circles."""
    return images_among(_files_under(folder, frozenset()))
