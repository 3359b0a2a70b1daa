"""How an ``nms=True`` graph prepares its image: the steps of ``imagery.resize``, in torch."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate, pad

from rstyolo.imagery.resize import PAD_VALUE


def sides_of(image: Tensor) -> Tensor:
    """Return the height and width of (1, 3, H, W) pixels as a tensor, so that tracing does not fix them."""
    return torch._shape_as_tensor(image)[2:]


def halve(image: Tensor) -> Tensor:
    """Average each 2 × 2 pixels, and round as OpenCV does."""
    return (avg_pool2d(image, 2) + 0.5).floor()


def _resize(image: Tensor, size: Tensor) -> Tensor:
    """Halve while that is exact, then take one gentle linear step to a multiple of ``size``, then halve again."""
    sides = sides_of(image)
    while bool(((sides >= 2 * size) & (sides % 2 == 0)).all()):
        image = halve(image)
        sides = sides_of(image)
    larger = size
    while bool((sides.float() / larger.float()).max() > 1.3):
        larger = 2 * larger
    image = (interpolate(image, [int(larger[0]), int(larger[1])], mode="bilinear") + 0.5).floor()
    while bool(larger[0] > size[0]):
        image = halve(image)
        larger = torch.div(larger, 2, rounding_mode="trunc")
    return image


def letterbox(image: Tensor, gain: Tensor, shape: tuple[int, int]) -> tuple[Tensor, Tensor, Tensor]:
    """Scale (1, 3, H, W) pixels from 0 to 255 by ``gain``, and centre them on a canvas of this height and width.

    Returns:
        The network's input; the x and y at which the image starts in it; and image pixels for each of its pixels.
    """
    sides = sides_of(image).float()
    size = (sides * gain).round().clamp(min=1).long()
    spare = torch.tensor(shape) - size
    before = torch.div(spare, 2, rounding_mode="trunc")
    after = spare - before
    resized = torch.jit.script(_resize)(image, size)
    margins: Any = before[1], after[1], before[0], after[0]  # tensors, so that the tracer does not fix them
    canvas = pad(resized - PAD_VALUE, margins) + PAD_VALUE  # inside a loop, a padding value exports with a wrong type
    return canvas / 255, before.flip(0).float(), (sides / size).flip(0)
