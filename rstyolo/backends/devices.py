"""The one choice of device, and why a GPU cannot be used. Torch and onnxruntime load only when they are asked about."""

import ctypes
import sys
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from rstyolo.utils import console
from rstyolo.utils.errors import UserError

if TYPE_CHECKING:
    import torch

DeviceCheck = Callable[[str], str | None]
"""Says why a runtime cannot use a device such as ``cuda:0``, and the remedy; None if it can."""

_INSTALL_PAGE = "docs/install.md says which torch to install"


class GpuUnusable(UserError):
    """A runtime found only while loading a model that it cannot use the GPU."""


@cache
def nvidia_gpu_count() -> int:
    """Ask the driver itself: a package may be built without CUDA, or list CUDA where there is no GPU."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return 0
    count = ctypes.c_int(0)
    failed = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    return 0 if failed else count.value


def _has_kernels(capability: tuple[int, int], architectures: list[str]) -> bool:
    """Binary kernels (sm_) serve later cards of the same major version, and PTX (compute_) serves all later cards."""
    for architecture in architectures:
        kind, _, number = architecture.partition("_")
        built_for = divmod(int(number.rstrip("af")), 10)
        if built_for <= capability and (kind == "compute" or built_for[0] == capability[0]):
            return True
    return False


def torch_problem(device: str) -> str | None:
    """Say why torch cannot use a GPU."""
    import torch

    if device == "mps":
        return None if torch.mps.is_available() else "torch finds no Apple GPU"
    index = int(device.removeprefix("cuda:"))
    if index >= torch.cuda.device_count() and index >= nvidia_gpu_count():
        return "there is no such GPU"
    if not torch.backends.cuda.is_built():
        return f"torch {torch.__version__} was built without CUDA; {_INSTALL_PAGE}"
    if not torch.cuda.is_available():
        return f"the NVIDIA driver is too old for torch's CUDA {torch.version.cuda}: update it; or {_INSTALL_PAGE}"
    capability = torch.cuda.get_device_capability(index)
    if torch.version.cuda and not _has_kernels(capability, torch.cuda.get_arch_list()):
        card = f"{torch.cuda.get_device_name(index)} (compute capability {capability[0]}.{capability[1]})"
        return f"torch {torch.__version__} has no kernels for the {card}; {_INSTALL_PAGE}"
    return None


def onnxruntime_problem(device: str) -> str | None:
    """Say why onnxruntime cannot use a GPU. Missing CUDA libraries show only when a graph is loaded."""
    import onnxruntime

    if device == "mps":
        return "onnxruntime does not use Apple GPUs; give a .pt model"
    if int(device.removeprefix("cuda:")) >= nvidia_gpu_count():
        return "there is no such GPU"
    if "CUDAExecutionProvider" not in onnxruntime.get_available_providers():
        return "this onnxruntime was built without CUDA: pip uninstall onnxruntime, then pip install onnxruntime-gpu"
    return None


def cpu_only(device: str) -> str:
    """The check of a runtime that uses no GPU."""
    return "this back end runs on the CPU only"


def gpu_problems() -> dict[str, str]:
    """Return, by runtime and device, why an NVIDIA GPU of this machine cannot be used."""
    problems = {}
    for index in range(nvidia_gpu_count()):
        for name, check in (("torch", torch_problem), ("onnxruntime", onnxruntime_problem)):
            try:
                problem = check(f"cuda:{index}")
            except ModuleNotFoundError:
                continue
            if problem:
                problems[f"{name} on cuda:{index}"] = problem
    return problems


def _parse(name: str) -> str:
    word = name.strip().lower()
    if word in ("cpu", "mps"):
        return word
    index = "0" if word == "cuda" else word.removeprefix("cuda:")
    if not index.isdecimal():
        raise UserError(f"device={name} is not available: give cpu, mps, or the index of one GPU, such as 0")
    return f"cuda:{int(index)}"


def select_device(name: str | None, check: DeviceCheck) -> str:
    """Return ``cpu``, ``mps`` or ``cuda:N`` for ``device=``.

    A device that is named is used or refused, never replaced. Without a name, it is the first GPU that works; an
    NVIDIA GPU that does not is reported with its remedy.
    """
    if name is not None and name != "-1":  # in Ultralytics, -1 asks for any GPU
        device = _parse(name)
        if device != "cpu" and (problem := check(device)):
            raise UserError(f"device={name} is not available: {problem}")
        return device
    if check is cpu_only:
        return "cpu"
    problems = []
    for index in range(nvidia_gpu_count()):
        if not (problem := check(f"cuda:{index}")):
            return f"cuda:{index}"
        problems.append(problem)
    if problems:
        console.warn(f"running on the CPU, since the GPU cannot be used: {problems[0]}")
    return "mps" if sys.platform == "darwin" and not check("mps") else "cpu"


def torch_device(name: str | None) -> "torch.device":
    """Return the device on which torch runs for ``device=``."""
    import torch

    if name is None and torch.version.hip and torch.cuda.is_available():  # AMD GPUs answer to CUDA's name
        name = "0"
    return torch.device(select_device(name, torch_problem))


def fast_dtype(device: "torch.device") -> "torch.dtype":
    """Return the narrowest float type that the device's hardware speeds up."""
    import torch

    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device)[0] >= 8 else torch.float16
    if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported():
        return torch.bfloat16
    return torch.float32


def memory_format(device: "torch.device") -> "torch.memory_format":
    """Channels-last is faster, but gives wrong gradients on MPS, and is three times slower with CUDA on Windows."""
    import torch

    unsafe = device.type == "mps" or (device.type == "cuda" and sys.platform == "win32")
    return torch.contiguous_format if unsafe else torch.channels_last
