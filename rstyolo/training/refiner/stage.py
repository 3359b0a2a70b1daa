"""Adding the second stage to a run whose detector is trained. It works on the run's checkpoints, so it can resume."""

import math
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from rstyolo.backends.torch import TorchBackend, TorchRefiner
from rstyolo.data.records import Dataset
from rstyolo.inference.pipeline import Pipeline
from rstyolo.models.checkpoint import load_checkpoint, load_model, save_checkpoint
from rstyolo.models.refiner import Refiner
from rstyolo.options.detect import DetectOptions
from rstyolo.options.train import TrainOptions
from rstyolo.options.val import LOWEST_CONF
from rstyolo.structures.metadata import RefinerSettings
from rstyolo.training.calibration import calibrate
from rstyolo.training.preparation import RunSetup
from rstyolo.training.refiner.fitting import Budget, RefinerTrainer
from rstyolo.training.refiner.selection import Selection
from rstyolo.utils import console

TIME_SHARE = 0.35
"""The part of ``time=`` that the second stage gets."""

_PIXELS_A_STEP = 120_000  # one step for so many pixels that the detector learnt from; half as many cost 0.01 mAP
_FEWEST_STEPS, _MOST_STEPS = 10, 30_000
_FROZEN_STEPS = 6000  # with refine=only
_STEPS_A_SECOND = 40  # a guess, which only sets the learning rate of a run that has a time limit
_CLOSING_PASSES = 4  # selection and the last validation take about as long as so many passes over the validation split


def _budget(options: TrainOptions, pixels: int, seconds: float | None) -> Budget:
    if options.refine_steps:
        return Budget(options.refine_steps)
    if seconds is not None:
        return Budget(max(_FEWEST_STEPS, round(seconds * _STEPS_A_SECOND)), seconds)
    if options.refine == "only":
        return Budget(_FROZEN_STEPS)
    return Budget(min(max(pixels // _PIXELS_A_STEP, _FEWEST_STEPS), _MOST_STEPS))


def _new_refiner(classes: int, start: dict[str, torch.Tensor]) -> Refiner:
    refiner = Refiner(classes)
    refiner.load_state_dict(refiner.state_dict() | start)
    return refiner


def _describe(settings: RefinerSettings, dataset: Dataset) -> None:
    weights = list(zip(dataset.names, settings.box_weights, settings.angle_weights, strict=True))
    if unrefined := [name for name, box, _ in weights if not box]:
        console.note(f"Left unrefined, since validation shows no safe gain: {', '.join(unrefined)}")
    if unturned := [name for name, box, angle in weights if box and not angle and name not in dataset.round]:
        console.note(f"The detector's angle is kept, since validation shows it is no worse: {', '.join(unturned)}")


def add_second_stage(weights: Path, setup: RunSetup, device: torch.device, seconds: float | None) -> None:
    """Train a second stage for ``best.pt`` in the folder ``weights``, and store it there and in ``last.pt``.

    ``seconds`` is the time that is left, if the run has a limit.
    """
    options, dataset, samples = setup.options, setup.dataset, setup.samples
    best, last = weights / "best.pt", weights / "last.pt"
    detector, meta = load_model(best)
    last_detector, last_meta, stored = load_checkpoint(last)
    detector.refiner = last_detector.refiner = None  # of an earlier, shorter run
    meta, last_meta = replace(meta, refiner=None), replace(last_meta, refiner=None)
    state: dict[str, Any] = stored or {}

    started = time.monotonic()
    validation = DetectOptions(conf=LOWEST_CONF)
    selection = Selection(Pipeline(TorchBackend(detector, meta, device), validation, quiet=True), dataset)
    if not meta.calibration:  # a stock model has none yet
        matches = selection.unrefined.matches
        meta = replace(meta, calibration=calibrate(matches.strength, matches.angle_error))
    if seconds is not None:
        seconds = max(seconds - (1 + _CLOSING_PASSES) * (time.monotonic() - started), seconds / 4)
    pixels = len(state.get("rows", ())) * len(samples) * math.prod(meta.input_size)
    refiner = _new_refiner(len(meta.names), state.get("refiner_start") or {})
    trainer = RefinerTrainer(refiner, detector, meta, options, device, _budget(options, pixels, seconds))
    if state.get("refiner"):
        trainer.load_state_dict(state["refiner"])

    def save_last() -> None:
        save_checkpoint(last, last_detector, last_meta, training=state | {"refiner": trainer.state_dict()})

    console.note("Training the second stage")
    trainer.train(samples, [dataset.names.index(name) for name in dataset.round], save_last)
    save_last()
    settings, metrics = selection.choose(TorchRefiner(refiner, device))
    if start := state.get("refiner_start"):  # a short run can spoil a second stage that was good already
        untouched = _new_refiner(len(meta.names), start)
        start_settings, start_metrics = selection.choose(TorchRefiner(untouched, device))
        if (start_metrics.map or 0) > (metrics.map or 0):
            console.note("The starting model's second stage scores higher, so it is kept")
            refiner, settings, metrics = untouched, start_settings, start_metrics
    console.note(f"The second stage had {trainer.step} steps in {trainer.seconds:.0f} s")
    _describe(settings, dataset)
    if meta.heading or any(settings.box_weights + settings.score_weights):
        detector.refiner = last_detector.refiner = refiner
        meta = replace(meta, refiner=settings, best_conf=metrics.best_conf)
        last_meta = replace(last_meta, refiner=settings)
    save_checkpoint(best, detector, meta)
    save_last()
