"""Ultralytics' callback events, and the objects that their functions receive. Training passes its own ``Trainer``."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rstyolo.api.metrics import ValMetrics
from rstyolo.options.advice import nearest
from rstyolo.training import callbacks as training
from rstyolo.utils.errors import UserError

Callback = Callable[[Any], object]

EVENTS = (
    *training.EVENTS,
    "teardown",
    "on_val_start",
    "on_val_batch_start",
    "on_val_batch_end",
    "on_val_end",
    "on_predict_start",
    "on_predict_batch_start",
    "on_predict_postprocess_end",
    "on_predict_batch_end",
    "on_predict_end",
    "on_export_start",
    "on_export_end",
)


class Callbacks(dict[str, list[Callback]]):
    """The functions to call at each event."""

    def __init__(self) -> None:
        super().__init__({event: [] for event in EVENTS})

    def __missing__(self, event: str) -> list[Callback]:
        raise UserError(f"there is no event '{event}'.{nearest(event, EVENTS)} The events are {', '.join(EVENTS)}")

    def run(self, event: str, subject: object) -> None:
        """Call the event's functions in the order in which they were added."""
        for function in self[event]:
            function(subject)

    def for_training(self) -> training.Callbacks:
        """Return the events of training. The validation after each epoch gives the events of validation too."""
        callbacks = {event: list(self[event]) for event in training.EVENTS}
        callbacks["on_train_end"] += self["teardown"]
        if any(functions for event, functions in self.items() if event.startswith("on_val_")):
            callbacks["on_train_epoch_end"].append(self._start_epoch_validation)
            callbacks["on_fit_epoch_end"].insert(0, self._end_epoch_validation)
        return callbacks

    def start_validation(self, validator: "Validator") -> None:
        """Run the events that come before a validation. The whole split counts as one batch."""
        self.run("on_val_start", validator)
        self.run("on_val_batch_start", validator)

    def end_validation(self, validator: "Validator") -> None:
        """Run the events that come after a validation."""
        self.run("on_val_batch_end", validator)
        self.run("on_val_end", validator)

    def _start_epoch_validation(self, trainer: Any) -> None:
        if trainer.args.val:
            self.start_validation(Validator(ReadOnlyArgs(trainer.args), trainer.save_dir, training=True))

    def _end_epoch_validation(self, trainer: Any) -> None:
        if trainer.args.val and trainer.val_metrics:
            metrics = ValMetrics(trainer.val_metrics, trainer.save_dir)
            self.end_validation(Validator(ReadOnlyArgs(trainer.args), trainer.save_dir, metrics, training=True))


class ReadOnlyArgs:
    """A run's keys, as attributes."""

    def __init__(self, options: object) -> None:
        vars(self).update(vars(options))

    def __setattr__(self, name: str, value: object) -> None:
        raise UserError(f"{name} cannot be changed during a run: give it when you start one")

    def __repr__(self) -> str:
        return " ".join(f"{name}={value}" for name, value in vars(self).items() if not name.startswith("_"))


class PredictArgs(ReadOnlyArgs):
    """In a run that was started with ``save=True``, a callback may switch ``save`` for each frame."""

    save: bool
    _can_save: bool

    def __init__(self, options: object) -> None:
        super().__init__(options)
        vars(self)["_can_save"] = self.save

    def __setattr__(self, name: str, value: object) -> None:
        if name == "save" and (self._can_save or not value):
            vars(self)[name] = value
        else:
            super().__setattr__(name, value)


@dataclass
class Validator:
    """Passed to the ``on_val_*`` events. ``save_dir`` and ``metrics`` are there once the split is scored."""

    args: ReadOnlyArgs
    save_dir: Path | None = None
    metrics: ValMetrics | None = None
    training: bool = False


@dataclass
class Predictor:
    """Passed to the ``on_predict_*`` events. A batch is one image or frame; what is left in ``results`` is returned."""

    args: PredictArgs
    save_dir: Path | None = None
    batch: tuple[list[str], list[Any], list[str]] | None = None  # paths, BGR images, and texts for a log
    results: Any = field(default_factory=list)
    seen: int = 0


@dataclass
class Exporter:
    """Passed to the ``on_export_*`` events."""

    args: ReadOnlyArgs
    file: Path | None = None  # what was written


@dataclass(frozen=True)
class FinishedTrainer:
    """``model.trainer`` after training: the places that scripts ask for, without the images that training cached."""

    save_dir: Path
    best: Path
    last: Path
    csv: Path
    args: ReadOnlyArgs
    validator: Validator

    @property
    def metrics(self) -> dict[str, float]:
        """The scores of the best weights, under the names in ``results.csv``."""
        assert self.validator.metrics
        return self.validator.metrics.results_dict

    @property
    def best_fitness(self) -> float:
        """Their mAP50-95."""
        return self.metrics["fitness"]
