"""Overlapping the stages of a job. Every queue is bounded, so memory stays flat."""

import contextvars
import math
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")


def usable_cores(limit_file: Path = Path("/sys/fs/cgroup/cpu.max")) -> int:
    """Return the cores that this process may use. A container sees all of its host's, but may have a smaller quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    try:
        quota, period = map(int, limit_file.read_text().split())
    except (OSError, ValueError):  # no such file, or "max"
        return cores
    return min(cores, math.ceil(quota / period))


CORES = usable_cores()
WORKERS = max(1, min(4, CORES // 2))
"""Threads for decoding, or for drawing and saving; the model has the other cores."""

_END: Any = object()


def parallel_map(function: Callable[[T], R], items: Iterable[T], workers: int = WORKERS) -> Generator[R, None, None]:
    """Yield ``function`` of each item, in order, working a few items ahead on other threads."""
    pool, pending = ThreadPoolExecutor(workers), deque[Future[R]]()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def prefetch(items: Generator[T, None, None], depth: int) -> Generator[T, None, None]:
    """Yield a generator's items while another thread makes the next ``depth`` of them."""
    context, pool = contextvars.copy_context(), ThreadPoolExecutor(1)

    def step() -> T:
        return context.run(lambda: next(items, _END))

    try:
        pending = deque(pool.submit(step) for _ in range(depth))
        while (item := pending.popleft().result()) is not _END:
            pending.append(pool.submit(step))
            yield item
    finally:
        pool.shutdown(cancel_futures=True)
        items.close()


class BackgroundTasks:
    """Runs tasks on other threads while the caller goes on; with one worker, in order. Errors come back to it."""

    def __init__(self, workers: int) -> None:
        self._pool, self._depth = ThreadPoolExecutor(workers), workers + 1
        self._pending: deque[Future[Any]] = deque()

    def submit(self, task: Callable[..., object], *arguments: object) -> None:
        """Queue a task, first waiting while too many are unfinished."""
        while self._pending and (len(self._pending) >= self._depth or self._pending[0].done()):
            self._pending.popleft().result()
        self._pending.append(self._pool.submit(task, *arguments))

    def close(self) -> None:
        """Finish the queued tasks and end the threads."""
        self._pool.shutdown()
        while self._pending:
            self._pending.popleft().result()
