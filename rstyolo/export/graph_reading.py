"""How an ``nms=True`` graph runs the second stage: as ``inference.pyramid`` and ``second_stage`` do."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import grid_sample, pad

from rstyolo.export.graph_input import halve, sides_of
from rstyolo.geometry.roi import CROP_HEIGHT, CROP_WIDTH, TOP_LEVEL
from rstyolo.imagery.resize import PAD_VALUE
from rstyolo.inference.refinement import Reading, read_boxes

_BOXES_AT_ONCE = 64


def _pyramid(image: Tensor) -> list[Tensor]:
    """Return (1, 3, H, W) pixels and all their halvings, less PAD_VALUE: grid_sample fills with 0."""
    lacking = (2**TOP_LEVEL - sides_of(image)).clamp(min=0)  # a tiny image must still halve
    pyramid = [pad(image - PAD_VALUE, (0, lacking[1], 0, lacking[0]))]
    for _ in range(TOP_LEVEL):
        pyramid.append(halve(pyramid[-1]))
    return pyramid


def _crops(pyramid: list[Tensor], affines: Tensor, levels: Tensor) -> Tensor:
    """Return (N, CROP_HEIGHT, CROP_WIDTH, 3) BGR crops of an RGB pyramid, for (N, 2, 3) maps and their (N,) levels."""
    rows, columns = torch.meshgrid(torch.arange(CROP_HEIGHT) + 0.5, torch.arange(CROP_WIDTH) + 0.5, indexing="ij")
    centres = torch.stack((columns, rows, torch.ones_like(rows)), 2).reshape(-1, 3)
    order, parts = [], []
    for level, pixels in enumerate(pyramid):
        own = (levels == level).nonzero()[:, 0]
        padded = torch.cat((own, torch.zeros(1, dtype=torch.int64)))  # GridSample takes no empty grid
        points = centres @ affines[padded].transpose(1, 2) / 2**level
        grid = 2 * points / sides_of(pixels).flip(0) - 1
        parts.append(grid_sample(pixels, grid[None], align_corners=False)[0, :, :-1])
        order.append(own)
    place = torch.cat(order).sort().indices
    crops = (torch.cat(parts, 1)[:, place] + (PAD_VALUE + 0.5)).floor()
    return crops.flip(0).permute(1, 2, 0).reshape(-1, CROP_HEIGHT, CROP_WIDTH, 3)


def box_reader(refiner: nn.Module, views: tuple[int, ...], classes: int) -> Callable[[Tensor, Tensor], Reading]:
    """Return what reads (N, 5) boxes in (1, 3, H, W) RGB pixels from 0 to 255."""
    widths = (5, classes, 4, 1, 1)  # of the fields of a Reading, as columns of the table that a scripted loop carries

    def read_as_table(boxes: Tensor, pyramid: list[Tensor]) -> Tensor:
        reading = read_boxes(boxes, partial(_crops, pyramid), refiner, views)
        return torch.cat([field if field.ndim > 1 else field[:, None] for field in reading], 1)

    read_some = torch.jit.trace(
        read_as_table, (torch.ones(3, 5), _pyramid(torch.zeros(1, 3, 64, 96))), check_trace=False
    )

    @torch.jit.script
    def read_all(boxes: Tensor, pyramid: list[Tensor], step: int, columns: int) -> Tensor:
        """A loop, so that memory does not grow with the number of boxes."""
        table = torch.zeros(0, columns)
        for index in range((boxes.size(0) + step - 1) // step):
            table = torch.cat((table, read_some(boxes[index * step : (index + 1) * step], pyramid)))
        return table

    def read(image: Tensor, boxes: Tensor) -> Reading:
        table = read_all(boxes, _pyramid(image), _BOXES_AT_ONCE, sum(widths))
        boxes, quality, front_logits, front_origin, error = table.split(widths, 1)
        return Reading(boxes, quality, front_logits, front_origin[:, 0], error[:, 0])

    return read
