"""The figures of each epoch: ``results.csv``, and the experiment trackers that the user asked for."""

import csv
import importlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from rstyolo.evaluation.metrics import Metrics
from rstyolo.utils.errors import UserError
from rstyolo.utils.files import atomic_write

Row = dict[str, float | None]
FITNESS = "metrics/mAP50-95(B)"
_COLUMNS = {
    "metrics/precision(B)": "precision",
    "metrics/recall(B)": "recall",
    "metrics/mAP50(B)": "map50",
    FITNESS: "map",
    "metrics/mae_theta": "mae_theta",
    "metrics/rmse_theta": "rmse_theta",
}
_TRACKERS = {"tensorboard": "torch.utils.tensorboard", "mlflow": "mlflow", "wandb": "wandb"}


def metric_columns(metrics: Metrics | None) -> Row:
    """Return the validation columns, empty for an epoch that was not validated. Angles are in radians."""
    values = {column: getattr(metrics, name, None) for column, name in _COLUMNS.items()}
    return {column: None if value is None else float(value) for column, value in values.items()}


def write_results(path: Path, rows: Sequence[Row]) -> None:
    """Write the whole file anew, so that it never holds an epoch twice or a part of one."""
    with atomic_write(path) as scratch, scratch.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerows(rows[:1])
        writer.writerows(["" if value is None else f"{value:.6g}" for value in row.values()] for row in rows)


@contextmanager
def trackers(names: Sequence[str], folder: Path) -> Iterator[Callable[[Row], None]]:
    """Open the named trackers, as the user's own settings for them say, and yield a function that logs a row to all."""
    sinks: list[Callable[[dict[str, float], int], object]] = []
    with ExitStack() as stack:
        for name in names:
            if name not in _TRACKERS:
                raise UserError(f"loggers={name} is unknown; choose from {', '.join(_TRACKERS)}")
            try:
                module = importlib.import_module(_TRACKERS[name])
            except ImportError:
                raise UserError(f"loggers={name} needs its package: pip install {name}") from None
            if name == "tensorboard":
                writer = stack.enter_context(module.SummaryWriter(str(folder)))
                sinks.append(lambda values, step, to=writer: [to.add_scalar(*item, step) for item in values.items()])  # type: ignore[misc]
            elif name == "mlflow":
                stack.enter_context(module.start_run(run_name=folder.name))
                sinks.append(module.log_metrics)
            else:
                sinks.append(stack.enter_context(module.init(name=folder.name, dir=str(folder))).log)

        def log(row: Row) -> None:
            values = {name.removesuffix("(B)"): value for name, value in row.items() if value is not None}
            step = int(values.pop("epoch"))
            for sink in sinks:
                sink(values, step)

        yield log
