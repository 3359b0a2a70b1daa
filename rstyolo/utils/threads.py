"""Overlapping the stages of a job. Every queue is bounded, so memory stays flat."""

import contextvars
import math
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from pathlib import Path
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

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

_LONGEST_BACKLOG = 32
_END: Any = object()


@cache
def _free_cores(process_id: int) -> SimpleQueue[int]:
    """A forked process gets its own: the threads that held some of its parent's will never give them back."""
    cores = SimpleQueue[int]()
    for core in range(CORES):
        cores.put(core)
    return cores


def _on_a_core(task: Callable[..., R], *arguments: object) -> R:
    """Run a task once a core is free. More threads than cores would mostly pass the interpreter's lock back and forth.

    So a task must not wait for another.
    """
    cores = _free_cores(os.getpid())
    core = cores.get()
    try:
        return task(*arguments)
    finally:
        cores.put(core)


class _Backlog(Generic[R]):
    """Tasks in order. It holds one more than it has workers, or many small ones, so that no worker waits between two.

    A task's ``share`` is the part that it takes of the memory that a backlog may hold.
    """

    def __init__(self, workers: int) -> None:
        self.pool, self._workers = ThreadPoolExecutor(workers), workers
        self._tasks = deque[tuple[Future[R], float]]()

    def __bool__(self) -> bool:
        return bool(self._tasks)

    def add(self, share: float, task: Callable[..., R], *arguments: object) -> None:
        self._tasks.append((self.pool.submit(_on_a_core, task, *arguments), max(share, 1 / _LONGEST_BACKLOG)))

    def is_full(self) -> bool:
        return len(self._tasks) > self._workers and sum(share for _, share in self._tasks) >= 1

    def has_result(self) -> bool:
        return bool(self._tasks) and self._tasks[0][0].done()

    def next_result(self) -> R:
        return self._tasks.popleft()[0].result()


def parallel_map(
    function: Callable[[T], R], items: Iterable[T], workers: int = WORKERS, share: Callable[[T], float] = lambda _: 1
) -> Generator[R, None, None]:
    """Yield ``function`` of each item, in order, working ahead on other threads: farther where ``share`` is small."""
    backlog = _Backlog[R](workers)
    try:
        for item in items:
            backlog.add(share(item), function, item)
            while backlog.is_full():
                yield backlog.next_result()
        while backlog:
            yield backlog.next_result()
    finally:
        backlog.pool.shutdown(cancel_futures=True)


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
        self._backlog = _Backlog[object](workers)

    def submit(self, share: float, task: Callable[..., object], *arguments: object) -> None:
        """Queue a task, first waiting while too many are unfinished. More may be where their ``share`` is small."""
        while self._backlog.is_full() or self._backlog.has_result():
            self._backlog.next_result()
        self._backlog.add(share, task, *arguments)

    def close(self) -> None:
        """Finish the queued tasks and end the threads."""
        self._backlog.pool.shutdown()
        while self._backlog:
            self._backlog.next_result()
