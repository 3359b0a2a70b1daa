"""Exact overlap of rotated boxes, without polygon clipping.

In the frame of box B, the area that a polygon shares with B is, by Green's theorem, the integral of clamp(u) d clamp(v)
once round the polygon, each clamp to B's half-side. That takes a fixed number of elementwise operations and has no
special case for shared edges, so it batches, differentiates and exports to ONNX. Use float32 or wider.
"""

from rstyolo.geometry.arrays import Array, namespace
from rstyolo.geometry.boxes import corner_offsets, to_box_frame

_TINY = 1e-12


def outline_in_frame(a: Array, b: Array) -> tuple[Array, Array]:
    """Return u and v, each (4, ...), of the corners of boxes ``a`` in the frame of boxes ``b``."""
    u, v = to_box_frame(a[..., 0], a[..., 1], b)
    du, dv = corner_offsets(a[..., 2], a[..., 3], a[..., 4] - b[..., 4])
    return u + du, v + dv


def edge_steps(values: Array) -> Array:
    """Return how much a (P, ...) coordinate changes along each edge of a closed outline."""
    return namespace(values).concatenate((values[1:], values[:1])) - values


def band_crossings(start: Array, step: Array, half: Array) -> tuple[Array, Array]:
    """Return the t at which ``start + t·step`` enters and leaves the band ±half; they may lie outside [0, 1]."""
    xp = namespace(start)
    step = xp.where(abs(step) < _TINY, _TINY, step)
    middle = -start / step
    reach = half / abs(step)
    return middle - reach, middle + reach


def _clamp(values: Array, low: Array, high: Array) -> Array:
    xp = namespace(values)
    return xp.minimum(xp.maximum(values, low), high)


def _shared_area(u: Array, v: Array, boxes: Array) -> Array:
    half_w, half_h = boxes[..., 2] / 2, boxes[..., 3] / 2
    du, dv = edge_steps(u), edge_steps(v)
    t0, t1 = (t.clip(0, 1) for t in band_crossings(v, dv, half_h))  # clamp(v) changes only between these
    s0, s1 = (_clamp(s, t0, t1) for s in band_crossings(u, du, half_w))  # and clamp(u) only between these
    u0 = _clamp(u + s0 * du, -half_w, half_w)
    u1 = _clamp(u + s1 * du, -half_w, half_w)
    # From u0 to u1, clamp(u) is a straight ramp, which has the integral of a step at its middle.
    middle = (s0 + s1) / 2
    edge_integrals = dv * (u0 * (middle - t0) + u1 * (t1 - middle))
    return abs(edge_integrals.sum(0))


def _area(boxes: Array) -> Array:
    return boxes[..., 2] * boxes[..., 3]


def _over_union(shared: Array, summed_areas: Array) -> Array:
    union = (summed_areas - shared).clip(_TINY, None)
    return (shared / union).clip(0, 1)


def intersection(a: Array, b: Array) -> Array:
    """Return the area that (..., 5) boxes share, pair by pair."""
    shared = _shared_area(*outline_in_frame(a, b), b)
    xp = namespace(shared)
    smaller_area = xp.minimum(_area(a), _area(b))
    return xp.minimum(shared, smaller_area)  # rounding can exceed it, on flat boxes


def box_iou(a: Array, b: Array) -> Array:
    """Return the true IoU of (..., 5) boxes, pair by pair; 0 where either has no area."""
    return _over_union(intersection(a, b), _area(a) + _area(b))


def polygon_iou(polygons: Array, boxes: Array) -> Array:
    """Return the true IoU of (N, P, 2) simple polygons, of either winding, with (N, 5) boxes, pair by pair."""
    u, v = to_box_frame(polygons[..., 0].T, polygons[..., 1].T, boxes)
    area = abs((u * edge_steps(v) - v * edge_steps(u)).sum(0)) / 2  # the shoelace formula
    return _over_union(_shared_area(u, v, boxes), area + _area(boxes))
