"""The first stage of an ``nms=True`` graph: from an image to the detector's plausible boxes, in the image's pixels."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from rstyolo.export.graph_input import letterbox, sides_of
from rstyolo.geometry.boxes import envelopes
from rstyolo.inference.layout import Layout
from rstyolo.inference.postprocess import BOX, CLASS, SCORE
from rstyolo.inference.tile_merging import EDGE_SHARE, UNCONFIRMED_SHARE


class WindowCandidates(nn.Module):
    """Runs the detector on one image or tile. Its rows have the columns of ``inference.postprocess``, up to CLASS."""

    def __init__(self, network: nn.Module, layout: Layout, least_score: float) -> None:
        super().__init__()
        self.network, self.layout, self.least_score = network, layout, least_score

    def forward(self, image: Tensor) -> Tensor:
        """Take (1, 3, H, W) RGB from 0 to 255. The best anchor always comes back, so no tensor is ever empty."""
        width, height = self.layout.fit
        gain = (torch.tensor((height, width)) / sides_of(image).double()).min()
        if self.layout.tile:
            gain = torch.tensor(self.layout.gain, dtype=torch.float64)
        canvas, margin, step = letterbox(image, gain, (height, width))
        output = self.network(canvas).of_image(0)
        scores, classes = output.scores.max(1)
        front = torch.zeros_like(output.boxes[:, :2]) if output.front is None else output.front
        centres = (output.boxes[:, :2] - margin) * step
        sides = output.boxes[:, 2:4] * (step[0] * step[1]).sqrt()
        columns = (
            centres,
            sides,
            output.boxes[:, 4:],
            output.strength[:, None],
            front,
            scores[:, None],
            classes[:, None].float(),
        )
        plausible = (scores >= scores.max().clamp(max=self.least_score)).nonzero()[:, 0]
        return torch.cat(columns, 1)[plausible]


class TileCandidates(nn.Module):
    """Runs the detector on one tile of an image, and marks down the boxes that the tile's edges have cut."""

    def __init__(self, window: WindowCandidates, overlap: int) -> None:
        super().__init__()
        self.window, self.overlap = window, overlap

    def forward(self, image: Tensor, corner: Tensor) -> Tensor:
        """``corner`` is the tile's x and y."""
        size = sides_of(image).flip(0)
        end = torch.minimum(corner + self.window.layout.tile, size)
        rows = self.window(image[:, :, corner[1] : end[1], corner[0] : end[0]])
        boxes = torch.cat((rows[:, :2] + corner, rows[:, 2:5]), 1)
        low = torch.where(corner > 0, corner, -(2**30))  # the image's own edges cut nothing
        high = torch.where(end < size, end, 2**30)
        bounds, margin = envelopes(boxes), EDGE_SHARE * boxes[:, 2:3] + 1
        cut = ((bounds[:, :2] < low + margin) | (bounds[:, 2:] > high - margin)).any(1)
        # A neighbour sees more of an object whose centre is this near to the edge.
        reach = self.overlap / 4
        marginal = ((boxes[:, :2] < low + reach) | (boxes[:, :2] > high - reach)).any(1)
        scores = rows[:, SCORE] * torch.where(cut, UNCONFIRMED_SHARE, 1.0) * ~(cut & marginal)
        return torch.cat((boxes, rows[:, BOX.stop : SCORE], scores[:, None], rows[:, SCORE + 1 :]), 1)


def image_candidates(network: nn.Module, layout: Layout, least_score: float) -> Callable[[Tensor], Tensor]:
    """Return what gives the candidates of a whole image, through tiles if the layout has them."""
    window = WindowCandidates(network, layout, least_score)
    if not layout.tile:
        return window
    tile = TileCandidates(window, layout.overlap)
    example = torch.zeros(1, 3, layout.tile + 1, layout.tile + 1), torch.ones(2, dtype=torch.int64)
    run_tile = torch.jit.trace(lambda image, corner: tile(image, corner), example, check_trace=False)

    @torch.jit.script
    def over_tiles(image: Tensor, side: int, step: int, columns: int) -> Tensor:
        """A loop, so that memory does not grow with the number of tiles."""
        last = (sides_of(image).flip(0) - side).clamp(min=0)
        counts = torch.div(last + step - 1, step, rounding_mode="trunc") + 1
        rows = torch.zeros(0, columns)
        for index in range(int(counts[0] * counts[1])):
            row = torch.div(torch.zeros_like(counts[0]) + index, counts[0], rounding_mode="trunc")
            place = torch.stack((index - row * counts[0], row))
            rows = torch.cat((rows, run_tile(image, torch.minimum(place * step, last))))
        return rows

    return lambda image: over_tiles(image, layout.tile, layout.tile - layout.overlap, CLASS + 1)
