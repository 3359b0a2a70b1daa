"""The tracker's settings, from our YAML or one of Ultralytics'."""

import math
from dataclasses import dataclass, fields
from pathlib import Path

from rstyolo.options.advice import nearest
from rstyolo.utils.errors import UserError
from rstyolo.utils.files import CFG
from rstyolo.utils.yaml_io import read_yaml

DEFAULTS = CFG / "trackers/bytetrack.yaml"
_TYPES = ("bytetrack", "botsort")  # one tracker serves both names
_GMC_METHODS = ("sparseoptflow", "orb", "sift", "ecc", "none")
_REID_KEYS = ("with_reid", "model", "proximity_thresh", "appearance_thresh")


@dataclass(frozen=True)
class TrackerSettings:
    """The keys of ``cfg/trackers/bytetrack.yaml``, which explains them."""

    track_high_thresh: float
    track_low_thresh: float
    new_track_thresh: float
    track_buffer: int
    match_thresh: float
    fuse_score: bool
    max_jump: float
    gmc_method: str

    @property
    def follows_camera(self) -> bool:
        """Whether the camera's motion is compensated for."""
        return self.gmc_method != "none"


def _check(path: Path, key: str, value: object) -> None:
    keys = [field.name for field in fields(TrackerSettings)]
    if key not in keys:
        raise UserError(f"{path}: `{key}` is not a tracker's key.{nearest(key, keys)} The keys are {', '.join(keys)}")
    if key == "gmc_method":
        is_valid, wanted = value in _GMC_METHODS, "sparseOptFlow or none"
    elif key == "fuse_score":
        is_valid, wanted = value in (True, False), "true or false"
    else:
        highest, wanted = (1, "a number from 0 to 1") if key.endswith("_thresh") else (math.inf, "a number from 0 up")
        is_valid = isinstance(value, int | float) and 0 <= value <= highest and math.isfinite(value)
    if not is_valid:
        raise UserError(f"{path}: {key} must be {wanted}, not {value}")


def read_settings(name: str) -> TrackerSettings:
    """Read a tracker YAML over the defaults. ``bytetrack.yaml`` and ``botsort.yaml`` name the defaults."""
    path = Path(name).expanduser()
    advice = f"give bytetrack.yaml, botsort.yaml, or a changed copy of {DEFAULTS}"
    if not path.is_file() and name.removesuffix(".yaml") not in _TYPES:
        raise UserError(f"tracker={name} is neither a file nor one of our trackers: {advice}")
    given = read_yaml(path) if path.is_file() else {}
    values = read_yaml(DEFAULTS) | given
    if (kind := values.pop("tracker_type")) not in _TYPES:
        raise UserError(f"{path}: rstyolo has no `tracker_type: {kind}`: {advice}")
    if values.get("with_reid"):
        raise UserError(f"{path}: rstyolo matches by motion and shape, and has no ReID: set `with_reid: False`")
    values = {key: value for key, value in values.items() if key not in _REID_KEYS}
    values["gmc_method"] = str(values["gmc_method"] or "none").lower()
    for key, value in values.items():
        _check(path, key, value)
    return TrackerSettings(**values)
