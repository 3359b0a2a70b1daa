"""From ``data=`` and ``path=`` to a description of the dataset."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from rstyolo.data.discovery.data_yaml import DataYaml
from rstyolo.data.discovery.listing import SPLITS, entries, stem_and_suffix
from rstyolo.data.formats.documents import read_text
from rstyolo.data.synthetic.parts import ensure_parts
from rstyolo.data.synthetic.shapes import ensure_shapes
from rstyolo.geometry.tiles import Window
from rstyolo.imagery.georeference import parse_crs
from rstyolo.imagery.headers import IMAGE_SUFFIXES
from rstyolo.imagery.video.base import VIDEO_SUFFIXES
from rstyolo.options.base import DataOptions
from rstyolo.utils import console
from rstyolo.utils.errors import UserError
from rstyolo.utils.files import CFG
from rstyolo.utils.limits import MAX_YAML_BYTES

_YAML = (".yaml", ".yml")
_LABEL_FILES = (".json", ".geojson", ".xml", ".gpkg", ".shp")
_GENERATORS = {"shapes": ensure_shapes, "parts": ensure_parts}


@dataclass(frozen=True)
class DatasetSpec:
    """Where a dataset lies, and what is known of it before its labels are read."""

    source: Path  # the YAML, folder or file that the user named
    root: Path
    splits: dict[str, list[Path]] = field(default_factory=dict)  # folders, list files and images; empty if not given
    images: tuple[Path, ...] = ()  # folders in which the bare names of list files are looked up
    annotations: dict[str, list[Path]] = field(default_factory=dict)  # label folders and files, by split
    labels: str | None = None
    names: tuple[str, ...] | None = None
    about: str = ""  # where to get the data and how to lay it out
    settings: dict[str, Any] = field(default_factory=dict)  # keys that pass through to the Dataset
    bundled: bool = False  # its YAML is ours, so it names splits and folders that a user need not have
    class_field: str | None = None
    crs: str | None = None
    aoi: Path | None = None
    vid_stride: int = 1
    blocks: dict[str, list[Window]] = field(default_factory=dict)  # the parts of its one scene that each split takes

    @property
    def from_yaml(self) -> bool:
        """Whether a YAML describes it."""
        return self.source.suffix.lower() in _YAML


def exists(path: Path) -> bool:
    """Tell whether a path exists. Unlike ``Path.exists``, this never raises, whatever a user wrote."""
    return os.path.exists(path)  # noqa: PTH110


def absolute(path: str | Path, base: Path | None = None) -> Path:
    """Return a path as users write it, also on Windows, as an absolute one. Links stay: labels lie beside them."""
    written = Path(os.path.expanduser(str(path).strip().replace("\\", "/")))  # noqa: PTH111  # never raises
    return Path(os.path.normpath((base or Path.cwd()) / written))


def _entry(root: Path, written: str) -> Path:
    """Find a split's folder. Roboflow writes ``../train/images`` for one that lies beside the YAML."""
    path = absolute(written, root)
    beside = absolute(written.replace("\\", "/").removeprefix("../"), root)
    return beside if not exists(path) and exists(beside) else path


def _root(described: DataYaml, bundled: bool) -> Path:
    """Choose the folder that the splits are relative to: ``path`` if the data is there, else where else it is."""
    stated = described.text("path") or "."
    beside_yaml = [] if bundled else [absolute(stated, described.path.parent), described.path.parent]
    as_ultralytics = [absolute(stated, absolute(folder)) for folder in ("datasets", "../datasets") if stated != "."]
    choices = [*beside_yaml, absolute(stated), *as_ultralytics]
    places = [text for split in SPLITS for text in described.texts(split)]
    for root in choices:
        if any(exists(_entry(root, text)) for text in places):
            if root != choices[0]:
                console.note(f"{described.path.name}: the data is not at {choices[0]}, so it is read from {root}")
            return root
    return choices[0]


def _from_yaml(path: Path, place: Path | None, bundled: bool) -> DatasetSpec:
    described = DataYaml(path)
    if bundled and (generator := described.text("generate")):
        place = _GENERATORS[generator](place)
    root = place or _root(described, bundled)

    def paths(texts: list[str]) -> list[Path]:
        return [_entry(root, text) for text in texts]

    about = " ".join(described.texts("about")).strip()
    if "download" in described.keys and not about:
        about = "Its download: key is never run or fetched; get the data yourself."
    aoi = described.text("aoi")
    return DatasetSpec(
        source=path,
        root=root,
        splits={split: paths(texts) for split in SPLITS if (texts := described.texts(split))},
        images=tuple(paths(described.texts("images"))),
        annotations={split: paths(texts) for split, texts in described.annotations().items()},
        labels=described.text("labels"),
        names=described.names(),
        about=about,
        settings=described.settings(),
        bundled=bundled,
        class_field=described.text("class_field"),
        crs=described.text("crs"),
        aoi=_entry(root, aoi) if aoi else None,
        blocks=described.blocks(),
    )


def _yaml_in(folder: Path) -> Path | None:
    names, _ = entries(folder)
    files = [folder / name for name in names if stem_and_suffix(name)[1] in _YAML]
    found = [path for path in files if path.stem.lower() in ("data", "dataset")]
    found = found or [path for path in files if "names:" in read_text(path, MAX_YAML_BYTES)]
    if len(found) > 1:
        raise UserError(f"{folder} holds several data YAMLs: give one, as in data={found[0]}")
    return found[0] if found else None


def _describe(written: str | None, place: Path | None) -> DatasetSpec:
    bundled = {path.name: path for path in sorted((CFG / "datasets").glob("*.yaml"))}
    choices = f"a data YAML, a folder, or one of {', '.join(bundled)}"
    if not written:
        raise UserError(f"data= is needed: {choices}")
    data = absolute(written)
    if not exists(data):
        name = written.lower().removesuffix(".yaml") + ".yaml"
        if name not in bundled:
            raise UserError(f"data={written} does not exist: give {choices}")
        data = bundled[name]
    if data.is_dir():
        data = _yaml_in(data) or data
    suffix = data.suffix.lower()
    if data.is_dir():
        if place:
            raise UserError(f"data={written} is a folder already: path= goes with a YAML or a label file")
        return DatasetSpec(data, data)
    if suffix in _YAML:
        return _from_yaml(data, place, bundled=data in bundled.values())
    if suffix in _LABEL_FILES:
        return DatasetSpec(data, place or data.parent, annotations={split: [data] for split in SPLITS})
    if suffix in IMAGE_SUFFIXES | VIDEO_SUFFIXES:
        return DatasetSpec(data, place or data.parent, splits={"train": [data]})
    raise UserError(f"data={written} cannot be used: unpack it if it is an archive, and give {choices}")


def find_spec(options: DataOptions) -> DatasetSpec:
    """Describe the dataset that the keys name. A key overrules the YAML's."""
    spec = _describe(options.data, absolute(options.path) if options.path else None)
    spec = replace(
        spec,
        labels=options.labels or spec.labels,
        class_field=options.class_field or spec.class_field,
        crs=options.crs or spec.crs,
        aoi=absolute(options.aoi) if options.aoi else spec.aoi,
        vid_stride=options.vid_stride,
    )
    if spec.crs:
        parse_crs(spec.crs)
    if spec.aoi and not exists(spec.aoi):
        raise UserError(f"aoi={spec.aoi} does not exist")
    return spec
