"""Test and time rstyolo on this machine's GPU, and write one report. The exit status is 1 if a check fails."""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.gpu_check.checks import CHECKS
from benchmarks.gpu_check.report import Outcome, describe_machine, render, run_check
from benchmarks.gpu_check.timing import TIMINGS
from benchmarks.gpu_check.workspace import Workspace
from rstyolo.backends.devices import select_device, torch_problem
from rstyolo.utils import console
from rstyolo.utils.errors import UserError, user_errors

_LAST_START = 8 * 60  # seconds; on a GPU no check starts later, so that the whole takes under ten minutes


def _choose_device(name: str | None) -> str:
    device = select_device(name, torch_problem)
    if device == "cpu" and name is None:
        raise UserError("there is no GPU that torch can use. To try the checks on the CPU: make gpu-check device=cpu")
    return device


def check_all(device: str, report: Path) -> list[Outcome]:
    """Run every check. The report is written after each, so that it survives a crash."""
    started = time.monotonic()
    machine = describe_machine(device)
    report.parent.mkdir(parents=True, exist_ok=True)
    outcomes = []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        os.environ["RSTYOLO_CACHE"] = str(Path(folder, "cache"))
        space = Workspace(device, Path(folder))
        for check in CHECKS + TIMINGS:
            if device != "cpu" and time.monotonic() - started > _LAST_START:
                outcome = Outcome(check.name, "skipped", "the ten minutes are nearly over")
            else:
                with console.verbosity(False):
                    outcome = run_check(check, space)
            outcomes.append(outcome)
            console.note(f"{outcome.status:8}{outcome.name}: {outcome.detail}")
            report.write_text(render(machine, outcomes), "utf-8")
    return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", help="cpu, mps or the index of a GPU; the first GPU that works if not given")
    parser.add_argument("--report", type=Path, default=Path("runs/gpu-check.md"))
    arguments = parser.parse_args()
    try:
        with user_errors():
            outcomes = check_all(_choose_device(arguments.device), arguments.report)
    except UserError as error:
        sys.exit(f"Error: {error}")
    statuses = [outcome.status for outcome in outcomes]
    counts = ", ".join(f"{statuses.count(status)} {status.lower()}" for status in ("passed", "FAILED", "skipped"))
    console.note(f"{counts}. The report is {arguments.report}")
    sys.exit("FAILED" in statuses or "passed" not in statuses)


if __name__ == "__main__":
    main()
