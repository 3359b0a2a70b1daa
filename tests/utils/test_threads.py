import pytest

from rstyolo.utils.threads import usable_cores
from tests.helpers import write


@pytest.mark.parametrize(("limit", "cores"), [("50000 100000\n", 1), ("250000 100000\n", 3), ("max 100000\n", 64)])
def test_a_containers_quota_bounds_the_cores(monkeypatch, limit, cores):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    assert usable_cores(write("cpu.max", limit)) == cores
