"""``rstyolo train``."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from rstyolo.data.dataset import load_dataset, store_split
from rstyolo.evaluation.metrics import Metrics
from rstyolo.evaluation.table import print_table
from rstyolo.loading import cached_onnx
from rstyolo.models.checkpoint import load_model, save_checkpoint
from rstyolo.options.train import TrainOptions
from rstyolo.training.arguments import write_arguments
from rstyolo.training.callbacks import Callbacks, check_events
from rstyolo.training.distributed import ProcessWorld, is_launched, join_world
from rstyolo.training.loggers import import_logger, open_loggers
from rstyolo.training.pictures import draw_first_batch
from rstyolo.training.preparation import RunSetup, prepare, seeded
from rstyolo.training.refiner.frozen import prepare_frozen
from rstyolo.training.refiner.stage import TIME_SHARE, add_second_stage
from rstyolo.training.resume import SPLITS, find_last, folder_of, resumed_dataset, resumed_options
from rstyolo.training.trainer import Trainer
from rstyolo.training.validation import validate
from rstyolo.utils import console
from rstyolo.utils.errors import UserError
from rstyolo.utils.files import DEFAULT_PROJECT
from rstyolo.utils.run_folder import recording, run_folder
from rstyolo.visualize.plots.curves import plot_results
from rstyolo.visualize.plots.labels import input_gains, plot_labels
from rstyolo.visualize.plots.validation import PLOT_FILES, write_report

_RUN_FILES = ("args.yaml", "results.csv", "weights/best.pt", "weights/last.pt", "weights/epoch[0-9]*.pt")
_PLOT_FILES = ("results.png", "labels.jpg", "train_batch0.jpg")
_REPORT_FILES = ("metrics.json", *PLOT_FILES)
_SPLIT_FILES = ("data.yaml", "train.txt", "val.txt")


@dataclass(frozen=True)
class TrainResult:
    """Where a run lies, and how its best weights score."""

    folder: Path
    best: Path
    last: Path
    metrics: Metrics
    skipped: tuple[Path, ...] = ()


def run(options: TrainOptions, callbacks: Callbacks | None = None) -> TrainResult | None:
    """Train, or resume, a run. Under torchrun, only the main process returns a result.

    ``callbacks`` maps the names in ``training.callbacks.EVENTS`` to functions that take the ``Trainer``.
    """
    callbacks = callbacks or {}
    check_events(callbacks)
    if options.data is None and not options.resume:
        raise UserError("train needs data=: a data YAML, a folder of labelled images, or shapes.yaml to try it out")
    last = None
    if options.resume:
        last = find_last(options)
        options = resumed_options(options, folder_of(last))
    for name in options.loggers:
        import_logger(name)
    run_rank = partial(_run_rank, options, last, callbacks)
    if options.device and "," in options.device and not is_launched():
        from rstyolo.training.launcher import launch  # torch's launcher is slow to import

        try:
            return launch(run_rank, options.device)
        except KeyboardInterrupt:
            project = options.project or DEFAULT_PROJECT
            console.warn(f"training stopped; go on with: rstyolo train resume project={project}")
            raise
    with join_world(options.device) as world:
        return run_rank(world)


def _run_rank(
    options: TrainOptions, last: Path | None, callbacks: Callbacks, world: ProcessWorld
) -> TrainResult | None:
    with console.verbosity(options.verbose and world.is_main), seeded(options.seed):
        with world.local_main_first():  # so that data is generated, weights are fetched and tiles are cut once
            dataset = resumed_dataset(options, folder_of(last)) if last else load_dataset(options, SPLITS, options.seed)
            frozen = options.refine == "only"
            setup = prepare_frozen(options, dataset, last) if frozen else prepare(options, dataset, world, last)
        if frozen:
            return _run_frozen(setup, world, last) if world.is_main else None
        if not world.is_main:
            _train_stages(Trainer(setup, world, world.broadcast(Path()), callbacks))
            return None
        with _open_run_folder(setup, last) as folder, open_loggers(options.loggers, folder) as log_callbacks:
            trainer = Trainer(setup, world, world.broadcast(folder), callbacks)
            trainer.callbacks["on_fit_epoch_end"] += log_callbacks
            _introduce(trainer)
            with _advice_to_resume(trainer.last):
                _train_stages(trainer)
            result = _report(setup, folder, world)
            trainer.val_metrics = result.metrics
            trainer.run_callbacks("on_train_end")
            return result


def _run_frozen(setup: RunSetup, world: ProcessWorld, last: Path | None) -> TrainResult:
    with _open_run_folder(setup, last) as folder:
        weights = folder / "weights"
        console.note(f"Training a second stage for {setup.options.model}, on {world.device}, in {folder}")
        if not last:
            save_checkpoint(weights / "best.pt", setup.model, setup.meta)
            save_checkpoint(weights / "last.pt", setup.model, setup.meta, {"refiner_start": setup.refiner_start})
        hours = setup.options.time
        with _advice_to_resume(weights / "last.pt"):
            add_second_stage(weights, setup, world.device, seconds=hours and hours * 3600)
        return _report(setup, folder, world)


@contextmanager
def _advice_to_resume(last: Path) -> Iterator[None]:
    try:
        yield
    except (KeyboardInterrupt, OSError):
        if last.exists():
            console.warn(f"training stopped; go on with: rstyolo train resume model={last}")
        raise


def _train_stages(trainer: Trainer) -> None:
    """Train the detector on every rank, then the second stage on the main one. Together they have ``time=``."""
    options = trainer.args
    if not options.refine or options.supervision == "hbb":  # the second stage needs rotated labels
        trainer.train(hours=options.time)
        return
    trainer.train(hours=options.time and options.time * (1 - TIME_SHARE))
    if trainer.world.is_main:
        seconds = None
        if options.time:
            limit = options.time * 3600
            seconds = max(limit - trainer.elapsed, limit * TIME_SHARE / 4)  # the detector may have run over
        add_second_stage(trainer.best.parent, trainer.setup, trainer.device, seconds)


@contextmanager
def _open_run_folder(setup: RunSetup, last: Path | None) -> Iterator[Path]:
    """Make or find the run's folder, and store in it what a resume needs beside the checkpoint."""
    options = setup.options
    writes: tuple[str, ...] = _RUN_FILES + _PLOT_FILES + _REPORT_FILES
    if setup.dataset.made_split is not None:
        writes += _SPLIT_FILES
    if last:
        opened = recording(folder_of(last), writes)
    else:
        inputs = [Path(str(name)).expanduser() for name in (options.model, options.pretrained)]
        opened = run_folder(options.project, options.name or "train", options.exist_ok, writes, reads=inputs)
    with opened as folder:
        for scratch in (*folder.glob(".partial-*"), *folder.glob("weights/.partial-*")):  # left by a kill
            scratch.unlink()
        if split := store_split(setup.dataset, folder):
            options = replace(options, data=str(split), path=None)
        write_arguments(folder, options)
        yield folder


