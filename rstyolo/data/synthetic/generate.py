"""Writes a generated dataset to disk, once."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from rstyolo.data.formats.yolo import yolo_rows
from rstyolo.utils import console
from rstyolo.utils.files import CFG, atomic_folder, cache_folder
from rstyolo.utils.yaml_io import read_yaml, write_yaml

_ENCODER_SETTINGS = {
    ".jpg": (cv2.IMWRITE_JPEG_QUALITY, 95, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444),
    ".png": (),
}


@dataclass(frozen=True)
class Recipe:
    """How a dataset is drawn."""

    name: str  # of its YAML in cfg/datasets
    draw_sample: Callable[[np.random.Generator], tuple[np.ndarray, list[int], np.ndarray]]  # image, classes, corners
    counts: dict[str, int]  # images in each split
    suffix: str


def _write_dataset(recipe: Recipe, folder: Path) -> None:
    for number, (split, count) in enumerate(recipe.counts.items()):
        images, labels = folder / "images" / split, folder / "labels" / split
        images.mkdir(parents=True)
        labels.mkdir(parents=True)
        for index in range(count):
            image, classes, corners = recipe.draw_sample(np.random.default_rng((number, index)))
            height, width = image.shape[:2]
            stem = f"{split}{index:04}"
            _, encoded = cv2.imencode(recipe.suffix, image, _ENCODER_SETTINGS[recipe.suffix])
            encoded.tofile(images / f"{stem}{recipe.suffix}")
            (labels / f"{stem}.txt").write_text(yolo_rows(np.array(classes), corners, (width, height)))
    keys = read_yaml(CFG / "datasets" / f"{recipe.name}.yaml")
    del keys["generate"]
    write_yaml(folder / "data.yaml", keys)


def ensure_generated(recipe: Recipe, folder: Path | None) -> Path:
    """Return the dataset's folder, having drawn it there if that is missing or empty. The default is in the cache."""
    folder = (folder or cache_folder("datasets") / f"{recipe.name}-1").absolute()
    if folder.exists() and any(folder.iterdir()):
        return folder
    console.note(f"Drawing the {recipe.name} dataset in {folder}")
    try:
        with atomic_folder(folder) as scratch:
            _write_dataset(recipe, scratch)
    except OSError:
        if not (folder / "data.yaml").exists():  # else another run has just drawn the same dataset
            raise
    return folder
