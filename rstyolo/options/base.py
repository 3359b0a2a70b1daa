"""How keys are declared, and the keys that several commands share."""

from dataclasses import MISSING, dataclass, field
from typing import Any


def key(default: Any = MISSING, *, help: str, low: float | None = None, high: float | None = None) -> Any:
    """Declare a key with its line of help and, for numbers, its inclusive range. No default makes it required."""
    return field(default=default, metadata={"help": help, "low": low, "high": high})


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """Keys of commands that write a run folder."""

    project: str | None = key(None, help="folder that holds the runs; runs/obb if not given")
    name: str | None = key(None, help="the run's folder in it; the mode's name if not given")
    exist_ok: bool = key(False, help="reuse that folder rather than adding -2, -3 …")
    verbose: bool = key(True, help="print progress and results")


@dataclass(frozen=True, kw_only=True)
class DataOptions:
    """Keys of commands that read a dataset."""

    data: str | None = key(None, help="a data YAML, a folder, or the name of a bundled YAML such as dota.yaml")
    path: str | None = key(None, help="where the dataset lies, in place of the YAML's path")
    labels: str | None = key(None, help="the label format, where the files do not settle it")
    class_field: str | None = key(None, help="the attribute of a GIS label layer that holds the class")
    aoi: str | None = key(None, help="a polygon file round the labelled ground; the rest is neither learnt nor scored")
    crs: str | None = key(None, help="the CRS of rasters that have none, such as EPSG:32633")
    vid_stride: int = key(1, help="take every Nth frame of a labelled video", low=1)
