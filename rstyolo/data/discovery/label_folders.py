"""Where the labels of a folder of images may lie."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from rstyolo.data.discovery.listing import split_word

_LABEL_FOLDER = re.compile(
    r"label|annot|oriented|ground.?truth|(?<![a-z])(gts?|anns?|xmls?|(geo)?jsons?|txts?|shp|vectors?)(?![a-z])"
)
_IMAGE_FOLDER = re.compile(r"image|img|jpe?g|png|tif|photo|frame|raster|scene")

Lister = Callable[[Path], tuple[list[str], list[str]]]
"""``listing.entries``, or a cached version of it."""


def ultralytics_folder(folder: Path) -> Path | None:
    """Return where Ultralytics looks: the same path with ``labels`` for its last ``images``."""
    for ancestor in (folder, *folder.parents):
        if ancestor.name == "images":
            return ancestor.with_name("labels") / folder.relative_to(ancestor)
    return None


def _named_for_images(folder: Path) -> bool:
    return bool(_IMAGE_FOLDER.search(folder.name.lower()))


def _label_subfolders(folder: Path, entries: Lister) -> list[Path]:
    return [folder / name for name in entries(folder)[1] if _LABEL_FOLDER.search(name.lower())]


def _dataset_ancestors(folder: Path, root: Path) -> list[Path]:
    """Return a folder and those above it that are still the dataset's.

    They end at the root. Where the root holds only the images, or the folder lies outside it, they end one above the
    folder that is named for images.
    """
    ancestors = [folder, *folder.parents][:-1]
    root_depth = ancestors.index(root) if root in ancestors else 0
    for depth, ancestor in enumerate(ancestors):
        is_images = ancestor.name.lower() == "images"
        if is_images and depth < root_depth:
            break
        if is_images or (depth == root_depth and _named_for_images(ancestor)):
            return ancestors[: depth + 2]
    return ancestors[: root_depth + 1]


def _within(label_folder: Path, split: str | None, entries: Lister) -> list[Path]:
    """Return the subfolders of a label folder that are named for a split or, failing that, for no split."""
    if split:
        own = [label_folder / name for name in entries(label_folder)[1] if split_word([name]) == split]
        if own:
            return own
    return [path for path in _label_subfolders(label_folder, entries) if not split_word([path.name])]


def label_folders(folder: Path, root: Path, entries: Lister) -> Iterator[Path]:
    """Yield the folders whose files may be named after the images in ``folder``."""
    yield folder
    yield from _label_subfolders(folder, entries)
    ancestors = _dataset_ancestors(folder, root)[:-1]
    split = split_word(ancestor.name for ancestor in reversed(ancestors))
    for ancestor in ancestors:
        below = folder.relative_to(ancestor)
        for sibling in _label_subfolders(ancestor.parent, entries):
            is_for_another_split = split and split_word([sibling.name]) not in (None, split)
            if sibling == ancestor or is_for_another_split:
                continue
            if below.parts and (sibling / below).is_dir():
                yield sibling / below
            elif not below.parts or _named_for_images(ancestor):
                yield sibling
                yield from _within(sibling, split, entries)
    usual = ultralytics_folder(folder)
    if usual and usual.is_dir():
        yield usual


def shared_label_folders(folder: Path, root: Path, entries: Lister) -> Iterator[Path]:
    """Yield the further folders in which one file may describe many images."""
    for ancestor in _dataset_ancestors(folder, root):
        yield ancestor
        yield from _label_subfolders(ancestor, entries)
