"""What the figures were measured on, and where they are kept."""

import os
import platform
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
RESULTS = ROOT / "benchmarks/results"


def processor() -> str:
    """Name the CPU and the widest instructions that it has."""
    info = Path("/proc/cpuinfo")
    if not info.exists():
        return platform.processor()
    text = info.read_text()
    name, family = (re.findall(rf"{key}\s*: (.*)", text) for key in ("model name", "cpu family"))
    widest = next((flag for flag in ("amx_bf16", "avx512_bf16", "avx512f", "avx2") if flag in text), "")
    return f"{''.join(name[:1])} (family {''.join(family[:1])}, {widest}), {os.cpu_count()} cores"


def markdown(header: list[str], rows: list[list[str]]) -> str:
    """Return a table as the docs hold it."""
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)) + "\n"
