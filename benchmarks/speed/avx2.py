"""A stand-in for a CPU that has only AVX2, on x86-64 Linux with a C compiler."""

import subprocess
from pathlib import Path


def avx2_environment(folder: Path) -> dict[str, str]:
    """Return the variables with which a command finds no wider instructions. Clock and caches stay this CPU's."""
    source, library = Path(__file__).with_name("avx2_only.c"), folder / "avx2_only.so"
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", "-o", library, source], check=True)
    return {"LD_PRELOAD": str(library)}
