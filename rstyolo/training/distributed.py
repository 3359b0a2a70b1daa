"""Several processes that train one model: each one's place among them, and what they exchange."""

import gc
import importlib
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import TypeVar

import torch
import torch.distributed as dist

from rstyolo.backends.devices import torch_device

T = TypeVar("T")
_LONGEST_WAIT = timedelta(hours=4)  # the others wait while rank 0 cuts tiles or validates


@dataclass(frozen=True)
class ProcessWorld:
    """This process's place among those that train."""

    device: torch.device
    rank: int = 0
    size: int = 1
    local_rank: int = 0  # among the processes of this machine

    @property
    def is_main(self) -> bool:
        """Whether this is the process that validates, prints and writes."""
        return self.rank == 0

    def broadcast(self, value: T) -> T:
        """Return the main process's value on every rank."""
        values = [value]
        if self.size > 1:
            dist.broadcast_object_list(values)
        return values[0]

    def mean(self, values: torch.Tensor) -> torch.Tensor:
        """Return the mean of a tensor over the ranks, on the CPU."""
        total = values.to(self.device, copy=True)
        if self.size > 1:
            dist.all_reduce(total)
        return total.cpu() / self.size

    @contextmanager
    def local_main_first(self) -> Iterator[None]:
        """Let one process of each machine run the block before the others, which then find its work in the cache."""
        if self.size > 1 and self.local_rank > 0:
            dist.barrier()
        yield
        if self.size > 1 and self.local_rank == 0:
            dist.barrier()


def is_launched() -> bool:
    """Tell whether a launcher such as torchrun started this process."""
    return {"RANK", "WORLD_SIZE", "LOCAL_RANK"} <= os.environ.keys()


@contextmanager
def join_world(devices: str | None, init_method: str = "env://") -> Iterator[ProcessWorld]:
    """Yield a world of one or, in a launched process, the world that it belongs to."""
    if not is_launched():
        yield ProcessWorld(torch_device(devices))
        return
    rank = int(os.environ["RANK"])
    size = int(os.environ["WORLD_SIZE"])
    local_rank = int(os.environ["LOCAL_RANK"])
    if devices:
        names = devices.split(",")
        device = torch_device(names[local_rank % len(names)])
    else:
        device = torch_device(str(local_rank) if torch.cuda.is_available() else "cpu")
    if device.type == "cuda":
        torch.cuda.set_device(device)
    backend = "nccl" if device.type == "cuda" and dist.is_nccl_available() else "gloo"
    # Torch imports this later, and it would keep the group in its default arguments. A group that is never freed
    # keeps its threads, which then abort the process as Python exits.
    importlib.import_module("torch.distributed.nn")
    # The launcher ends the others when one fails. A handler written in Python would never run inside a collective.
    handler = signal.signal(signal.SIGTERM, signal.SIG_DFL)
    try:
        dist.init_process_group(backend, init_method, timeout=_LONGEST_WAIT, world_size=size, rank=rank)
        yield ProcessWorld(device, rank=rank, size=size, local_rank=local_rank)
        gc.collect()  # DistributedDataParallel holds the group too
        dist.destroy_process_group()  # not after an error: it would wait for ranks that wait for this one
    finally:
        signal.signal(signal.SIGTERM, handler)
