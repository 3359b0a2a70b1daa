"""The zip that DOTA's evaluation server takes for Task 1."""

import zipfile
from collections.abc import Sequence
from pathlib import Path

from rstyolo.data.formats.dota import dota_name
from rstyolo.data.records import Sample
from rstyolo.data.splits import tile_origin
from rstyolo.structures.detections import Detections
from rstyolo.utils.files import atomic_write, safe_names


def write_task1(path: Path, names: Sequence[str], samples: Sequence[Sample], detections: Sequence[Detections]) -> None:
    """Write a file for every class. Images named as DOTA's tiles are put back into their scenes."""
    lines: list[list[str]] = [[] for _ in names]
    for sample, found in zip(samples, detections, strict=True):
        scene, x, y = tile_origin(sample.image.stem)
        for index, conf, corners in zip(found.cls, found.conf, (found.corners + (x, y)).round(2), strict=True):  # noqa: RUF005
            lines[index].append(f"{scene} {conf:.5g} {' '.join(f'{value:.9g}' for value in corners.flat)}\n")
    with atomic_write(path) as scratch, zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, own in zip(safe_names(list(map(dota_name, names))), lines, strict=True):
            archive.writestr(f"Task1_{name}.txt", "".join(own))
