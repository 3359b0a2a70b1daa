"""A run's ``args.yaml``: writing it, and reading it back to resume. It holds the paths that checkpoints leave out."""

from dataclasses import asdict, replace
from pathlib import Path

import yaml

from rstyolo.options.parse import parse_options
from rstyolo.options.train import TrainOptions
from rstyolo.utils.errors import UserError
from rstyolo.utils.files import atomic_write

_CHANGEABLE = {"epochs", "time", "patience", "batch", "lr0", "lrf", "weight_decay", "close_mosaic", "data", "path"}
_CHANGEABLE |= {"device", "workers", "amp", "compile", "cache", "val", "plots", "save_period", "loggers", "verbose"}
_FINDING_KEYS = {"resume", "model", "project", "name", "exist_ok"}


def write_arguments(path: Path, options: TrainOptions, only_given: bool = False) -> None:
    """Write the keys as YAML that ``cfg=`` accepts, with paths that hold from any folder."""
    values = asdict(options)
    given = values.pop("given")
    for name in ("data", "path"):
        if values[name] and Path(values[name]).expanduser().exists():
            values[name] = str(Path(values[name]).expanduser().resolve())
    values = {name: value for name, value in values.items() if name in given or not only_given}
    with atomic_write(path) as scratch:
        scratch.write_text(yaml.safe_dump(values, allow_unicode=True), encoding="utf-8")


def find_last(options: TrainOptions) -> Path:
    """Return the checkpoint to resume: the one that is named, or else the newest under the project's folder."""
    if isinstance(options.resume, str) or "model" in options.given:
        last = Path(options.resume if isinstance(options.resume, str) else options.model).expanduser()
        if not last.is_file():
            raise UserError(f"cannot resume: {last} does not exist")
        return last
    project = Path(options.project or "runs/obb").expanduser()
    found = [last for last in project.glob("*/weights/last.pt") if options.name in (None, last.parts[-3])]
    if not found:
        raise UserError(f"cannot resume: there is no run under {project}; give its last.pt as model=")
    return max(found, key=lambda last: last.stat().st_mtime)


def resumed_options(options: TrainOptions, folder: Path) -> TrainOptions:
    """Return the keys of the run in ``folder``, with those changes that a run can take half-way."""
    stored = folder / "args.yaml"
    if not stored.is_file():
        raise UserError(f"cannot resume: {stored} is missing. To train on from the weights, leave out `resume`")
    before = parse_options(TrainOptions, {"cfg": str(stored)})
    changes = {name: getattr(options, name) for name in options.given - _FINDING_KEYS}
    if fixed := sorted(
        name for name, value in changes.items() if name not in _CHANGEABLE and value != getattr(before, name)
    ):
        raise UserError(f"a resumed run cannot change {', '.join(fixed)}. Leave out `resume` to start from its weights")
    if "epochs" in changes:
        changes.setdefault("time", None)
    return replace(before, **changes)
