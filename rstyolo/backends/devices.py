"""Choosing a torch device and its precision."""

import torch

from rstyolo.utils.errors import UserError


def choose_device(name: str | None) -> torch.device:
    """Return the device for ``cpu``, ``mps``, ``0`` or ``cuda:0``, never another; for None, the best that there is."""
    if name is None:
        return torch.device("cuda:0" if torch.cuda.is_available() else "mps" if torch.mps.is_available() else "cpu")
    name = name.strip().lower()
    index = "0" if name == "cuda" else name.removeprefix("cuda:")
    if name == "cpu" or (name == "mps" and torch.mps.is_available()):
        return torch.device(name)
    if index.isdecimal() and int(index) < torch.cuda.device_count():
        return torch.device("cuda", int(index))
    present = ["cpu", *map(str, range(torch.cuda.device_count())), *["mps"] * torch.mps.is_available()]
    raise UserError(f"device={name} is not available here; choose from {', '.join(present)}")


def fast_dtype(device: torch.device) -> torch.dtype:
    """Return the narrowest float type that the device's hardware speeds up."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device)[0] >= 8 else torch.float16
    return torch.bfloat16 if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported() else torch.float32
