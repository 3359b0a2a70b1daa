"""The first stage of an ``nms=True`` graph: from an image to the detector's plausible boxes, in the image's pixels."""

from collections.abc import Callable
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from rstyolo.export.graph_input import letterbox, sides_of
from rstyolo.geometry.boxes import envelopes
from rstyolo.inference.layout import Layout
from rstyolo.inference.tile_merging import EDGE_SHARE, UNCONFIRMED_SHARE

_FAR = 2**30  # pixels
_WIDTHS = (5, 1, 2, 1, 1)  # of the fields of Candidates, as columns of one table


class Candidates(NamedTuple):
    """N anchors, before NMS. There is always one, since some operators take no empty tensor."""

    boxes: Tensor  # (N, 5)
    strength: Tensor  # (N,)
    front: Tensor  # (N, 2) cosine and sine of the heading; zeros without one
    scores: Tensor  # (N,) of the best class
    classes: Tensor  # (N,) int64

    def take(self, rows: Tensor) -> Self:
        """Return some of them."""
        return type(self)(*(field[rows] for field in self))

    def to_table(self) -> Tensor:
        """Return one tensor, which a scripted loop can carry."""
        columns = self.boxes, self.strength[:, None], self.front, self.scores[:, None], self.classes[:, None].float()
        return torch.cat(columns, 1)

    @classmethod
    def from_table(cls, table: Tensor) -> Self:
        """Undo ``to_table``."""
        boxes, strength, front, scores, classes = table.split(_WIDTHS, 1)
        return cls(boxes, strength[:, 0], front, scores[:, 0], classes[:, 0].long())


class WindowCandidates(nn.Module):
    """Runs the detector on one image or tile."""

    def __init__(self, network: nn.Module, layout: Layout, least_score: float) -> None:
        super().__init__()
        self.network, self.layout, self.least_score = network, layout, least_score

    def _gain(self, image: Tensor) -> Tensor:
        if self.layout.tile:
            return torch.tensor(self.layout.gain, dtype=torch.float64)
        width, height = self.layout.fit
        return (torch.tensor((height, width)) / sides_of(image).double()).min()

    def forward(self, image: Tensor) -> Candidates:
        """Take (1, 3, H, W) RGB from 0 to 255."""
        width, height = self.layout.fit
        canvas, margin, step = letterbox(image, self._gain(image), (height, width))
        output = self.network(canvas).of_image(0)
        centres = (output.boxes[:, :2] - margin) * step
        sides = output.boxes[:, 2:4] * (step[0] * step[1]).sqrt()
        boxes = torch.cat((centres, sides, output.boxes[:, 4:]), 1)
        front = torch.zeros_like(centres) if output.front is None else output.front
        scores, classes = output.scores.max(1)
        is_plausible = scores >= self.least_score
        is_best = torch.ones_like(classes).cumsum(0) - 1 == scores.argmax()
        return Candidates(boxes, output.strength, front, scores, classes).take((is_plausible | is_best).nonzero()[:, 0])


class TileCandidates(nn.Module):
    """Runs the detector on one tile of an image, and marks down the boxes that the tile's edges have cut."""

    def __init__(self, window: WindowCandidates) -> None:
        super().__init__()
        self.window, self.layout = window, window.layout

    def forward(self, image: Tensor, corner: Tensor) -> Tensor:
        """``corner`` is the tile's x and y. Returns the candidates as a table."""
        assert self.layout.tile
        size = sides_of(image).flip(0)
        end = torch.minimum(corner + self.layout.tile, size)
        found = self.window(image[:, :, corner[1] : end[1], corner[0] : end[0]])
        centres = found.boxes[:, :2] + corner
        boxes = torch.cat((centres, found.boxes[:, 2:]), 1)

        low = torch.where(corner > 0, corner, -_FAR)  # the image's own edges cut nothing
        high = torch.where(end < size, end, _FAR)
        bounds, margin = envelopes(boxes), EDGE_SHARE * boxes[:, 2:3] + 1
        is_cut = ((bounds[:, :2] < low + margin) | (bounds[:, 2:] > high - margin)).any(1)
        reach = self.layout.overlap / 4  # the next tile sees more of an object whose centre is this near to the edge
        is_left_to_neighbour = is_cut & ((centres < low + reach) | (centres > high - reach)).any(1)
        scores = torch.where(is_cut, found.scores * UNCONFIRMED_SHARE, found.scores)
        scores = torch.where(is_left_to_neighbour, 0.0, scores)
        return found._replace(boxes=boxes, scores=scores).to_table()


def image_candidates(network: nn.Module, layout: Layout, least_score: float) -> Callable[[Tensor], Candidates]:
    """Return what gives the candidates of a whole image, through tiles if the layout has them."""
    window, side = WindowCandidates(network, layout, least_score), layout.tile
    if not side:
        return window
    tile = TileCandidates(window)
    example = torch.zeros(1, 3, side + 1, side + 1), torch.ones(2, dtype=torch.int64)
    run_tile = torch.jit.trace(lambda image, corner: tile(image, corner), example, check_trace=False)

    @torch.jit.script
    def over_tiles(image: Tensor, side: int, step: int, columns: int) -> Tensor:
        """A loop, so that memory does not grow with the number of tiles. They lie as in ``geometry.tiles``."""
        last_corner = (sides_of(image).flip(0) - side).clamp(min=0)
        counts = torch.div(last_corner + step - 1, step, rounding_mode="trunc") + 1
        across = counts[0]
        table = torch.zeros(0, columns)
        for index in range(int(across * counts[1])):
            row = torch.div(torch.zeros_like(across) + index, across, rounding_mode="trunc")
            corner = torch.stack((index - row * across, row)) * step
            table = torch.cat((table, run_tile(image, torch.minimum(corner, last_corner))))
        return table

    return lambda image: Candidates.from_table(over_tiles(image, side, side - layout.overlap, sum(_WIDTHS)))
