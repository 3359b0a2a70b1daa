"""The whole angle branch: the coder's channels (2θ), then the fourth harmonic (4θ), then the heading (φ)."""

import torch
from torch import Tensor

from rstyolo.geometry.boxes import QUARTER_TURN, wrap
from rstyolo.nn.coders import AngleCoder
from rstyolo.nn.phase import phase, to_circle

FOURTH_GAIN, SQUARE_GAIN, HEADING_GAIN = 0.5, 1.0, 0.5


class Orientation:
    """Reads and trains the (..., channels) output of the angle branch.

    A true square looks the same every 90°, so a code of period 180° has contradictory targets there and shrinks to
    nothing. With ``squares``, two more channels hold (cos 4θ, sin 4θ), which do not.
    """

    def __init__(self, coder: AngleCoder, squares: bool, heading: bool) -> None:
        self.coder, self.squares, self.heading = coder, squares, heading
        self.bias = coder.bias
        self._coder_channels = slice(0, len(coder.bias))
        self._fourth_channels = self._add_channels(2 if squares else 0)
        self._heading_channels = self._add_channels(2 if heading else 0)

    def _add_channels(self, count: int) -> slice:
        start = len(self.bias)
        self.bias += (0.0,) * count
        return slice(start, start + count)

    def decode(self, code: Tensor) -> tuple[Tensor, Tensor]:
        """Return θ and the coder's strength. The two harmonics are averaged, weighted by strength to the fourth."""
        theta, strength = self.coder.decode(code[..., self._coder_channels])
        if self.squares:
            first = self._fourth_channels.start
            x, y = code[..., first], code[..., first + 1]
            coder_weight = strength.detach() ** 4
            fourth_weight = (x * x + y * y).detach() ** 2
            difference = wrap(phase(x, y) / 4 - theta, QUARTER_TURN)
            theta = theta + difference * fourth_weight / (coder_weight + fourth_weight + 1e-12)
        return theta, strength

    def front(self, code: Tensor) -> Tensor:
        """Return the (..., 2) heading vector, or (..., 0) without a heading."""
        return code[..., self._heading_channels]

    def loss(self, code: Tensor, boxes: Tensor, headings: Tensor) -> Tensor:
        """Return one value for each canonical box. A heading of NaN teaches nothing."""
        total = self.coder.loss(code[..., self._coder_channels], boxes)
        if self.squares:
            errors = code[..., self._fourth_channels] - to_circle(4 * boxes[..., 4])
            squareness = (boxes[..., 3] / boxes[..., 2]) ** 2  # the squarer a box, the less the coder can tell
            total = total + (FOURTH_GAIN + SQUARE_GAIN * squareness) * errors.abs().sum(-1)
        if self.heading:
            errors = self.front(code) - to_circle(headings.nan_to_num())
            total = total + HEADING_GAIN * torch.where(headings.isnan(), 0, errors.abs().sum(-1))
        return total
