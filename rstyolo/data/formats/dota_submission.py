"""The zip that DOTA's evaluation server takes for Task 1."""

import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from rstyolo.data.formats.dota import dota_names
from rstyolo.structures.detections import Detections
from rstyolo.utils.files import atomic_write, safe_names


def write_task1(path: Path, names: Sequence[str], scenes: Mapping[str, Detections]) -> None:
    """Write a file for every class, from the detections of each scene by its name."""
    lines: list[list[str]] = [[] for _ in names]
    for scene, found in scenes.items():
        for index, conf, corners in zip(found.cls, found.conf, found.corners.round(2), strict=True):
            coordinates = " ".join(f"{value:.9g}" for value in corners.flat)
            lines[index].append(f"{scene} {conf:.5g} {coordinates}\n")
    with atomic_write(path) as scratch, zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, class_lines in zip(safe_names(dota_names(names)), lines, strict=True):
            archive.writestr(f"Task1_{name}.txt", "".join(class_lines))
