"""Figures that need no display, leave matplotlib's global state alone, and show users' text as it is."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rstyolo.visualize.text import can_draw, font_family


def class_label(name: str, index: int) -> str:
    """Return a class name that matplotlib will neither read as a formula, nor hide, nor draw as empty boxes."""
    return f" {name[:40]}".replace("$", r"\$") if can_draw(name) else f"class {index}"


@contextmanager
def figure(path: Path, size: tuple[float, float], names: tuple[str, ...] = (), tight: bool = False) -> Iterator[Any]:
    """Yield a figure of ``size`` inches with fonts for these class names, and save it.

    Fixed margins take half the time of measured ones, so ``tight`` is only for figures with long labels.
    """
    import matplotlib
    from matplotlib.figure import Figure

    families = ["DejaVu Sans", *filter(None, {font_family(name) for name in names if not name.isascii()})]
    style = {"font.family": families, "axes.spines.top": False, "axes.spines.right": False, "text.usetex": False}
    with matplotlib.rc_context(style), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.simplefilter("ignore", UserWarning)
        drawn = Figure(size, dpi=100, layout="constrained" if tight else None)
        yield drawn
        drawn.savefig(path, pil_kwargs={"compress_level": 1} if path.suffix == ".png" else {"quality": 90})
