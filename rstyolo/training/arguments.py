"""A run's ``args.yaml``. It holds the paths that checkpoints leave out."""

from dataclasses import asdict
from pathlib import Path

from rstyolo.options.parse import parse_options
from rstyolo.options.train import TrainOptions
from rstyolo.utils.errors import UserError
from rstyolo.utils.yaml_io import write_yaml


def write_arguments(folder: Path, options: TrainOptions) -> None:
    """Write the keys as YAML that ``cfg=`` accepts, with paths that hold from any folder."""
    values = asdict(options)
    del values["given"]
    for name in ("data", "path"):
        if values[name] and Path(values[name]).expanduser().exists():
            values[name] = str(Path(values[name]).expanduser().resolve())
    write_yaml(folder / "args.yaml", dict(sorted(values.items())))


def read_arguments(folder: Path) -> TrainOptions:
    """Return the keys of the run in ``folder``."""
    stored = folder / "args.yaml"
    if not stored.is_file():
        raise UserError(f"cannot resume: {stored} is missing. To train on from the weights, leave out `resume`")
    return parse_options(TrainOptions, {"cfg": str(stored)})
