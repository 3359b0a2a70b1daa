"""Mixed precision: which float type the network runs in, and how."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from rstyolo.backends.devices import fast_dtype
from rstyolo.utils.errors import UserError

_DTYPES = {"float16": torch.float16, "bfloat16": torch.bfloat16}


def training_dtype(amp: bool | str, device: torch.device) -> torch.dtype:
    """Return the float type that ``amp=`` stands for on this device."""
    if isinstance(amp, bool):
        return fast_dtype(device) if amp else torch.float32
    try:
        with torch.autocast(device.type, _DTYPES[amp]):
            torch.ones(1, device=device).to(_DTYPES[amp])
    except (RuntimeError, TypeError) as error:
        raise UserError(f"amp={amp} does not work on {device} ({error}); use amp=True") from None
    return _DTYPES[amp]


class _RoundedConvolutions(TorchFunctionMode):
    """Runs 16-bit convolutions as a GPU does: operands, results and gradients are rounded, and sums are float32.

    On a CPU without instructions for the type, torch's own are about twenty times as slow.
    """

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is not torch.conv2d or not torch.is_autocast_enabled("cpu"):
            return func(*args, **kwargs)
        dtype = torch.get_autocast_dtype("cpu")
        rounded: list[Any] = [value.to(dtype).float() if isinstance(value, Tensor) else value for value in args]
        with torch.autocast("cpu", enabled=False):
            return func(*rounded, **kwargs).to(dtype)


@contextmanager
def autocast(device: torch.device, dtype: torch.dtype) -> Iterator[None]:
    """Run the block's layers in ``dtype``."""
    with ExitStack() as stack:
        if dtype != torch.float32:
            stack.enter_context(torch.autocast(device.type, dtype))
            if device.type == "cpu" and dtype != fast_dtype(device):
                stack.enter_context(_RoundedConvolutions())
        yield
