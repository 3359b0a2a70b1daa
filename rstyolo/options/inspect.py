"""The keys of ``rstyolo inspect``."""

from dataclasses import dataclass

from rstyolo.options.base import DataOptions, RunOptions, key


@dataclass(frozen=True, kw_only=True)
class InspectOptions(RunOptions, DataOptions):
    """Report on a dataset: counts, sizes, angles and problems."""

    imgsz: int | None = key(None, help="the size that you mean to train at; as train chooses it if not given", low=32)
    tile: int | None = key(None, help="the tile that you mean to train on; as train chooses it if not given", low=32)
    bands: tuple[int, ...] | None = key(None, help="the files' red, green and blue bands, or one band, from 1")
    samples: int = key(16, help="images to draw the labels on", low=0, high=1000)
