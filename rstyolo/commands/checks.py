"""``rstyolo checks``: what is installed, which devices work, and what to do about those that do not."""

import platform
from importlib import metadata
from importlib.util import find_spec

import psutil

from rstyolo import __version__
from rstyolo.backends.devices import gpu_problems, nvidia_gpu_count
from rstyolo.backends.registry import BACKENDS, Runtime
from rstyolo.utils import console
from rstyolo.utils.errors import REMEDIES
from rstyolo.utils.files import cache_folder
from rstyolo.utils.threads import CORES

_DISTRIBUTIONS = {
    "numpy": ("numpy",),
    "cv2": ("opencv-python", "opencv-python-headless", "opencv-contrib-python", "opencv-contrib-python-headless"),
    "onnxruntime": ("onnxruntime", "onnxruntime-gpu"),
}
"""Packages that may come under several names. Two of one package overwrite each other's files."""


def run() -> None:
    """Print the report. It works with any part of the install missing, and needs no internet."""
    console.note(f"rstyolo {__version__}, Python {platform.python_version()}, {platform.platform()}")
    console.note(f"Cache: {cache_folder('')}")
    installed = {package: _versions(package) for package in {**_DISTRIBUTIONS, **REMEDIES}}
    _section("Packages", {package: _package_line(package, versions) for package, versions in installed.items()})
    _section("Devices", _devices())
    _section("Back ends", {name: _backend_line(runtime) for name, runtime in BACKENDS.items()})
    problems = gpu_problems()
    for package, versions in installed.items():
        if len(versions) > 1:
            names = " ".join(versions)
            problems[package] = f"its builds overwrite each other: pip uninstall {names}, then install only one"
    if problems:
        _section("Problems", problems)
    else:
        console.note("\nNo problems found.")


def _section(title: str, lines: dict[str, str]) -> None:
    console.note(f"\n{title}")
    for name, text in lines.items():
        console.note(f"  {name:<14} {text}")


def _versions(package: str) -> dict[str, str]:
    """Return the version of each installed distribution of a package, without importing it."""
    versions: dict[str, str] = {}
    for name in _DISTRIBUTIONS.get(package, (package,)):
        for distribution in metadata.distributions(name=name):
            versions.setdefault(name, distribution.version)
    return versions


def _package_line(package: str, versions: dict[str, str]) -> str:
    if not versions:
        return f"not installed ({REMEDIES[package]})" if package in REMEDIES else "not installed"
    return ", ".join(version if name == package else f"{version} ({name})" for name, version in versions.items())


def _devices() -> dict[str, str]:
    memory = psutil.virtual_memory().total
    devices = {"cpu": f"{platform.machine()}, {CORES} cores, {memory / 2**30:.0f} GB of memory"}
    for index in range(nvidia_gpu_count()):
        devices[f"cuda:{index}"] = "an NVIDIA GPU"
    if find_spec("torch"):
        devices |= _torch_gpus()
    return devices


def _torch_gpus() -> dict[str, str]:
    import torch

    gpus = {}
    for index in range(torch.cuda.device_count() if torch.cuda.is_available() else 0):
        card = torch.cuda.get_device_properties(index)
        memory = f"{card.total_memory / 2**30:.0f} GB"
        gpus[f"cuda:{index}"] = f"{card.name}, {memory}, compute capability {card.major}.{card.minor}"
    if torch.mps.is_available():
        gpus["mps"] = "the Apple GPU"
    return gpus


def _backend_line(runtime: Runtime) -> str:
    if not find_spec(runtime.package):
        return "not installed"
    gpus = [f"cuda:{index}" for index in range(nvidia_gpu_count())]
    if platform.system() == "Darwin":
        gpus.append("mps")
    working = [gpu for gpu in gpus if not runtime.check_device(gpu)]
    return f"opens {', '.join(runtime.suffixes)}; GPUs: {', '.join(working) or 'none'}"
