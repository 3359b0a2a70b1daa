"""Runs a check whatever happens in it, and writes the outcomes as Markdown."""

import platform
import time
import traceback
from dataclasses import dataclass
from importlib import metadata
from importlib.util import find_spec
from typing import Literal

from benchmarks.gpu_check.checks import Check, Skip
from benchmarks.gpu_check.workspace import Workspace
from benchmarks.machine import markdown, processor

_PACKAGES = ("torch", "ultralytics", "onnxruntime-gpu", "onnxruntime", "tensorrt", "numpy")


@dataclass(frozen=True)
class Outcome:
    """How one check ended."""

    name: str
    status: Literal["passed", "FAILED", "skipped"]
    detail: str
    seconds: float = 0.0
    trace: str = ""


def run_check(check: Check, space: Workspace) -> Outcome:
    """Run a check, or skip it with the names of the packages that it lacks."""
    if missing := [module for module in check.needs if find_spec(module) is None]:
        return Outcome(check.name, "skipped", f"it needs {', '.join(missing)}")
    started = time.perf_counter()
    try:
        detail = check.run(space)
    except Skip as reason:
        return Outcome(check.name, "skipped", str(reason))
    except ModuleNotFoundError as error:
        return Outcome(check.name, "skipped", f"it needs {error.name}")
    except Exception as error:
        summary = " ".join(f"{type(error).__name__}: {error}".split())[:300]
        return Outcome(check.name, "FAILED", summary, time.perf_counter() - started, traceback.format_exc())
    return Outcome(check.name, "passed", detail, time.perf_counter() - started)


def describe_machine(device: str) -> list[str]:
    """Return a line each for the device, the CPU, the system and the versions."""
    versions = [f"Python {platform.python_version()}"]
    for package in _PACKAGES:
        versions += [f"{package} {found.version}" for found in metadata.distributions(name=package)][:1]
    if device.startswith("cuda"):
        import torch

        gpu = torch.cuda.get_device_properties(device)
        device += f", {gpu.name}, compute capability {gpu.major}.{gpu.minor}, {gpu.total_memory / 2**30:.0f} GiB"
        versions.append(f"CUDA {torch.version.cuda}")
    return [f"Device: {device}", f"CPU: {processor()}", f"System: {platform.platform()}", ", ".join(versions)]


def render(machine: list[str], outcomes: list[Outcome]) -> str:
    """Return the report."""
    rows = [[each.name, each.status, f"{each.seconds:.0f}", each.detail.replace("|", "\\|")] for each in outcomes]
    parts = ["# rstyolo GPU check\n", "".join(f"- {line}\n" for line in machine)]
    parts.append(markdown(["Check", "Result", "Seconds", "Detail"], rows))
    parts += [f"## {each.name}\n\n```text\n{each.trace}```\n" for each in outcomes if each.trace]
    return "\n".join(parts)
