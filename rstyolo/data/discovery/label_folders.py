"""Where the labels of a folder of images may lie."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from rstyolo.data.discovery.listing import split_word

_LABEL_FOLDER = re.compile(
    r"label|annot|oriented|ground.?truth|(?<![a-z])(gts?|anns?|xmls?|(geo)?jsons?|txts?)(?![a-z])"
)
_IMAGE_FOLDER = re.compile(r"image|img|jpe?g|png|tif|photo|frame|raster|scene")

Lister = Callable[[Path], tuple[list[str], list[str]]]
"""``listing.entries``, or a version of it that remembers."""


def ultralytics_folder(folder: Path) -> Path | None:
    """Return where Ultralytics looks: the same path with ``labels`` for its last ``images``."""
    for level in (folder, *folder.parents):
        if level.name == "images":
            return level.with_name("labels") / folder.relative_to(level)
    return None


def _label_folders(folder: Path, entries: Lister) -> list[Path]:
    return [folder / name for name in entries(folder)[1] if _LABEL_FOLDER.search(name.lower())]


def levels(folder: Path, root: Path) -> list[Path]:
    """Return a folder and those above it that are still the data set's: up to its root, or up to ``images``."""
    chain = [folder, *folder.parents][:-1]
    top = chain.index(root) if root in chain else 0
    holders = [index for index, level in enumerate(chain) if level.name.lower() == "images" or index == top]
    if root in chain and holders[0] < top:
        return chain[: top + 1]
    last = next((index for index in holders if _IMAGE_FOLDER.search(chain[index].name.lower())), None)
    return chain[: (top if last is None else last + 1) + 1]


def label_folders(folder: Path, root: Path, entries: Lister) -> Iterator[Path]:
    """Yield the folders whose files may be named after the images in ``folder``."""
    yield folder
    yield from _label_folders(folder, entries)
    chain = levels(folder, root)
    split = split_word(level.name for level in reversed(chain[:-1]))
    for level in chain[:-1]:
        below = folder.relative_to(level)
        for beside in _label_folders(level.parent, entries):
            if beside == level or (split and split_word([beside.name]) not in (None, split)):
                continue
            if below.parts and (beside / below).is_dir():
                yield beside / below
            elif not below.parts or _IMAGE_FOLDER.search(level.name.lower()):
                yield beside
                inner = [beside / name for name in entries(beside)[1] if split and split_word([name]) == split]
                yield from inner or [path for path in _label_folders(beside, entries) if not split_word([path.name])]
    if (usual := ultralytics_folder(folder)) and usual.is_dir():
        yield usual


def set_folders(folder: Path, root: Path, entries: Lister) -> Iterator[Path]:
    """Yield the further folders in which one file may describe many images."""
    for level in levels(folder, root):
        yield level
        yield from _label_folders(level, entries)
