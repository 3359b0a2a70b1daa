"""The Python interface in Ultralytics' shape. Every method takes the keys of its command."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from rstyolo.api.callbacks import Exporter, FinishedTrainer, ReadOnlyArgs, Validator
from rstyolo.api.metrics import ValMetrics
from rstyolo.api.prediction import PredictionMethods
from rstyolo.options.benchmark import BenchmarkOptions
from rstyolo.options.detect import DetectOptions
from rstyolo.options.export import ExportOptions
from rstyolo.options.parse import parse_options
from rstyolo.options.train import BASE_WEIGHTS, TrainOptions
from rstyolo.options.val import ValOptions
from rstyolo.utils.errors import UserError, user_errors
from rstyolo.utils.files import new_run_folder, unique_names

if TYPE_CHECKING:
    from rstyolo.commands.measuring import Measurement


def _dataset_name(data: str) -> str:
    """Return the name of a YAML or folder; for a ``data.yaml``, that of the folder which holds it."""
    path = Path(data).expanduser().resolve()
    return path.parent.name if path.stem == "data" else path.stem


class RSTYOLO(PredictionMethods):
    """A model: a checkpoint, an export, a bundled model's name, or a YAML to train from."""

    def __init__(self, model: str | PathLike[str] = BASE_WEIGHTS, task: str | None = None, verbose: bool = False):
        """The file is opened on first use. With ``verbose``, a summary of the network is printed at once."""
        parse_options(DetectOptions, {"task": task})
        super().__init__(str(model))
        self.save_dir: Path | None = None  # the folder of the latest train or val
        self.metrics: ValMetrics | None = None  # and its scores
        self.trainer: FinishedTrainer | None = None
        if verbose and not self._weights.is_export:
            self.info()

    def __repr__(self) -> str:
        return f"RSTYOLO({self.model_name!r})"

    def _start_of_training(self, resume: object) -> dict[str, str]:
        """Return the keys that say which weights to train, or which run to resume."""
        weights = self._weights
        if resume and self.trainer:
            return {"model": str(self.trainer.last)}
        if resume:
            names_no_run = weights.is_yaml or weights.source == BASE_WEIGHTS
            return {} if names_no_run else {"model": weights.source}  # with no model, the latest run goes on
        if weights.is_changed():
            return {"model": weights.file()}
        if weights.pretrained:
            return {"model": weights.source, "pretrained": weights.pretrained}
        return {"model": weights.source}

    def _train_each(self, keys: dict[str, Any]) -> dict[str, dict[str, float]]:
        from rstyolo.commands import train

        start = self._start_of_training(resume=False)
        runs = [self._options(TrainOptions, keys | {"data": data}, **start) for data in keys["data"]]
        if not runs or runs[0].resume:
            raise UserError("a list as data= needs at least one dataset, and starts new runs: resume each one alone")
        folder = new_run_folder(runs[0].project, runs[0].name or "multitrain", runs[0].exist_ok)
        names = unique_names(_dataset_name(str(options.data)) for options in runs)
        scores = {}
        for name, options in zip(names, runs, strict=True):
            result = train.run(replace(options, project=str(folder), name=name), self.callbacks.for_training())
            if result is not None:
                scores[name] = ValMetrics(result.metrics, result.folder).results_dict
        return scores

    @user_errors()
    def train(self, **keys: Any) -> ValMetrics | dict[str, dict[str, float]] | None:
        """Train, and become the best weights. Returns their scores; under torchrun, only the main process does.

        With a list as ``data``, each dataset gets a run of its own from these weights, which stay as they are.
        The result is then each run's ``results_dict``, by the run's name.
        """
        from rstyolo.commands import train

        if isinstance(keys.get("data"), list | tuple):
            return self._train_each(keys)
        options = self._options(TrainOptions, keys, **self._start_of_training(keys.get("resume")))
        result = train.run(options, self.callbacks.for_training())
        if result is None:
            return None
        self._become(str(result.best))
        self.overrides.pop("pretrained", None)
        self.save_dir = result.folder
        self.metrics = ValMetrics(result.metrics, result.folder)
        args = ReadOnlyArgs(options)
        self.trainer = FinishedTrainer(
            save_dir=result.folder,
            best=result.best,
            last=result.last,
            csv=result.folder / "results.csv",
            args=args,
            validator=Validator(args, result.folder, self.metrics),
        )
        return self.metrics

    @user_errors()
    def val(self, **keys: Any) -> ValMetrics | None:
        """Score the model, by default on the data that it was trained on. None for a test split without labels."""
        from rstyolo.commands import val

        options = self._options(ValOptions, keys, model=self._weights.file())
        validator = Validator(ReadOnlyArgs(options))
        self.callbacks.start_validation(validator)
        result = val.run(options)
        self.save_dir = validator.save_dir = result.folder
        if result.metrics:
            validator.metrics = ValMetrics(result.metrics, result.folder, result.seconds)
        self.metrics = validator.metrics
        self.callbacks.end_validation(validator)
        return self.metrics

    @user_errors()
    def export(self, **keys: Any) -> str:
        """Write the model for another runtime, and return the path."""
        from rstyolo.commands import export

        start = {"model": self._file_with_names()}
        if start["model"] != self._weights.source:  # a scratch copy; the export belongs beside the original
            start["out"] = str(Path(self._weights.source).expanduser().parent.absolute())
        options = self._options(ExportOptions, keys, **start)
        exporter = Exporter(ReadOnlyArgs(options))
        self.callbacks.run("on_export_start", exporter)
        exporter.file = export.run(options)
        self.callbacks.run("on_export_end", exporter)
        return str(exporter.file)

    @user_errors()
    def benchmark(self, **keys: Any) -> "list[Measurement]":
        """Measure speed and accuracy on each back end."""
        from rstyolo.commands import benchmark

        return benchmark.run(self._options(BenchmarkOptions, keys, model=self._weights.file()))

    def tune(self, *args: Any, **keys: Any) -> NoReturn:
        """Not offered."""
        raise UserError("there is no tuner: call train() in a loop over the keys to try, and compare the `fitness`")

    def embed(self, *args: Any, **keys: Any) -> NoReturn:
        """Not offered."""
        raise UserError("there is no embed(): `model.model` is the torch module, so read a layer with a forward hook")


YOLO = RSTYOLO
"""The name that Ultralytics' scripts use."""
