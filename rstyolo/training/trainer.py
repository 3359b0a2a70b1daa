"""The loop over epochs: learn, validate, save."""

import copy
import math
import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from rstyolo.evaluation.metrics import Metrics
from rstyolo.models.checkpoint import load_model, save_checkpoint
from rstyolo.models.model import RSTModel
from rstyolo.structures.imagery import Imagery
from rstyolo.structures.metadata import ModelMetadata
from rstyolo.training.batches import AugmentedDataset
from rstyolo.training.calibration import calibrate
from rstyolo.training.callbacks import EVENTS, Callbacks
from rstyolo.training.distributed import ProcessWorld
from rstyolo.training.loader import BatchSampler, build_loader
from rstyolo.training.optimizers import lr_factor
from rstyolo.training.preparation import RunSetup
from rstyolo.training.results import FITNESS, HEADER, History, Row, format_epoch, metric_columns, write_results
from rstyolo.training.step import TrainStep
from rstyolo.training.takeover import take_over
from rstyolo.training.validation import fingerprint, validate
from rstyolo.utils import console
from rstyolo.utils.errors import UserError

_STEPS_AN_HOUR = 20_000  # a guess, which only sets the learning rate of a run that has a time limit
_USEFUL_START = 0.05  # mAP50-95; a start below it has little to lose, and needs the full learning rate


