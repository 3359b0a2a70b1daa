"""The checks of ``make gpu-check``, which run where there is a GPU, and its reporting, which always runs."""

import pytest

from benchmarks.gpu_check.checks import CHECKS, Check, Skip
from benchmarks.gpu_check.report import render, run_check
from benchmarks.gpu_check.workspace import Workspace
from rstyolo.backends.devices import select_device, torch_problem


@pytest.fixture(scope="module")
def space(tmp_path_factory):
    device = select_device(None, torch_problem)
    if device == "cpu":
        pytest.skip("needs a GPU")
    return Workspace(device, tmp_path_factory.mktemp("gpu"))


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.name)
def test_on_the_gpu(check, space):
    outcome = run_check(check, space)
    if outcome.status == "skipped":
        pytest.skip(outcome.detail)
    assert outcome.status == "passed", outcome.trace


def test_the_report_names_what_passed_failed_and_was_skipped():
    def refuse(space):
        raise Skip("one GPU only")

    checks = [
        Check("good", lambda space: "mAP 0.9", needs=("json",)),
        Check("bad", lambda space: 1 / 0, needs=()),
        Check("engine", lambda space: "unreached", needs=("json", "no_such_runtime")),
        Check("pair", refuse, needs=()),
    ]
    report = render(["Device: cpu"], [run_check(check, None) for check in checks])
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in report.splitlines() if line.startswith("|")]
    assert [(name, status, detail) for name, status, _, detail in rows[2:]] == [
        ("good", "passed", "mAP 0.9"),
        ("bad", "FAILED", "ZeroDivisionError: division by zero"),
        ("engine", "skipped", "it needs no_such_runtime"),
        ("pair", "skipped", "one GPU only"),
    ]
    assert "Traceback" in report
