"""The region of interest (RoI) round a box that the second stage reads, and corrections in that region's frame.

A crop has a fixed size whatever the box's shape. The unequal scales magnify a thin box's angle error.
"""

from rstyolo.geometry.arrays import Array, namespace
from rstyolo.geometry.boxes import to_box_frame

CROP_WIDTH, CROP_HEIGHT = 64, 32
TOP_LEVEL = 5
"""The coarsest level of the image pyramid; level n is the image halved n times."""

_CONTEXT = 1.4, 2.0  # an RoI's sides over those of its box
_MARGIN = 3.0, 2.0  # pixels added to the box's sides first, so that tiny objects keep some context

# One unit of each delta is about a detector's typical error.
_SHIFT_UNITS = 0.04, 0.05  # of the RoI's sides
_SIDE_UNITS = 0.1, 0.15  # in the logarithm
_SLOPE_UNIT = 0.15  # of the box's axis, with the RoI stretched to a square


def roi_sides(boxes: Array) -> tuple[Array, Array]:
    """Return the (N,) length and width, in pixels, of the RoIs of (N, 5) boxes."""
    return (boxes[:, 2] + _MARGIN[0]) * _CONTEXT[0], (boxes[:, 3] + _MARGIN[1]) * _CONTEXT[1]


def roi_log_sides(boxes: Array) -> Array:
    """Return the (N, 2) sizes that the network is told, since a crop does not show them: 0 for one pixel a pixel."""
    xp = namespace(boxes)
    length, width = roi_sides(boxes)
    return xp.log(xp.stack((length / CROP_WIDTH, width / CROP_HEIGHT), 1))


def roi_levels(boxes: Array) -> Array:
    """Return the (N,) pyramid levels, as floats, from which crops neither alias nor lose a thin box's edges."""
    xp = namespace(boxes)
    along, across = roi_log_sides(boxes).T
    log_step = xp.minimum((along + across) / 2, xp.minimum(along, across) + 0.4)
    return xp.floor(log_step / 0.6931 + 0.3).clip(0, TOP_LEVEL)


def roi_affines(boxes: Array, flips: Array) -> Array:
    """Return the (N, 2, 3) maps from a crop's pixels to the image's, for (N, 2) signs along and across each box."""
    xp = namespace(boxes)
    length, width = roi_sides(boxes)
    along = flips[:, 0] * length / CROP_WIDTH
    across = flips[:, 1] * width / CROP_HEIGHT
    cos, sin = xp.cos(boxes[:, 4]), xp.sin(boxes[:, 4])
    column_step = xp.stack((along * cos, along * sin), 1)
    row_step = xp.stack((-across * sin, across * cos), 1)
    origin = boxes[:, :2] - column_step * (CROP_WIDTH / 2) - row_step * (CROP_HEIGHT / 2)
    return xp.stack((column_step, row_step, origin), 2)


def flip_deltas(deltas: Array, flips: Array) -> Array:
    """Carry (N, 5) deltas between a box's own frame and that of its flipped crop, in either direction."""
    xp = namespace(deltas)
    turn = deltas[:, 4:] * flips[:, :1] * flips[:, 1:]
    return xp.concatenate((deltas[:, :2] * flips, deltas[:, 2:4], turn), 1)


def encode_deltas(boxes: Array, targets: Array) -> Array:
    """Return the (N, 5) shifts along and across, sides and turn that take boxes to targets within 45° of them."""
    xp = namespace(boxes)
    length, width = roi_sides(boxes)
    u, v = to_box_frame(targets[:, 0], targets[:, 1], boxes)
    target_length, target_width = roi_sides(targets)
    slope = xp.tan(targets[:, 4] - boxes[:, 4]) * length / width
    deltas = (
        u / (length * _SHIFT_UNITS[0]),
        v / (width * _SHIFT_UNITS[1]),
        xp.log(target_length / length) / _SIDE_UNITS[0],
        xp.log(target_width / width) / _SIDE_UNITS[1],
        slope / _SLOPE_UNIT,
    )
    return xp.stack(deltas, 1)


def decode_deltas(boxes: Array, deltas: Array) -> Array:
    """Return the (N, 5) targets of ``encode_deltas``."""
    xp = namespace(boxes)
    length, width = roi_sides(boxes)
    u = deltas[:, 0] * length * _SHIFT_UNITS[0]
    v = deltas[:, 1] * width * _SHIFT_UNITS[1]
    growth = deltas[:, 2:4].clip(-8, 8)  # keeps a wild output finite
    cos, sin = xp.cos(boxes[:, 4]), xp.sin(boxes[:, 4])
    targets = (
        boxes[:, 0] + u * cos - v * sin,
        boxes[:, 1] + u * sin + v * cos,
        ((boxes[:, 2] + _MARGIN[0]) * xp.exp(growth[:, 0] * _SIDE_UNITS[0]) - _MARGIN[0]).clip(0.5, None),
        ((boxes[:, 3] + _MARGIN[1]) * xp.exp(growth[:, 1] * _SIDE_UNITS[1]) - _MARGIN[1]).clip(0.5, None),
        boxes[:, 4] + xp.arctan(deltas[:, 4] * _SLOPE_UNIT * width / length),
    )
    return xp.stack(targets, 1)


def turn_unit(boxes: Array) -> Array:
    """Return the (N,) radians that one unit of a small turn stands for."""
    length, width = roi_sides(boxes)
    return _SLOPE_UNIT * width / length