class Trainer:
    """Trains the detector in a run folder. Wherever it is stopped, ``weights/last.pt`` is whole and can be resumed.

    Callbacks read its attributes under Ultralytics' names, and may set ``stop`` to end the run after the epoch.
    """

    def __init__(self, setup: RunSetup, world: ProcessWorld, save_dir: Path, callbacks: Callbacks) -> None:
        self.setup, self.world, self.save_dir = setup, world, save_dir
        self.args, self.model, self.meta, self.device = setup.options, setup.model, setup.meta, world.device
        self.last = save_dir / "weights/last.pt"
        self.best = save_dir / "weights/best.pt"
        self.csv = save_dir / "results.csv"
        self.callbacks = {event: list(callbacks.get(event, ())) for event in EVENTS}
        self.epoch, self.epochs = 0, self.args.epochs  # the epoch counts from 0
        self.stop = False
        self.loss_items: dict[str, Tensor] = {}  # of the latest batch
        self.tloss: dict[str, Tensor] = {}  # their means over the epoch so far
        self.val_metrics: Metrics | None = None
        self.history = History()
        self._refiner_state: dict[str, Any] | None = None  # kept in last.pt until the detector changes again
        self._unsaved_best: tuple[RSTModel, ModelMetadata] | None = None
        self._hours = self.args.time
        self.run_callbacks("on_pretrain_routine_start")

        read_as = replace(self.meta, imagery=Imagery()) if self.meta.tile else self.meta  # tiles are already stretched
        self.train_set = AugmentedDataset(setup.samples, read_as, self.args, self.model.head.level_strides)
        self.sampler = BatchSampler(len(self.train_set), self.args.batch, self.args.seed, world)
        self.train_loader = build_loader(self.train_set, self.sampler, self.args, world)
        self._pretrained = setup.pretrained
        if setup.start is not None:
            if world.is_main:
                self._keep_as_best(setup.start)
            start_fitness = world.broadcast(self.history.best_fitness)
            self._pretrained = setup.pretrained._replace(detector=start_fitness >= _USEFUL_START)
        if setup.teacher and world.is_main:  # the other ranks get these weights when the step is built
            take_over(self.model, setup.teacher, self.train_set, self.device)
        steps = math.ceil(self.args.time * _STEPS_AN_HOUR) if self.args.time else self.epochs * len(self.sampler)
        self.step = TrainStep(self.model, self.args, steps, world, self._pretrained)
        self.ema, self.optimizer = self.step.ema, self.step.optimizer
        if setup.state:
            self.step.load_state_dict(setup.state["learner"])
            self.history = History(rows=setup.state["rows"], **setup.state.get("best", {}))
            self._refiner_state = setup.state.get("refiner")
        if world.is_main:
            self._rescore_best()
        earlier_seconds = self.history.rows[-1]["time"] if self.history.rows else 0
        self._started = time.monotonic() - (earlier_seconds or 0)
        self.run_callbacks("on_pretrain_routine_end")

    @property
    def elapsed(self) -> float:
        """Seconds of training so far, those before a resume included."""
        return time.monotonic() - self._started

    @property
    def metrics(self) -> Row:
        """The latest validation's scores, under the names of ``results.csv``."""
        return metric_columns(self.val_metrics)

    @property
    def loss_names(self) -> tuple[str, ...]:
        """The terms of the loss."""
        return tuple(self.tloss)

    @property
    def fitness(self) -> float | None:
        """The latest mAP50-95."""
        return self.metrics[FITNESS]

    @property
    def best_fitness(self) -> float:
        """The mAP50-95 of ``best.pt``."""
        return self.history.best_fitness

    @property
    def lr(self) -> dict[str, float]:
        """The learning rate of each group of weights."""
        return {f"lr/pg{index}": group["lr"] for index, group in enumerate(self.optimizer.param_groups)}

    def run_callbacks(self, event: str) -> None:
        """Call the functions of one of ``EVENTS``."""
        for callback in self.callbacks[event]:
            callback(self)

    def train(self, hours: float | None) -> None:
        """Train until the epochs, or else ``hours``, or the patience run out. ``best.pt`` then exists."""
        self._hours = hours
        if self.world.is_main and self.args.save:
            self.save_last()
        self.run_callbacks("on_train_start")
        console.note(HEADER)
        while not self.world.broadcast(self._is_finished()):
            self.epoch = len(self.history.rows)
            self._train_epoch()
            if self.world.is_main:
                self._finish_epoch()
            self.history = self.world.broadcast(self.history)
        if self._is_out_of_patience():
            console.note(f"Stopped early: mAP50-95 has not risen for patience={self.args.patience} epochs")
        if not self.history.best_epoch:
            console.note("No epoch beat the starting model, so best.pt keeps its detector")
        if self.world.is_main and not self.args.save:
            self._save_checkpoints()

    def save_last(self) -> None:
        """Write ``last.pt``, then ``results.csv`` from the rows in it: a kill in between is mended on resuming."""
        best = asdict(self.history)
        rows = best.pop("rows")
        state = {"learner": self.step.state_dict(), "rows": rows, "best": best}
        state |= {"refiner_start": self.setup.refiner_start, "refiner": self._refiner_state}
        state["pretrained"] = self._pretrained._asdict()
        save_checkpoint(self.last, self.ema.ema, self.meta, training=state)
        self._write_results()

    def _rescore_best(self) -> None:
        """Scores of different validation sets cannot be compared, so on another set ``best.pt`` is scored anew."""
        history = self.history
        present = fingerprint(self.setup.dataset)
        if history.rows and history.val_fingerprint != present:
            if history.val_fingerprint:
                console.warn("the validation set has changed: best.pt is scored again, and patience starts anew")
            history.best_epoch = len(history.rows)
            history.best_fitness = 0.0
            if self.best.exists():
                model, meta = load_model(self.best)
                metrics = validate(model, replace(meta, refiner=None), self.setup.dataset, self.device).metrics
                history.best_fitness = metric_columns(metrics)[FITNESS] or 0.0
        history.val_fingerprint = present

    def _keep_as_best(self, start: RSTModel) -> None:
        """Make the starting model the first ``best.pt``, so that training never leaves a worse one."""
        rect = "stock_head" in start.architecture  # as stock models run
        metrics = validate(start, replace(self.meta, rect=rect), self.setup.dataset, self.device).metrics
        if not metrics.map:
            return
        console.note(f"The starting model scores mAP50-95 {metrics.map:.3f}")
        self.history.best_fitness = metrics.map
        save_checkpoint(self.best, start, replace(self._calibrated(metrics), rect=rect))

    def _calibrated(self, metrics: Metrics) -> ModelMetadata:
        calibration = calibrate(metrics.matches.strength, metrics.matches.angle_error)
        return replace(self.meta, calibration=calibration, best_conf=metrics.best_conf)

    def _progress(self, epochs_done: float) -> float:
        """Return how much of the run is over, from 0 to 1 or a little more."""
        if not self._hours:
            return epochs_done / self.epochs
        return self.elapsed / 3600 / self._hours if epochs_done else 0  # a run gets at least one step

    def _is_out_of_patience(self) -> bool:
        return 0 < self.args.patience <= self.history.epochs_since_best

    def _is_finished(self) -> bool:
        epochs_done = len(self.history.rows)
        stopped = self.stop and epochs_done > 0
        return stopped or self._progress(epochs_done) >= 1 or self._is_out_of_patience()

    def _is_mosaic_closed(self) -> bool:
        expected_epochs = self.epoch / max(self._progress(self.epoch), 1e-9) if self._hours else self.epochs
        return self.epoch > 0 and expected_epochs - self.epoch <= self.args.close_mosaic < expected_epochs

    def _train_epoch(self) -> None:
        self.run_callbacks("on_train_epoch_start")
        self.sampler.epoch = self.epoch
        self.sampler.mosaic = not self._is_mosaic_closed()
        steps = len(self.sampler)
        with console.progress(f"Epoch {self.epoch + 1}", steps) as advance:
            for index, batch in enumerate(self.train_loader):
                self.run_callbacks("on_train_batch_start")
                progress = self._progress(self.epoch + (index + 0.5) / steps)
                if self._hours:  # the ranks' clocks differ
                    progress = self.world.broadcast(progress)
                factor = lr_factor(self.args, progress, epochs_done=self.epoch + (index + 1) / steps)
                self.loss_items = self.step(batch, factor)
                means = self.tloss if index else self.loss_items
                self.tloss = {name: means[name].lerp(loss, 1 / (index + 1)) for name, loss in self.loss_items.items()}
                self.run_callbacks("on_train_batch_end")
                advance()
                if progress >= 1:
                    break
        self.tloss = {name: self.world.mean(loss) for name, loss in self.tloss.items()}
        self._check_finite()
        if self.device.type == "mps":  # its cache otherwise grows from epoch to epoch
            torch.mps.empty_cache()
        self.run_callbacks("on_train_epoch_end")

    def _check_finite(self) -> None:
        if all(loss.isfinite() for loss in self.tloss.values()) and self.step.is_finite():
            return
        advice = "Start again more gently, with lr0=0.002 amp=False"
        if self.last.exists():
            advice = (
                f"{self.last} holds the last good weights. "
                f"Go on more gently with: rstyolo train resume model={self.last} lr0=0.002 amp=False"
            )
        raise UserError(f"the loss became NaN in epoch {self.epoch + 1}. {advice}")

    def _finish_epoch(self) -> None:
        number = self.epoch + 1
        self.val_metrics = None
        self._refiner_state = None
        if self.args.val or self._progress(number) >= 1:
            self.val_metrics = validate(self.ema.ema, self.setup.meta, self.setup.dataset, self.device).metrics
            self.meta = self._calibrated(self.val_metrics)
        losses = {f"train/{name}": float(loss) for name, loss in self.tloss.items()}
        row: Row = {"epoch": number, "time": self.elapsed, **losses, **self.metrics, "lr/pg0": self.lr["lr/pg0"]}
        if self.history.add(row):
            best_model = self.ema.ema if self.args.save else copy.deepcopy(self.ema.ema)
            self._unsaved_best = best_model, self.meta
        if self.args.save_period and number % self.args.save_period == 0:
            save_checkpoint(self.best.with_name(f"epoch{number}.pt"), self.ema.ema, self.meta)
        if self.args.save:
            self._save_checkpoints()
        else:
            self._write_results()
        label = f"{number}" if self._hours else f"{number}/{self.epochs}"
        console.note(format_epoch(label, row, seconds_left=self.elapsed / self._progress(number) - self.elapsed))
        self.run_callbacks("on_fit_epoch_end")

    def _save_checkpoints(self) -> None:
        if self._unsaved_best:
            model, meta = self._unsaved_best
            save_checkpoint(self.best, model, meta)
            self._unsaved_best = None
        self.save_last()
        self.run_callbacks("on_model_save")

    def _write_results(self) -> None:
        if not self.history.rows:
            return
        try:
            write_results(self.csv, self.history.rows)
        except PermissionError:  # Windows does not replace a file that another program has open
            console.warn(f"{self.csv} is open in another program; it gets the missing epochs once that is closed")
