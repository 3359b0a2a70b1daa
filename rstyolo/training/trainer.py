"""The loop over epochs: learn, validate, save."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch

from rstyolo.evaluation.metrics import Metrics
from rstyolo.evaluation.table import format_degrees, format_score
from rstyolo.models.checkpoint import save_checkpoint
from rstyolo.structures.imagery import Imagery
from rstyolo.structures.metadata import ModelMetadata
from rstyolo.training.batches import Batch, Batches, BatchSampler
from rstyolo.training.calibration import calibrate
from rstyolo.training.distributed import World
from rstyolo.training.history import FITNESS, Row, metric_columns, write_results
from rstyolo.training.job import Job
from rstyolo.training.learner import Learner
from rstyolo.training.loss import TERMS
from rstyolo.training.optimizers import rate_share
from rstyolo.training.validation import validate
from rstyolo.utils import console
from rstyolo.utils.errors import UserError
from rstyolo.utils.threads import CORES

_HEADER = "    Epoch  box_loss  cls_loss  angle_loss   mAP50  mAP50-95   MAE_θ  RMSE_θ  Time left"
_STEPS_AN_HOUR = 20_000  # a guess, which only sets the learning rate of a run that has a time limit


def _unchanged(batch: Any) -> Batch:
    return batch


class Trainer:
    """Runs a job in a run folder. Wherever it is stopped, ``weights/last.pt`` is whole and can be resumed."""

    def __init__(self, job: Job, world: World, folder: Path) -> None:
        self.job, self.world, self.folder, self.options = job, world, folder, job.options
        self.last, self.best = folder / "weights/last.pt", folder / "weights/best.pt"
        options = job.options
        meta = replace(job.meta, imagery=Imagery()) if job.meta.tile else job.meta  # tiles are already stretched
        self.batches = Batches(job.samples, meta, options)
        self.batches.fill_cache(world.size)
        self.plan = BatchSampler(len(job.samples), options.batch // world.size, options.seed, world.rank, world.size)
        steps = math.ceil(options.time * _STEPS_AN_HOUR) if options.time else options.epochs * len(self.plan)
        self.learner = Learner(job.model, options, steps, world)
        self.rows: list[Row] = []
        if job.state:
            self.learner.restore(job.state["learner"])
            self.rows = job.state["rows"]
        self.started = time.monotonic() - ((self.rows[-1]["time"] or 0) if self.rows else 0)

    def run(self, log: Callable[[Row], None]) -> None:
        """Train until the epochs, the time or the patience run out."""
        options, leader, cpu = self.options, self.world.rank == 0, self.world.device.type == "cpu"
        workers = min(8, CORES // self.world.size) * (not cpu)
        workers = workers if options.workers is None else options.workers
        loader = torch.utils.data.DataLoader(
            self.batches,
            batch_size=None,
            sampler=self.plan,
            collate_fn=_unchanged,
            num_workers=workers,
            persistent_workers=workers > 0,
            pin_memory=self.world.device.type == "cuda",
        )
        if leader:
            self._save_progress(self.job.meta)
        console.note(_HEADER)
        while not self.world.broadcast(self._progress(len(self.rows)) >= 1 or self._stale()):
            losses = self._epoch(loader)
            if not (losses.isfinite().all() and self.learner.is_finite()):
                raise UserError(
                    f"the loss became NaN in epoch {len(self.rows) + 1}; {self.last} holds the last good weights. "
                    f"Go on more gently with: rstyolo train resume model={self.last} lr0=0.002 amp=False"
                )
            if leader:
                log(self._finish_epoch(losses.tolist()))
            self.rows = self.world.broadcast(self.rows)
        if self._stale():
            console.note(f"Stopped early: mAP50-95 has not risen for patience={options.patience} epochs")

    def _progress(self, epochs_done: float) -> float:
        if self.options.time:  # it never ends a run that has not had a step
            return (time.monotonic() - self.started) / 3600 / self.options.time if epochs_done else 0
        return epochs_done / self.options.epochs

    def _epochs_since_best(self) -> int:
        """Ties go to the later epoch, which has learnt more."""
        scores = [row[FITNESS] or 0 for row in reversed(self.rows)]
        return scores.index(max(scores)) if scores else 0

    def _stale(self) -> bool:
        return 0 < self.options.patience <= self._epochs_since_best()

    def _epoch(self, loader: Iterable[Batch]) -> torch.Tensor:
        options, epoch, steps = self.options, len(self.rows), len(self.plan)
        total = epoch / max(self._progress(epoch), 1e-9) if options.time else options.epochs
        self.plan.epoch, self.plan.mosaic = epoch, not (epoch and total - epoch <= options.close_mosaic < total)
        losses, step = torch.zeros(len(TERMS), device=self.world.device), 0
        with console.progress(f"Epoch {epoch + 1}", steps) as advance:
            for step, batch in enumerate(loader):
                progress = self._progress(epoch + (step + 0.5) / steps)
                progress = self.world.broadcast(progress) if options.time else progress
                losses += self.learner.step(batch, rate_share(options, progress, epoch + (step + 1) / steps))
                advance()
                if progress >= 1:
                    break
        return self.world.mean(losses / (step + 1)).cpu()

    def _finish_epoch(self, losses: list[float]) -> Row:
        epoch, meta, metrics = len(self.rows) + 1, self.job.meta, None
        if self.options.val or self._progress(epoch) >= 1:
            _, metrics = validate(self.learner.average.ema, meta, self.job.dataset, self.world.device)
            meta = replace(meta, calibration=calibrate(metrics.matches.strength, metrics.matches.angle_error))
        row: Row = {"epoch": epoch, "time": time.monotonic() - self.started}
        row |= {f"train/{name}": value for name, value in zip(TERMS, losses, strict=True)} | metric_columns(metrics)
        row["lr/pg0"] = self.learner.optimizers[0].param_groups[0]["lr"]
        self.rows.append(row)
        if self._epochs_since_best() == 0:
            save_checkpoint(self.best, self.learner.average.ema, meta)
        if self.options.save_period and epoch % self.options.save_period == 0:
            save_checkpoint(self.best.with_name(f"epoch{epoch}.pt"), self.learner.average.ema, meta)
        self._save_progress(meta)
        console.note(self._line(losses, metrics))
        return row

    def _save_progress(self, meta: ModelMetadata) -> None:
        """Write last.pt, then results.csv from the rows in it: a kill in between is mended on resuming."""
        save_checkpoint(self.last, self.learner.average.ema, meta, {"learner": self.learner.state(), "rows": self.rows})
        if self.rows:
            write_results(self.folder / "results.csv", self.rows)

    def _line(self, losses: list[float], metrics: Metrics | None) -> str:
        epoch, elapsed = len(self.rows), time.monotonic() - self.started
        left = timedelta(seconds=round(max(0, elapsed / self._progress(epoch) - elapsed)))
        scores = [None, None] if metrics is None else [metrics.map50, metrics.map]
        errors = [None, None] if metrics is None else [metrics.mae_theta, metrics.rmse_theta]
        cells = [*map(format_score, scores), *map(format_degrees, errors)]
        name = f"{epoch}" if self.options.time else f"{epoch}/{self.options.epochs}"
        box, classes, _, angle = losses
        figures = "".join(f"{cell:>{width}}" for cell, width in zip(cells, (8, 10, 8, 8), strict=True))
        return f"{name:>9}{box:10.3f}{classes:10.3f}{angle:12.3f}{figures}{left!s:>11}"
