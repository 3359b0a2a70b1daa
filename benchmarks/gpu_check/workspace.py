"""What the checks share: a device, a scratch folder, generated images and one trained model."""

from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

from benchmarks.machine import ROOT
from rstyolo.options.parse import options_class, parse_options

SMALL_MODEL = ROOT / "tests/fixtures/tiny.yaml"


def run(mode: str, callbacks: Any = None, **keys: Any) -> Any:
    """Run a mode in this process, without its printing."""
    command = import_module(f"rstyolo.commands.{mode}")
    options = parse_options(options_class(mode), {"verbose": False} | keys)
    return command.run(options, callbacks) if callbacks else command.run(options)


class Workspace:
    """``device`` is ``cpu``, ``mps`` or ``cuda:N``."""

    def __init__(self, device: str, folder: Path) -> None:
        self.device, self.folder = device, folder
        self.cuda = device.startswith("cuda")
        self.losses: dict[str, float] = {}  # the final loss of the run in each precision

    def generate(self, name: str, train: int) -> Path:
        """Draw a dataset of shapes with this many training images, and return its folder."""
        from rstyolo.data.synthetic.generate import Recipe, ensure_generated
        from rstyolo.data.synthetic.shapes import draw_sample

        return ensure_generated(Recipe("shapes", draw_sample, {"train": train, "val": 32}, ".jpg"), self.folder / name)

    @cached_property
    def data(self) -> Path:
        """The folder of a small dataset."""
        return self.generate("data", train=96)

    @property
    def images(self) -> list[Path]:
        """The validation images."""
        return sorted((self.data / "images/val").glob("*.jpg"))

    def train(self, callbacks: Any = None, **keys: Any) -> Any:
        """Train on the shapes, on the device."""
        defaults = {"data": self.data, "project": self.folder / "runs", "device": self.device, "plots": False}
        return run("train", callbacks, **defaults | {"imgsz": 96, "batch": 8, "val": False} | keys)

    @cached_property
    def trained(self) -> Any:
        """The result of a run that is long enough for a small network to find the shapes."""
        return self.train(model=SMALL_MODEL, heading=True, epochs=60, lr0=0.02, save=False)

    def export(self, name: str, **keys: Any) -> Path:
        """Export the trained model."""
        return run("export", model=self.trained.best, out=self.folder / name, **keys)
