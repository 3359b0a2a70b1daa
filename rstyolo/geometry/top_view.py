"""A calibrated camera's image as it would look from straight above, with no lens distortion.

Seen at a tilt, a rectangle is no rectangle, so no box in the image fits it: at 20° its corners are up to 3.6° from
square. In the top view it is a rectangle again, and its box there is its pose on the plane.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from rstyolo.geometry.arrays import Array
from rstyolo.geometry.calibration import Calibration
from rstyolo.geometry.projective import map_boxes, project
from rstyolo.geometry.world import World

_BORDER_POINTS = 33  # along each side of the image
MOST_GROWTH = 3.0  # in area. Beyond it the view is mostly stretched far ground, and tall objects lean too much
NEGLIGIBLE_PIXELS = 0.25
_OUTSIDE = -2.0  # an index that cv2.remap fills
_LONGEST_SIDE = 2**15 - 2  # cv2.remap's limit


def border_points(width: int, height: int) -> tuple[np.ndarray, np.ndarray]:
    """Return x and y of points along the border of an image."""
    x, y = np.meshgrid(np.linspace(0, width, _BORDER_POINTS), np.linspace(0, height, _BORDER_POINTS))
    on_border = (x == 0) | (x == width) | (y == 0) | (y == height)
    return x[on_border], y[on_border]


def _nearest_similarity(calibration: Calibration, x: float, y: float) -> np.ndarray:
    """Return the (3, 3) map that turns, scales and perhaps mirrors as the calibration does at one pixel."""
    here, right, below = np.transpose(calibration.pixels_to_offsets(np.array([x, x + 1, x]), np.array([y, y, y + 1])))
    jacobian = np.column_stack((right - here, below - here))
    left_turn, stretches, right_turn = np.linalg.svd(jacobian)
    linear = np.sqrt(stretches.prod()) * left_turn @ right_turn
    return np.vstack((np.column_stack((linear, here - linear @ (x, y))), (0, 0, 1)))


@dataclass(frozen=True, eq=False)
class TopView:
    """The view has the image's own scale and direction at its middle, and is never its mirror image.

    So a model sees objects at the size that it knows, and left-handed parts stay left-handed. All methods but
    ``rectify`` take NumPy arrays or torch tensors, and export to ONNX.
    """

    calibration: Calibration
    to_offsets: np.ndarray  # (3, 3) similarity from the view's pixels to the plane, from the calibration's origin
    width: int
    height: int
    border: np.ndarray  # (N, 2) points of the image's border, in the view

    @classmethod
    def of(cls, calibration: Calibration, width: int, height: int) -> Self | None:
        """Return the top view of images of this size; None if they are one already, or are too oblique for one."""
        x, y = border_points(width, height)
        offsets = calibration.pixels_to_offsets(x, y)
        if np.isnan(offsets).any():
            return None
        to_offsets = _nearest_similarity(calibration, width / 2, height / 2)
        border = np.column_stack(project(np.linalg.inv(to_offsets), *offsets))
        if abs(border - np.column_stack((x, y))).max() < NEGLIGIBLE_PIXELS:
            return None
        left, top = low = np.floor(border.min(0))
        size = np.ceil(border.max(0)) - low
        if size.prod() > MOST_GROWTH * width * height or max(*size, width, height) > _LONGEST_SIDE:
            return None
        shift = np.array([[1, 0, left], [0, 1, top], [0, 0, 1]])
        return cls(calibration, to_offsets @ shift, int(size[0]), int(size[1]), border - low)

    def points_to_image(self, x: Array, y: Array) -> tuple[Array, Array]:
        """Return the image's pixels that points of the view show."""
        return self.calibration.offsets_to_pixels(*project(self.to_offsets, x, y))

    def points_from_image(self, x: Array, y: Array) -> tuple[Array, Array]:
        """Return where the image's pixels lie in the view."""
        return project(np.linalg.inv(self.to_offsets), *self.calibration.pixels_to_offsets(x, y))

    def boxes_to_image(self, boxes: Array, headings: Array | None = None) -> tuple[Array, Array | None]:
        """Return the view's (..., 5) boxes and (...) headings in the image."""
        return map_boxes(self.points_to_image, boxes, headings)

    def locate(self, boxes: Array, headings: Array | None = None) -> World:
        """Return the view's (..., 5) boxes and (...) headings on the plane, exactly."""
        return self.calibration.as_world(*map_boxes(lambda x, y: project(self.to_offsets, x, y), boxes, headings))

    @cached_property
    def _source_indices(self) -> tuple[np.ndarray, np.ndarray]:
        """For each pixel of the view, the fractional column and row of the image, in the form that OpenCV takes."""
        columns, rows = np.arange(self.width, dtype=np.float32), np.arange(self.height, dtype=np.float32)
        x, y = self.points_to_image(columns[None] + 0.5, rows[:, None] + 0.5)
        # Beyond the border, a lens model can turn back and show the image a second time.
        seen = np.zeros((self.height, self.width), np.uint8)
        cv2.fillConvexPoly(seen, cv2.convexHull(self.border.round().astype(np.int32)), 1)
        return np.where(seen, x - 0.5, _OUTSIDE), np.where(seen, y - 0.5, _OUTSIDE)

    def rectify(self, image: np.ndarray, fill: int) -> np.ndarray:
        """Return an (H, W) or (H, W, 3) image as the view, with the grey ``fill`` where the camera sees nothing."""
        return cv2.remap(image, *self._source_indices, cv2.INTER_LINEAR, borderValue=(fill, fill, fill))
