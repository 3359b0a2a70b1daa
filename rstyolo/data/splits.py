"""Which images belong to which split."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

from rstyolo.data.discovery.listing import SPLITS, images_under, split_word
from rstyolo.data.discovery.spec import DatasetSpec, absolute
from rstyolo.data.formats.documents import read_lines
from rstyolo.data.problems import ProblemKind, Problems
from rstyolo.data.records import Sample
from rstyolo.imagery.headers import IMAGE_SUFFIXES
from rstyolo.utils.errors import UserError
from rstyolo.utils.files import normalize_name

VAL_SHARE = 0.2


def tile_origin(stem: str) -> tuple[str, int, int]:
    """Return the scene and the x and y in it of an image named as DOTA's tiles are, such as ``P1__1024__824___0``."""
    tile = re.fullmatch(r"(.+?)__\d+__(\d+)___(\d+)", stem)
    return (tile[1], int(tile[2]), int(tile[3])) if tile else (stem, 0, 0)


def scene_name(stem: str) -> str:
    """Return what a tile, or one of Roboflow's augmented copies, has in common with the others of its scene."""
    return tile_origin(re.sub(r"\.rf\.[0-9a-f]+$", "", stem))[0]


def _listed_images(spec: DatasetSpec, file: Path) -> list[Path]:
    by_stem = {
        normalize_name(image.stem): image for folder in spec.images if folder.is_dir() for image in images_under(folder)
    }
    found = []
    for line in filter(None, map(str.strip, read_lines(file))):
        if image := by_stem.get(normalize_name(line)):
            found.append(image)
        elif not line.startswith("#"):
            choices = [absolute(line, base) for base in (file.parent, spec.root, Path.cwd())]
            found.append(next((choice for choice in choices if choice.exists()), choices[0]))
    return found


def _images_at(spec: DatasetSpec, entry: Path) -> list[Path]:
    if entry.is_dir():
        return images_under(entry)
    return [entry] if entry.suffix.lower() in IMAGE_SUFFIXES else _listed_images(spec, entry)


def _by_folder_names(spec: DatasetSpec, problems: Problems) -> dict[str, list[Path]]:
    images = images_under(spec.root) if spec.root.is_dir() else []
    words = {folder: split_word(folder.relative_to(spec.root).parts) for folder in {image.parent for image in images}}
    if not any(words.values()) or (None in words.values() and len(set(words.values())) == 2):
        return {"train": images} if images else {}
    for folder in sorted(folder for folder, word in words.items() if word is None):
        problems.add(ProblemKind.NO_SPLIT, folder)
    found = {split: [image for image in images if words[image.parent] == split] for split in SPLITS}
    return {split: members for split, members in found.items() if members}


def split_images(spec: DatasetSpec, problems: Problems) -> dict[str, list[Path]]:
    """Return the images of each split that is on disk. A folder without splits comes whole, as "train"."""
    if not spec.splits:
        return _by_folder_names(spec, problems)
    present = {split: places for split, places in spec.splits.items() if all(place.exists() for place in places)}
    found = {
        split: [image for place in places for image in _images_at(spec, place)] for split, places in present.items()
    }
    return {split: list(dict.fromkeys(images)) for split, images in found.items() if images}


def seeded_split(samples: Sequence[Sample], seed: int, source: Path) -> tuple[list[Sample], list[Sample]]:
    """Set a fifth of the images aside for validation. Tiles and augmented copies of one scene stay together."""
    scenes = [normalize_name(scene_name(sample.image.stem)) for sample in samples]
    labelled = {scene for scene, sample in zip(scenes, samples, strict=True) if not sample.labels.ignored.all()}
    if len(labelled) < 2:
        raise UserError(
            f"{source} has no val split, and one cannot be made from fewer than two labelled scenes: "
            "add images, or write a YAML that names train and val"
        )
    chosen: set[str] = set()
    for group, least in ((labelled, 1), (set(scenes) - labelled, 0)):
        order = sorted(group, key=lambda scene: hashlib.sha256(f"{seed}/{scene}".encode(errors="replace")).digest())
        chosen.update(order[: max(round(len(order) * VAL_SHARE), least)])
    train = [sample for scene, sample in zip(scenes, samples, strict=True) if scene not in chosen]
    return train, [sample for scene, sample in zip(scenes, samples, strict=True) if scene in chosen]