def _introduce(trainer: Trainer) -> None:
    """Say what is trained, and draw the labels and the first batch."""
    options, meta, folder = trainer.args, trainer.meta, trainer.save_dir
    inputs = f"{len(trainer.setup.samples)} {'tiles' if meta.tile else 'images'} at {meta.imgsz} px"
    precision = str(trainer.step.dtype).removeprefix("torch.")
    console.note(
        f"Training {options.model} on {inputs}, batch {options.batch}, {trainer.device}, {precision}, in {folder}"
    )
    if trainer.history.rows:
        console.note(f"Resuming after epoch {len(trainer.history.rows)}; epochs=N makes a run longer")
    elif options.plots:
        dataset = trainer.setup.dataset
        scenes = dataset.splits["train"]
        plot_labels(folder / "labels.jpg", dataset, scenes, input_gains(scenes, meta.imgsz, meta.tile))
        draw_first_batch(folder / "train_batch0.jpg", trainer.train_set)


def _report(setup: RunSetup, folder: Path, world: ProcessWorld) -> TrainResult:
    """Score the best weights as they were saved, and write the metrics and the plots."""
    dataset, plots = setup.dataset, setup.options.plots
    best, results = folder / "weights/best.pt", folder / "results.csv"
    model, meta = load_model(best)
    samples, detections, metrics = validate(model, meta, dataset, world.device)
    write_report(folder, samples, detections, metrics, meta.imagery, plots)
    if plots and results.exists():
        plot_results(results)
    if world.device.type == "cpu":
        with console.verbosity(False):
            cached_onnx(best)  # while torch is loaded anyway, so that the first prediction starts at once
    print_table(metrics)
    console.note(f"Best weights: {best}")
    return TrainResult(
        folder=folder, best=best, last=best.with_name("last.pt"), metrics=metrics, skipped=dataset.skipped
    )
