"""Experiment trackers, as callbacks. Each follows the user's own settings, and joins a run that the user has open."""

import importlib
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from rstyolo.utils import console
from rstyolo.utils.errors import UserError

Log = Callable[[dict[str, float], int], object]
"""Takes one epoch's values and its number."""

_MODULES = {"tensorboard": "torch.utils.tensorboard", "mlflow": "mlflow", "wandb": "wandb"}
_FOLDER_STORE = "MLFLOW_ALLOW_FILE_STORE"


def _tensorboard(module: Any, folder: Path, stack: ExitStack) -> Log:
    writer = stack.enter_context(module.SummaryWriter(str(folder)))

    def log(values: dict[str, float], epoch: int) -> None:
        for name, value in values.items():
            writer.add_scalar(name, value, epoch)

    return log


def _mlflow(module: Any, folder: Path, stack: ExitStack) -> Log:
    if _FOLDER_STORE not in os.environ:  # without it, MLflow refuses the folder that the user has chosen as its store
        os.environ[_FOLDER_STORE] = "true"
        stack.callback(os.environ.pop, _FOLDER_STORE)
    if module.active_run() is None:
        stack.enter_context(module.start_run(run_name=folder.name))
    return lambda values, epoch: module.log_metrics(values, step=epoch)


def _wandb(module: Any, folder: Path, stack: ExitStack) -> Log:
    run = module.run or stack.enter_context(module.init(name=folder.name, dir=str(folder)))
    # The user's own run may be past this step, and W&B drops what comes too late. A step turns `commit` off.
    return lambda values, epoch: run.log(values | {"epoch": epoch}, step=max(epoch, run.step), commit=True)


_OPENERS = {"tensorboard": _tensorboard, "mlflow": _mlflow, "wandb": _wandb}


def import_logger(name: str) -> Any:
    """Return a tracker's module, or say how to install it."""
    try:
        return importlib.import_module(_MODULES[name])
    except ImportError:
        raise UserError(f"loggers={name} needs its package: pip install {name}") from None


def _send_epoch(name: str, log: Log, trainer: Any) -> None:
    row = trainer.history.rows[-1]
    values = {column.removesuffix("(B)"): value for column, value in row.items() if value is not None}
    epoch = int(values.pop("epoch"))
    try:
        log(values, epoch)
    except Exception as error:  # a tracker that is down must not end the training
        console.warn(f"{name} did not take epoch {epoch} ({error}); it is in {trainer.csv}")


@contextmanager
def open_loggers(names: Sequence[str], folder: Path) -> Iterator[list[Callable[[Any], None]]]:
    """Open the named trackers, and yield their callbacks for ``on_fit_epoch_end``."""
    with ExitStack() as stack:
        callbacks: list[Callable[[Any], None]] = []
        for name in dict.fromkeys(names):
            module = import_logger(name)
            try:
                log = _OPENERS[name](module, folder, stack)
            except Exception as error:  # the trackers share no base class
                raise UserError(f"loggers={name} could not start: {error}") from None
            callbacks.append(partial(_send_epoch, name, log))
        yield callbacks
