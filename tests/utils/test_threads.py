import multiprocessing
import os
import threading

import pytest

from rstyolo.utils.threads import CORES, BackgroundTasks, parallel_map, usable_cores
from tests.helpers import write


@pytest.mark.parametrize(("limit", "cores"), [("50000 100000\n", 1), ("250000 100000\n", 3), ("max 100000\n", 64)])
def test_a_containers_quota_bounds_the_cores(monkeypatch, limit, cores):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    assert usable_cores(write("cpu.max", limit)) == cores


@pytest.mark.parametrize(("share", "ahead"), [(1, 3), (50, 3), (1 / 8, 8), (0, 32)])
def test_work_runs_as_far_ahead_as_its_size_allows(share, ahead):
    items = iter(range(100))
    results = parallel_map(lambda item: -item, items, workers=2, share=lambda _: share)
    assert next(results) == 0
    assert next(items) == ahead
    assert list(results) == [-item for item in range(1, 100) if item != ahead]


def _negate_some():
    assert list(parallel_map(lambda item: -item, range(3))) == [0, -1, -2]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_process_that_is_forked_while_every_core_works_still_runs_tasks():
    all_started, may_end = threading.Barrier(CORES + 1), threading.Event()
    tasks = BackgroundTasks(CORES)
    for _ in range(CORES):
        tasks.submit(1, lambda: (all_started.wait(), may_end.wait()))
    all_started.wait()
    child = multiprocessing.get_context("fork").Process(target=_negate_some, daemon=True)
    child.start()
    child.join(60)
    may_end.set()
    tasks.close()
    assert child.exitcode == 0
