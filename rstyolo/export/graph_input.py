"""How an ``nms=True`` graph prepares its image: the steps of ``imagery.resize`` and ``inference.pyramid``, in torch."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, grid_sample, interpolate, pad

from rstyolo.geometry.roi import CROP_HEIGHT, CROP_WIDTH, TOP_LEVEL
from rstyolo.imagery.resize import PAD_VALUE


def sides_of(image: Tensor) -> Tensor:
    """Return the height and width of (1, 3, H, W) pixels as a tensor, so that tracing does not fix them."""
    return torch._shape_as_tensor(image)[2:]


def _halve(image: Tensor) -> Tensor:
    return (avg_pool2d(image, 2) + 0.5).floor()


def _resize(image: Tensor, size: Tensor) -> Tensor:
    """Halve while that is exact, then take one gentle linear step to a multiple of ``size``, then halve again."""
    sides = sides_of(image)
    while bool(((sides >= 2 * size) & (sides % 2 == 0)).all()):
        image = _halve(image)
        sides = sides_of(image)
    larger = size
    while bool((sides.float() / larger.float()).max() > 1.3):
        larger = 2 * larger
    image = (interpolate(image, [int(larger[0]), int(larger[1])], mode="bilinear") + 0.5).floor()
    while bool(larger[0] > size[0]):
        image = _halve(image)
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


class GraphPyramid:
    """An image and all its halvings."""

    def __init__(self, image: Tensor) -> None:
        """Take (1, 3, H, W) RGB from 0 to 255."""
        lacking = (2**TOP_LEVEL - sides_of(image)).clamp(min=0)  # a tiny image must still halve
        self.levels = [pad(image, (0, lacking[1], 0, lacking[0]), value=PAD_VALUE)]  # type: ignore[arg-type]
        for _ in range(TOP_LEVEL):
            self.levels.append(_halve(self.levels[-1]))

    def crops(self, affines: Tensor, levels: Tensor) -> Tensor:
        """Return (N, CROP_HEIGHT, CROP_WIDTH, 3) BGR crops, for (N, 2, 3) maps and their (N,) levels."""
        rows, columns = torch.meshgrid(torch.arange(CROP_HEIGHT) + 0.5, torch.arange(CROP_WIDTH) + 0.5, indexing="ij")
        centres = torch.stack((columns, rows, torch.ones_like(rows)), 2).reshape(-1, 3)
        order, parts = [], []
        for index, level in enumerate(self.levels):
            own = (levels == index).nonzero()[:, 0]
            own = torch.cat((own, own.new_zeros(1)))  # GridSample takes no empty grid
            points = centres @ affines[own].transpose(1, 2) / 2**index
            grid = 2 * points / sides_of(level).flip(0) - 1
            sampled = grid_sample(level - PAD_VALUE, grid[None], align_corners=False)
            parts.append(sampled[0, :, :-1])
            order.append(own[:-1])
        place = torch.cat(order).sort().indices
        crops = (torch.cat(parts, 1)[:, place] + (PAD_VALUE + 0.5)).floor()
        return crops.flip(0).permute(1, 2, 0).reshape(-1, CROP_HEIGHT, CROP_WIDTH, 3)
