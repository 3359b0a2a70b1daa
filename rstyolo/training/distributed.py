"""Several processes that train one model."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import torch
import torch.distributed as dist

from rstyolo.backends.devices import choose_device
from rstyolo.utils.errors import UserError

T = TypeVar("T")
_MEETING_PLACE = "RSTYOLO_RENDEZVOUS"


@dataclass(frozen=True)
class World:
    """This process's place among those that train. Rank 0 validates, prints and writes."""

    device: torch.device
    rank: int = 0
    size: int = 1

    def broadcast(self, value: T) -> T:
        """Return rank 0's value on every rank."""
        box = [value]
        if self.size > 1:
            dist.broadcast_object_list(box)
        return box[0]

    def mean(self, values: torch.Tensor) -> torch.Tensor:
        """Return the mean of a tensor over the ranks."""
        total = values.clone()
        if self.size > 1:
            dist.all_reduce(total)
        return total / self.size


def launched() -> bool:
    """Tell whether torchrun or ``launch`` started this process."""
    return {"RANK", "WORLD_SIZE", "LOCAL_RANK"} <= os.environ.keys()


@contextmanager
def joining(devices: str | None) -> Iterator[World]:
    """Yield a team of one or, in a launched process, the team that it belongs to."""
    if not launched():
        yield World(choose_device(devices))
        return
    rank, size, local = (int(os.environ[name]) for name in ("RANK", "WORLD_SIZE", "LOCAL_RANK"))
    names = devices.split(",") if devices else [str(local) if torch.cuda.is_available() else "cpu"]
    device = choose_device(names[local % len(names)])
    if device.type == "cuda":
        torch.cuda.set_device(device)
    backend = "nccl" if device.type == "cuda" and dist.is_nccl_available() else "gloo"
    patience = dist.constants.default_pg_timeout * 8  # the others wait while rank 0 cuts tiles or validates
    dist.init_process_group(backend, os.environ.get(_MEETING_PLACE), patience, size, rank)
    try:
        yield World(device, rank, size)
    finally:
        dist.destroy_process_group()


def launch(arguments: list[str], devices: str) -> None:
    """Run ``rstyolo`` with these arguments once for each device, and end them all if one fails or we are ended."""
    count = len([choose_device(name) for name in devices.split(",")])
    with tempfile.TemporaryDirectory() as folder:
        shared = {"OMP_NUM_THREADS": str(max(1, torch.get_num_threads() // count))}
        shared |= {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}  # listen on this machine only
        shared |= {**os.environ, "WORLD_SIZE": str(count), _MEETING_PLACE: (Path(folder) / "rendezvous").as_uri()}
        command = [sys.executable, "-m", "rstyolo", *arguments]
        ranks = [subprocess.Popen(command, env=shared | {"RANK": r, "LOCAL_RANK": r}) for r in map(str, range(count))]
        try:
            while None in (codes := [rank.poll() for rank in ranks]) and not any(codes):
                time.sleep(0.2)
        finally:
            for rank in ranks:
                rank.send_signal(signal.SIGTERM)
                rank.wait()
    if any(codes):
        raise UserError("a training process failed; its message is above")
