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
        self.size = len(coder.bias)
        self.bias = coder.bias + (0.0, 0.0) * (squares + heading)

    def decode(self, code: Tensor) -> tuple[Tensor, Tensor]:
        """Return θ and the coder's strength. Each harmonic counts as much as its own strength says that it is sure."""
        theta, strength = self.coder.decode(code[..., : self.size])
        if self.squares:
            x, y = code[..., self.size], code[..., self.size + 1]
            second, fourth = strength.detach() ** 4, (x * x + y * y).detach() ** 2
            theta = theta + wrap(phase(x, y) / 4 - theta, QUARTER_TURN) * fourth / (second + fourth + 1e-12)
        return theta, strength

    def front(self, code: Tensor) -> Tensor:
        """Return the (..., 2) heading vector, or (..., 0) without a heading."""
        return code[..., len(self.bias) - 2 * self.heading :]

    def loss(self, code: Tensor, boxes: Tensor, headings: Tensor) -> Tensor:
        """Return one value for each canonical box. A heading of NaN teaches nothing."""
        total = self.coder.loss(code[..., : self.size], boxes)
        if self.squares:
            errors = code[..., self.size : self.size + 2] - to_circle(4 * boxes[..., 4])
            squareness = (boxes[..., 3] / boxes[..., 2]) ** 2  # the squarer a box, the less the coder can tell
            total = total + (FOURTH_GAIN + SQUARE_GAIN * squareness) * errors.abs().sum(-1)
        if self.heading:
            errors = self.front(code) - to_circle(headings.nan_to_num())
            total = total + HEADING_GAIN * torch.where(headings.isnan(), 0, errors.abs().sum(-1))
        return total
