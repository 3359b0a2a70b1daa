"""Going on with a run: finding it, its keys, and its data, which may have moved or grown."""

import itertools
import tempfile
from dataclasses import replace
from pathlib import Path

from rstyolo.data.dataset import load_dataset
from rstyolo.data.records import Dataset
from rstyolo.options.train import TrainOptions
from rstyolo.training.arguments import read_arguments
from rstyolo.utils.errors import UserError
from rstyolo.utils.files import DEFAULT_PROJECT
from rstyolo.utils.yaml_io import read_yaml, write_yaml

SPLITS = ("train", "val")
_SCHEDULE_KEYS = {
    "refine_steps",
    "epochs",
    "time",
    "patience",
    "batch",
    "lr0",
    "lrf",
    "cos_lr",
    "weight_decay",
    "close_mosaic",
}
_MACHINE_KEYS = {"data", "path", "device", "workers", "amp", "compile", "cache"}
_OUTPUT_KEYS = {"val", "plots", "save", "save_period", "loggers", "verbose"}
_CHANGEABLE = _SCHEDULE_KEYS | _MACHINE_KEYS | _OUTPUT_KEYS
_FINDING_KEYS = {"resume", "model", "project", "name", "exist_ok"}


def find_last(options: TrainOptions) -> Path:
    """Return the checkpoint to resume: the one that is named, or else the newest under the project's folder."""
    if isinstance(options.resume, str) or "model" in options.given:
        last = Path(options.resume if isinstance(options.resume, str) else options.model).expanduser()
        if not last.is_file():
            raise UserError(f"cannot resume: {last} does not exist")
        return last
    project = Path(options.project or DEFAULT_PROJECT).expanduser()
    found = [last for last in project.glob("*/weights/last.pt") if options.name in (None, folder_of(last).name)]
    if not found:
        raise UserError(f"cannot resume: there is no run under {project}; give its last.pt as model=")
    return max(found, key=lambda last: last.stat().st_mtime)


def folder_of(last: Path) -> Path:
    """Return the run folder that holds ``weights/last.pt``."""
    return last.absolute().parents[1]


def resumed_options(options: TrainOptions, folder: Path) -> TrainOptions:
    """Return the keys of the run in ``folder``, with those changes that a run can take half-way."""
    before = read_arguments(folder)
    changes = {name: getattr(options, name) for name in options.given - _FINDING_KEYS}
    fixed = [name for name in changes.keys() - _CHANGEABLE if changes[name] != getattr(before, name)]
    if fixed:
        names = ", ".join(sorted(fixed))
        raise UserError(f"a resumed run cannot change {names}. Leave out `resume` to start from its weights")
    if "epochs" in changes:
        changes.setdefault("time", None)
    if "data" in changes:
        if not _is_same_data(changes["data"], before.data):
            changes.setdefault("path", None)
    elif _has_own_split(before, folder):
        changes["data"] = str(folder / "data.yaml")
    elif changes.get("path") and (moved := _moved_data(Path(before.data or ""), Path(changes["path"]).expanduser())):
        changes |= {"data": str(moved), "path": None}
    return replace(before, **changes)


def resumed_dataset(options: TrainOptions, folder: Path) -> Dataset:
    """Load the data of a resumed run. Where the run made its own split, every image stays on its side."""
    if not _has_own_split(read_arguments(folder), folder):
        return load_dataset(options, SPLITS, options.seed)
    if _is_same_data(options.data, str(folder / "data.yaml")):
        return _load_own_split(options, folder)
    dataset = load_dataset(options, SPLITS, options.seed)
    return dataset if dataset.made_split is None else _split_as_before(dataset, folder)


def _is_same_data(first: str | None, second: str | None) -> bool:
    return Path(first or "").expanduser().resolve() == Path(second or "").expanduser().resolve()


def _has_own_split(stored: TrainOptions, folder: Path) -> bool:
    """Tell whether the run trains on the lists in its folder. That folder may have moved since."""
    data = Path(stored.data or "")
    lists_exist = all((folder / name).is_file() for name in ("data.yaml", "train.txt", "val.txt"))
    was_beside_arguments = not data.exists() or (data.parent / "args.yaml").exists()
    return lists_exist and data.name == "data.yaml" and was_beside_arguments


def _moved_data(data: Path, place: Path) -> Path | None:
    """Return what ``data=`` has become if it moved to ``place``; None for a file that ``path=`` applies to as ever."""
    if not data.is_absolute() or data.is_file():
        return None
    return place / data.name if (place / data.name).is_file() else place


def _listed(folder: Path, split: str) -> list[Path]:
    text = (folder / f"{split}.txt").read_text("utf-8", "surrogateescape")
    return [Path(line) for line in text.splitlines() if line]


def _load_own_split(options: TrainOptions, folder: Path) -> Dataset:
    """Read the run's lists with every path moved to ``path=``. The run's files change only once that has worked."""
    keys = read_yaml(folder / "data.yaml")
    old_root = Path(keys["path"])
    new_root = Path(options.path).expanduser().absolute() if options.path else old_root
    if not new_root.is_dir():
        raise UserError(f"cannot resume: the data is not at {new_root}; say where it lies with path=")
    if new_root == old_root and Path(keys["val"]).exists():
        return load_dataset(options, SPLITS)

    def moved(path: Path) -> str:
        return str(new_root / path.relative_to(old_root) if path.is_relative_to(old_root) else path)

    keys = {name: value for name, value in keys.items() if name not in SPLITS}
    keys["path"] = str(new_root)
    if "annotations" in keys:
        keys["annotations"] = [moved(Path(path)) for path in keys["annotations"]]
    with tempfile.TemporaryDirectory() as scratch:
        lists = {split: Path(scratch, f"{split}.txt") for split in SPLITS}
        for split, file in lists.items():
            images = [moved(image) for image in _listed(folder, split)]
            if not any(Path(image).exists() for image in images):
                raise UserError(f"cannot resume: {images[0]} is missing; path= must be what {old_root} was")
            file.write_text("\n".join(images), "utf-8", "surrogateescape")
        write_yaml(Path(scratch, "data.yaml"), keys | {split: str(file) for split, file in lists.items()})
        dataset = load_dataset(replace(options, data=str(Path(scratch, "data.yaml")), path=None), SPLITS)
    return replace(dataset, made_split=keys)


def _split_as_before(dataset: Dataset, folder: Path) -> Dataset:
    """Validate on the images that the run has always validated on. Images that are new go to training."""
    samples = sorted(dataset.splits["train"] + dataset.splits["val"], key=lambda sample: sample.image)
    listed = {split: _listed(folder, split) for split in SPLITS}
    depth = max(_telling_depth([sample.image for sample in samples]), _telling_depth(listed["train"] + listed["val"]))
    held_out = {image.parts[-depth:] for image in listed["val"]}
    val = [sample for sample in samples if sample.image.parts[-depth:] in held_out]
    train = [sample for sample in samples if sample.image.parts[-depth:] not in held_out]
    if not val:
        raise UserError(
            f"cannot resume: this data has none of the validation images in {folder / 'val.txt'}. "
            "Leave out `resume` to start from the run's weights"
        )
    return replace(dataset, splits={"train": train, "val": val})


def _telling_depth(images: list[Path]) -> int:
    """Return how many parts at the end of their paths tell the images apart, wherever they have moved."""
    distinct = set(images)
    return next(n for n in itertools.count(1) if len({image.parts[-n:] for image in distinct}) == len(distinct))
