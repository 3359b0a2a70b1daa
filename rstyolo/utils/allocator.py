"""Tuning of the C allocator. It lasts for the whole process, so only a process that is ours may ask for it."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -3, -4  # from glibc's malloc.h
_FRAME_BYTES = 2**25  # a 4K frame fits, and glibc allows no more


def _configure(settings: dict[int, int]) -> None:
    if platform.libc_ver()[0] == "glibc":
        for option, value in settings.items():
            ctypes.CDLL(None).mallopt(option, value)


def keep_freed_memory() -> None:
    """Stop glibc from handing large blocks back to the system, only to fault them in again at the next step."""
    _configure({_M_TRIM_THRESHOLD: 2**31 - 1, _M_MMAP_MAX: 0})


def keep_freed_frames() -> None:
    """Likewise, but only for a few frames' worth: the memory of a large scene still goes back."""
    _configure({_M_TRIM_THRESHOLD: 4 * _FRAME_BYTES, _M_MMAP_THRESHOLD: _FRAME_BYTES})
