"""How the pixels of a file are prepared for a model. Checkpoints and exports store it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Imagery:
    """How a file's bands become the network's 8-bit red, green and blue."""

    bands: tuple[int, ...] | None = None  # one or three bands of the file, from 1; None takes its own colours
    low: tuple[float, ...] | None = None  # for each band, the values that become 0 and 255; None for 8-bit files
    high: tuple[float, ...] | None = None
