"""Settings of the whole process. Only the command line makes them: a library call leaves its caller's process alone."""

import gc
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager

from rstyolo.utils.threads import CORES


@contextmanager
def sigterm_as_interrupt() -> Iterator[None]:
    """Let SIGTERM unwind the stack as Ctrl-C does, so that files are closed and child processes are ended."""
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


@contextmanager
def fast_imports() -> Iterator[None]:
    """Keep the garbage collector away from what the block imports. Modules live until exit, so scans only cost time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def tune_for(mode: str) -> None:
    """Set threads and the allocator for a mode. Call it before NumPy is imported."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy's work here is small, and its idle threads spin
    if (os.cpu_count() or 1) > 2 * CORES:  # torch would start a thread for each of the host's physical cores
        os.environ.setdefault("OMP_NUM_THREADS", str(CORES))
    from rstyolo.utils.allocator import keep_freed_frames, keep_freed_memory

    if mode == "train":
        keep_freed_memory()
    else:
        keep_freed_frames()
