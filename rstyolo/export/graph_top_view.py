"""How an ``nms=True`` graph applies ``calibration=``: ``geometry.top_view`` for an image size that varies."""

import math

import torch
from torch import Tensor
from torch.nn.functional import grid_sample, interpolate

from rstyolo.geometry.calibration import Calibration
from rstyolo.geometry.projective import map_boxes
from rstyolo.geometry.top_view import MOST_GROWTH, NEGLIGIBLE_PIXELS, border_points
from rstyolo.imagery.resize import PAD_VALUE

_LATTICE = 257  # the map is computed at this many points along each side, and is straight between them to 0.01 px
_HULL_SIDES = 16  # of the polygon round what the camera sees
_OUTSIDE = -2.0  # a place that grid_sample fills


def _resample(image: Tensor, lattice: Tensor, sides: Tensor, wanted: Tensor, grey: int, outside: float) -> Tensor:
    """``lattice`` is (1, 3, K, K): x and y in the image, from −1 to 1, and the pixels beyond what the camera sees."""
    if bool(wanted):
        dense = interpolate(lattice, [int(sides[0]), int(sides[1])], mode="bilinear", align_corners=True)
        grid = dense[:, :2].masked_fill(dense[:, 2:] > 1, outside).permute(0, 2, 3, 1)
        image = (grid_sample(image - grey, grid, align_corners=False) + (grey + 0.5)).floor()
    return image


def _nearest_similarity(jacobian: Tensor) -> Tensor:
    """Return the (2, 2) map that only turns, scales and perhaps mirrors, and is nearest to ``jacobian``."""
    a, b, c, d = jacobian.flatten().unbind()
    determinant = a * d - b * c
    mirror = determinant / determinant.abs()
    cos, sin = a + mirror * d, c - mirror * b
    scale = (determinant.abs() / (cos * cos + sin * sin)).sqrt()
    return scale * torch.stack((cos, -mirror * sin, sin, mirror * cos)).reshape(2, 2)


class GraphTopView:
    """The top view of one image. Where ``TopView.of`` gives none, the view is the image itself."""

    def __init__(self, calibration: Calibration, sides: Tensor) -> None:
        """``sides`` holds the image's height and width."""
        self.calibration = calibration
        self.image_size = sides.flip(0).float()
        size = self.image_size.double()
        border = torch.stack([torch.from_numpy(shares) for shares in border_points(1, 1)], 1) * size
        probes = size / 2 + torch.tensor([[0, 0], [1, 0], [0, 1]], dtype=torch.float64)
        x, y = torch.cat((probes, border)).unbind(1)
        offsets = torch.stack(calibration.pixels_to_offsets(x, y), 1)
        middle, right, below = offsets[:3].unbind()

        linear = _nearest_similarity(torch.stack((right - middle, below - middle), 1))
        inverse = linear.t() / (linear[:, 0] * linear[:, 0]).sum()
        moved_border = ((offsets[3:] - middle) @ inverse.t() + size / 2).float()
        low, high = moved_border.amin(0).floor(), moved_border.amax(0).ceil()
        self.linear = linear.float()
        self.shift = (middle + ((low.double() - size / 2) * linear).sum(1)).float()
        self.border = moved_border - low
        self.size = high - low

        has_horizon = moved_border.isnan().any()
        is_needed = (moved_border - border.float()).abs().max() >= NEGLIGIBLE_PIXELS
        self.exists = ~has_horizon & is_needed & (self.size.prod() <= MOST_GROWTH * self.image_size.prod())

    def _to_offsets(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        a, b, c, d = self.linear.flatten().unbind()
        return a * x + b * y + self.shift[0], c * x + d * y + self.shift[1]

    def _to_image(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        return self.calibration.offsets_to_pixels(*self._to_offsets(x, y))

    def _either(self, with_view: tuple[Tensor, Tensor], without: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        return torch.where(self.exists, with_view[0], without[0]), torch.where(self.exists, with_view[1], without[1])

    def _beyond_border(self, points: Tensor) -> Tensor:
        """Return how far (..., 2) points lie outside the camera's sight, where a lens model can show a second image."""
        angles = [side * math.tau / _HULL_SIDES for side in range(_HULL_SIDES)]
        normals = torch.tensor([[math.cos(angle) for angle in angles], [math.sin(angle) for angle in angles]])
        return (points @ normals - (self.border @ normals).amax(0)).amax(-1)

    def rectify(self, image: Tensor) -> Tensor:
        """Return (1, 3, H, W) pixels from 0 to 255 as the view."""
        shares = torch.arange(_LATTICE) / (_LATTICE - 1)
        centres = torch.stack(torch.broadcast_tensors(shares, shares[:, None]), 2) * (self.size - 1) + 0.5
        places = 2 * torch.stack(self._to_image(*centres.unbind(2)), 2) / self.image_size - 1
        lattice = torch.cat((places, self._beyond_border(centres)[..., None]), 2).permute(2, 0, 1)[None]
        return torch.jit.script(_resample)(image, lattice, self.size.flip(0).long(), self.exists, PAD_VALUE, _OUTSIDE)

    def boxes_to_image(self, boxes: Tensor, headings: Tensor) -> tuple[Tensor, Tensor]:
        """Return the view's (N, 5) boxes and (N,) headings in the image."""
        return self._either(map_boxes(self._to_image, boxes, headings), (boxes, headings))  # type: ignore[arg-type]

    def locate(self, boxes: Tensor, headings: Tensor) -> Tensor:
        """Return the (N, 6) x, y, length, width, θ and heading on the plane. Far origins need float64."""

        def to_offsets(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
            return self._either(self._to_offsets(x, y), self.calibration.pixels_to_offsets(x, y))

        on_plane, facing = map_boxes(to_offsets, boxes, headings)
        assert facing is not None
        origin = torch.tensor([*self.calibration.origin, 0, 0, 0, 0], dtype=torch.float64)
        return torch.cat((on_plane, facing[:, None]), 1).double() + origin
