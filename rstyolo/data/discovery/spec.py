"""From ``data=`` and ``path=`` to a description of the data set. A YAML is only read: its ``download`` never runs."""

import difflib
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import yaml

from rstyolo.data.discovery.listing import SPLITS, entries, stem_and_suffix
from rstyolo.data.formats.documents import read_text
from rstyolo.data.synthetic.parts import ensure_parts
from rstyolo.data.synthetic.shapes import ensure_shapes
from rstyolo.geometry.tiles import default_overlap
from rstyolo.options.base import DataOptions
from rstyolo.utils import console
from rstyolo.utils.errors import UserError
from rstyolo.utils.files import CFG
from rstyolo.utils.limits import MAX_YAML_BYTES

_YAML = (".yaml", ".yml")
SETTINGS = ("round", "headings", "symmetry", "ap", "tile", "overlap", "train_defaults")
_GENERATORS = {"shapes": ensure_shapes, "parts": ensure_parts}
_KEYS = (*SPLITS, *SETTINGS, "path", "names", "nc", "images", "annotations", "labels", "about", "generate")


@dataclass(frozen=True)
class DatasetSpec:
    """Where a data set lies, and what is known of it before its labels are read."""

    source: Path  # the YAML, folder or label file that the user named
    root: Path
    splits: dict[str, list[Path]] = field(default_factory=dict)  # folders, list files and images; empty if not given
    images: tuple[Path, ...] = ()  # folders in which the bare names of list files are looked up
    annotations: dict[str, list[Path]] = field(default_factory=dict)  # label folders and files, by split
    labels: str | None = None
    names: tuple[str, ...] | None = None
    about: str = ""  # where to get the data and how to lay it out
    settings: dict[str, Any] = field(default_factory=dict)  # keys that pass through to the Dataset

    @property
    def from_yaml(self) -> bool:
        """Whether a YAML describes it."""
        return self.source.suffix.lower() in _YAML


def absolute(path: str | Path, base: Path | None = None) -> Path:
    """Return a path as users write it, also on Windows, as an absolute one. Links stay: labels lie beside them."""
    written = Path(os.path.expanduser(str(path).strip().replace("\\", "/")))  # noqa: PTH111  # never raises
    return Path(os.path.normpath((base or Path.cwd()) / written))


def _read_yaml(path: Path) -> dict[str, Any]:
    text = read_text(path, MAX_YAML_BYTES)
    try:
        typed, literal = yaml.safe_load(text), yaml.load(text, yaml.BaseLoader)
    except RecursionError:
        raise UserError(f"{path} is nested too deeply to be a data YAML") from None
    except (yaml.YAMLError, ValueError) as error:
        raise UserError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(typed, dict):
        raise UserError(f"{path} is not a data YAML: it needs keys such as train, val and names")
    # Classes and folders may be called "no", "on" or "007", which YAML would turn into other things.
    keep_typed = ("tile", "overlap", "train_defaults", "nc")
    given = {str(key): value for key, value in typed.items() if value is not None}
    return {key: value if key in keep_typed else literal.get(key, value) for key, value in given.items()}


def _texts(path: Path, key: str, value: Any) -> list[str]:
    values = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) and "\0" not in item for item in values):
        raise UserError(f"{path}: {key} must be text, or a list of texts")
    return values


def _names(path: Path, keys: dict[str, Any]) -> tuple[str, ...] | None:
    if (names := keys.get("names")) is None:
        return None
    if isinstance(names, dict):
        if names.keys() != set(map(str, range(len(names)))):
            raise UserError(f"{path}: names must be numbered 0 to {len(names) - 1}, each number once")
        names = [names[str(index)] for index in range(len(names))]
    names = tuple(name.strip() for name in _texts(path, "names", names))
    if len(set(names)) < len(names) or not all(names):
        raise UserError(f"{path}: every class needs a name of its own under names")
    if keys.get("nc", len(names)) not in (len(names), str(len(names))):
        raise UserError(f"{path}: nc does not agree with the {len(names)} names")
    return names or None


def _symmetry(path: Path, value: Any) -> dict[str, int]:
    orders = {str(order) for order in range(2, 361)}
    if not isinstance(value, dict) or not all(str(order) in orders for order in value.values()):
        raise UserError(
            f"{path}: symmetry must say how many times in a full turn a class looks the same, from 2 to 360, "
            "as in symmetry: {nut: 6}"
        )
    return {name: int(order) for name, order in value.items()}


def _settings(path: Path, keys: dict[str, Any]) -> dict[str, Any]:
    settings = {key: keys[key] for key in SETTINGS if key in keys}
    for key in {"round", "headings"} & settings.keys():
        settings[key] = tuple(_texts(path, key, settings[key]))
    if "symmetry" in settings:
        settings["symmetry"] = _symmetry(path, settings["symmetry"])
    if settings.get("ap", "area") not in ("area", "voc07"):
        raise UserError(f"{path}: ap must be area or voc07")
    if not isinstance(settings.get("train_defaults", {}), dict):
        raise UserError(f"{path}: train_defaults must hold keys of train, such as imgsz: 1024")
    if "tile" in settings or "overlap" in settings:
        tile = settings.get("tile")
        if type(tile) is not int or tile < 32:
            raise UserError(f"{path}: tile must be a whole number of pixels, at least 32")
        if type(overlap := settings.setdefault("overlap", default_overlap(tile))) is not int or not 0 <= overlap < tile:
            raise UserError(f"{path}: overlap must be a whole number of pixels, less than tile")
    return settings


