"""Runs a function once for each device, through the process launcher that torchrun is built on.

The processes run this module, not the user's script, so a script needs no ``if __name__ == "__main__"``.
"""

import logging
import os
import pickle
import signal
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import cloudpickle
import torch
from torch.distributed.elastic.multiprocessing import DefaultLogsSpecs, SignalException, start_processes

from rstyolo.backends.devices import torch_device
from rstyolo.training.distributed import ProcessWorld, join_world
from rstyolo.utils.allocator import keep_freed_memory
from rstyolo.utils.errors import UserError, user_errors

T = TypeVar("T")
_TASK, _RESULT, _FAILURE = "task.pickle", "result.pickle", "failure.pickle"
_LAUNCHER_SIGNALS = ("SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT")


def launch(function: Callable[[ProcessWorld], T], devices: str) -> T:
    """Return what ``function`` returns on rank 0. The first rank that fails ends all, and its error is raised here."""
    count = len([torch_device(name) for name in devices.split(",")])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        try:
            (folder / _TASK).write_bytes(cloudpickle.dumps(function))
        except (TypeError, pickle.PicklingError) as error:
            raise UserError(f"with several devices, callbacks are copied to other processes: {error}") from None
        exit_codes = _run_processes(folder, devices, count)
        if (folder / _FAILURE).exists():
            raise pickle.loads((folder / _FAILURE).read_bytes())
        if exit_codes:
            raise UserError(f"a training process was killed, perhaps for lack of memory; exit codes: {exit_codes}")
        return pickle.loads((folder / _RESULT).read_bytes())


def _environment(rank: int, count: int) -> dict[str, str]:
    defaults = {"OMP_NUM_THREADS": str(max(1, torch.get_num_threads() // count))}
    if sys.platform == "linux":
        defaults["GLOO_SOCKET_IFNAME"] = "lo"  # listen on this machine only
    place = {"RANK": str(rank), "LOCAL_RANK": str(rank), "WORLD_SIZE": str(count)}
    return {**defaults, **os.environ, **place, "PYTHONPATH": os.pathsep.join(sys.path)}


@contextmanager
def _contained_launcher() -> Iterator[None]:
    """Silence the launcher's log, which would bury the failing rank's message, and undo its signal handlers."""
    with ExitStack() as stack:
        logger = logging.getLogger("torch.distributed.elastic.multiprocessing.api")
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL)
        if threading.current_thread() is threading.main_thread():
            for number in signal.Signals:
                if number.name in _LAUNCHER_SIGNALS:
                    stack.callback(signal.signal, number, signal.getsignal(number))
        yield


def _run_processes(folder: Path, devices: str, count: int) -> dict[int, int]:
    """Wait for the processes, and return the exit codes of those that failed, by rank."""
    with _contained_launcher():
        processes = start_processes(
            name="train",
            entrypoint=sys.executable,
            args=dict.fromkeys(range(count), ("-m", __name__, str(folder), devices)),
            envs={rank: _environment(rank, count) for rank in range(count)},
            logs_specs=DefaultLogsSpecs(log_dir=str(folder / "logs")),
        )
        try:
            outcome = processes.wait(period=0.1)
        except SignalException:
            raise KeyboardInterrupt from None
        finally:
            processes.close()
    failures = outcome.failures if outcome else {}
    return {rank: failure.exitcode for rank, failure in failures.items()}


def _run_rank(folder: Path, devices: str) -> None:
    keep_freed_memory()
    try:
        with user_errors(), join_world(devices, (folder / "rendezvous").as_uri()) as world:
            result = pickle.loads((folder / _TASK).read_bytes())(world)
            if world.is_main:
                (folder / _RESULT).write_bytes(pickle.dumps(result))
    except Exception as error:
        if not isinstance(error, UserError):
            error = RuntimeError(f"training failed on rank {os.environ['RANK']}:\n{traceback.format_exc()}")
        # Only the first failure is the cause: the other ranks then fail because this one has gone.
        with suppress(FileExistsError), (folder / _FAILURE).open("xb") as file:
            pickle.dump(error, file)
        os._exit(1)  # an orderly exit may wait for the other ranks


if __name__ == "__main__":
    _run_rank(folder=Path(sys.argv[1]), devices=sys.argv[2])
