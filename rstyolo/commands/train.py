"""``rstyolo train``."""

from dataclasses import dataclass, replace
from pathlib import Path

from rstyolo.backends.devices import choose_device
from rstyolo.data.dataset import load_dataset, store_split
from rstyolo.evaluation.metrics import Metrics
from rstyolo.evaluation.table import print_table
from rstyolo.loading import cached_onnx
from rstyolo.models.checkpoint import load_model
from rstyolo.options.train import TrainOptions
from rstyolo.training.arguments import find_last, resumed_options, write_arguments
from rstyolo.training.distributed import World, joining, launch, launched
from rstyolo.training.history import trackers
from rstyolo.training.job import prepare
from rstyolo.training.pictures import draw_first_batch
from rstyolo.training.trainer import Trainer
from rstyolo.training.validation import validate
from rstyolo.utils import console
from rstyolo.utils.errors import UserError, sigterm_as_interrupt
from rstyolo.utils.files import new_run_folder
from rstyolo.visualize.plots.curves import plot_results
from rstyolo.visualize.plots.labels import input_gains, plot_labels
from rstyolo.visualize.plots.validation import write_report


@dataclass(frozen=True)
class TrainResult:
    """Where a run lies, and how its best weights score."""

    folder: Path
    best: Path
    last: Path
    metrics: Metrics
    skipped: tuple[Path, ...] = ()


def run(options: TrainOptions) -> TrainResult | None:
    """Train, or resume, a run. Among several processes, only the first returns a result."""
    if options.data is None and not options.resume:
        raise UserError("train needs data=: a data YAML, a folder of labelled images, or shapes.yaml to try it out")
    last = find_last(options) if options.resume else None
    settled = resumed_options(options, last.absolute().parents[1]) if last else options
    with console.verbosity(settled.verbose), sigterm_as_interrupt():
        if "," in (settled.device or "") and not launched():
            return _run_on_several(options, settled, last)
        with joining(settled.device) as world, console.verbosity(world.rank == 0):
            return _run_here(settled, world, last)


def _folder(options: TrainOptions, last: Path | None) -> Path:
    return (
        last.absolute().parents[1]
        if last
        else new_run_folder(options.project, options.name or "train", options.exist_ok)
    )


def _run_on_several(options: TrainOptions, settled: TrainOptions, last: Path | None) -> TrainResult:
    folder = _folder(options, last)
    write_arguments(folder / "launch.yaml", options, only_given=True)
    place = {"project": folder.parent, "name": folder.name, "exist_ok": True, "cfg": folder / "launch.yaml"}
    try:
        launch(["train", *(f"{key}={value}" for key, value in place.items())], settled.device or "")
    finally:
        (folder / "launch.yaml").unlink()
    best, settled = folder / "weights/best.pt", resumed_options(TrainOptions(), folder)
    device = choose_device((settled.device or "").split(",")[0])
    _, metrics = validate(*load_model(best), load_dataset(settled, ("val",)), device)
    return TrainResult(folder, best, best.with_name("last.pt"), metrics)


def _run_here(options: TrainOptions, world: World, last: Path | None) -> TrainResult | None:
    job = prepare(options, world, last)
    options, dataset = job.options, job.dataset
    folder = world.broadcast(_folder(options, last) if world.rank == 0 else Path())
    trainer = Trainer(job, world, folder)
    if world.rank:
        trainer.run(lambda row: None)
        return None

    for scratch in (*folder.glob(".partial-*"), *folder.glob("weights/.partial-*")):  # left by a kill
        scratch.unlink()
    split = store_split(dataset, folder)
    write_arguments(folder / "args.yaml", replace(options, data=str(split), path=None) if split else options)
    sizes = f"{len(job.samples)} {'tiles' if job.meta.tile else 'images'} at {job.meta.imgsz} px"
    console.note(f"Training {options.model} on {sizes}, batch {options.batch}, on {world.device}, in {folder}")
    if trainer.rows:
        console.note(f"Resuming after epoch {len(trainer.rows)}; epochs=N makes a run longer")
    elif options.plots:
        scenes = dataset.splits["train"]
        plot_labels(folder / "labels.jpg", dataset, scenes, input_gains(scenes, job.meta.imgsz, job.meta.tile))
        draw_first_batch(folder / "train_batch0.jpg", trainer.batches)
    with trackers(options.loggers, folder) as log:
        try:
            trainer.run(log)
        except (KeyboardInterrupt, OSError):
            console.warn(f"training stopped; go on with: rstyolo train resume model={trainer.last}")
            raise

    detections, metrics = validate(*load_model(trainer.best), dataset, world.device)
    write_report(folder, dataset.splits["val"], detections, metrics, job.meta.imagery, options.plots)
    if options.plots:
        plot_results(folder / "results.csv")
    if world.device.type == "cpu":
        with console.verbosity(False):
            cached_onnx(trainer.best)  # while torch is loaded anyway, so that the first prediction starts at once
    print_table(metrics)
    console.note(f"Best weights: {trainer.best}")
    return TrainResult(folder, trainer.best, trainer.last, metrics, dataset.skipped)