def _entry(root: Path, written: str) -> Path:
    """Find a split's folder. Roboflow writes ``../train/images`` for one that lies beside the YAML."""
    path = absolute(written, root)
    beside = absolute(written.replace("\\", "/").removeprefix("../"), root)
    return beside if not os.path.exists(path) and os.path.exists(beside) else path  # noqa: PTH110  # never raises


def _root(path: Path, keys: dict[str, Any], written: list[str], bundled: bool) -> Path:
    """Choose the folder that the splits are relative to: ``path`` if the data is there, else the YAML's own."""
    stated = _texts(path, "path", keys.get("path") or ".")[0]
    if bundled:
        return absolute(stated)
    choices = [absolute(stated, path.parent), path.parent, absolute(stated)]
    holding = (root for root in choices if any(os.path.exists(_entry(root, text)) for text in written))  # noqa: PTH110
    if (root := next(holding, choices[0])) != choices[0]:
        console.note(f"{path}: the data is not at its path, {stated}, so it is read from {root}")
    return root


def _from_yaml(path: Path, place: Path | None, bundled: bool = False) -> DatasetSpec:
    keys = _read_yaml(path)
    if "valid" in keys:
        keys.setdefault("val", keys.pop("valid"))
    for key in keys.keys() - _KEYS:
        if near := difflib.get_close_matches(key.lower(), _KEYS, 1, 0.8):
            raise UserError(f"{path} has the unknown key {key}: did you mean {near[0]}?")
    written = {split: _texts(path, split, keys[split]) for split in SPLITS if keys.get(split)}
    if bundled and "generate" in keys:
        place = _GENERATORS[keys["generate"]](place)
    root = place or _root(path, keys, [text for texts in written.values() for text in texts], bundled)

    def paths(key: str, value: Any) -> list[Path]:
        return [_entry(root, text) for text in _texts(path, key, value)]

    annotations = keys.get("annotations", {})
    if not isinstance(annotations, dict):
        annotations = dict.fromkeys(SPLITS, annotations)
    about = " ".join(_texts(path, "about", keys.get("about", ""))).strip()
    if "download" in keys and not about:
        about = "Its download: key is never run or fetched; get the data yourself."
    return DatasetSpec(
        source=path,
        root=root,
        splits={split: paths(split, texts) for split, texts in written.items()},
        images=tuple(paths("images", keys.get("images", []))),
        annotations={split: paths("annotations", value) for split, value in annotations.items()},
        labels=_texts(path, "labels", keys["labels"])[0] if keys.get("labels") else None,
        names=_names(path, keys),
        about=about,
        settings=_settings(path, keys),
    )


def _yaml_in(folder: Path) -> Path | None:
    files = [folder / name for name in entries(folder)[0] if stem_and_suffix(name)[1] in _YAML]
    found = [path for path in files if path.stem.lower() in ("data", "dataset")]
    found = found or [path for path in files if "names:" in read_text(path, MAX_YAML_BYTES)]
    if len(found) > 1:
        raise UserError(f"{folder} holds several data YAMLs: give one, as in data={found[0]}")
    return found[0] if found else None


def find_spec(keys: DataOptions) -> DatasetSpec:
    """Describe the data set that the keys name."""
    bundled = {path.name: path for path in sorted((CFG / "datasets").glob("*.yaml"))}
    choices = f"a data YAML, a folder, or one of {', '.join(bundled)}"
    if not keys.data:
        raise UserError(f"data= is needed: {choices}")
    data, place = absolute(keys.data), absolute(keys.path) if keys.path else None
    if not data.exists():
        name = str(keys.data).lower().removesuffix(".yaml") + ".yaml"
        if name not in bundled:
            raise UserError(f"data={keys.data} does not exist: give {choices}")
        spec = _from_yaml(bundled[name], place, bundled=True)
    elif described := _yaml_in(data) if data.is_dir() else data.suffix.lower() in _YAML and data:
        spec = _from_yaml(described, place, bundled=described in bundled.values())
    elif data.is_dir():
        if place:
            raise UserError(f"data={keys.data} is a folder already: path= goes with a YAML or a label file")
        spec = DatasetSpec(data, data)
    elif data.suffix.lower() in (".json", ".geojson", ".xml"):
        spec = DatasetSpec(data, place or data.parent, annotations={split: [data] for split in SPLITS})
    else:
        raise UserError(f"data={keys.data} cannot be used: unpack it if it is an archive, and give {choices}")
    return replace(spec, labels=keys.labels or spec.labels)
