"""Count each object once where georeferenced scenes overlap.

Scenes may differ in CRS, resolution and direction, so their boxes are compared as polygons in longitude and latitude.
A ratio of areas is the same there as on the ground.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import shapely

from rstyolo.geometry.boxes import canonical, envelopes, to_box_frame
from rstyolo.geometry.geodesy import LON_LAT, near_longitude, reproject
from rstyolo.inference.tile_merging import EDGE_SHARE
from rstyolo.outputs.placing import PlacedScene, pixels_to_lon_lat

_SAME_OBJECT = 0.5  # of the smaller box, on the ground that both scenes saw
_SAME_PLACE = 0.7  # the IoU from which boxes of two classes are one object; a ship in a harbour stays two
_CUT_RANK = 0.25  # a box at its scene's edge leads over a whole one only if that is this much weaker
_EDGE_POINTS = 16  # along each side of a scene, since the side is curved in longitude and latitude


def _is_cut(scene: PlacedScene) -> np.ndarray:
    boxes = scene.detections.xywhr
    bounds, margin = envelopes(boxes), EDGE_SHARE * boxes[:, 2:3] + 1
    return ((bounds[:, :2] < margin) | (bounds[:, 2:] > (scene.width, scene.height) - margin)).any(1)


def _in_one_piece(outlines: np.ndarray, longitude: float) -> np.ndarray:
    """Return (..., P, 2) outlines near a common longitude, with no jump of 360° inside any."""
    first_points = near_longitude(outlines[..., :1, :], longitude)
    return near_longitude(outlines, first_points[..., 0])


def _footprint(scene: PlacedScene, longitude: float) -> shapely.Geometry:
    """Return the ground that a scene saw. Its boxes count too, since its edges may lie off the Earth."""
    outline = shapely.box(0, 0, scene.width, scene.height).segmentize(max(scene.width, scene.height) / _EDGE_POINTS)
    points = pixels_to_lon_lat(scene.georeference, shapely.get_coordinates(outline))
    points = np.concatenate((points[~np.isnan(points[:, 0])], scene.lon_lat.reshape(-1, 2)))
    return shapely.multipoints(_in_one_piece(points, longitude)).convex_hull


@dataclass(frozen=True)
class _Boxes:
    """The boxes of all scenes, end to end."""

    scene: np.ndarray
    polygons: np.ndarray
    footprints: np.ndarray  # of each box's scene
    lon_lat: np.ndarray
    classes: np.ndarray
    cut: np.ndarray
    rank: np.ndarray  # of two boxes of one object, the higher is kept

    @classmethod
    def gather(cls, scenes: Sequence[PlacedScene]) -> Self:
        lon_lat = np.concatenate([scene.lon_lat for scene in scenes])
        longitude = lon_lat[0, 0, 0]
        polygons = shapely.polygons(_in_one_piece(lon_lat, longitude))
        index = np.repeat(np.arange(len(scenes)), [len(scene.detections) for scene in scenes])
        cut = np.concatenate([_is_cut(scene) for scene in scenes])
        conf = np.concatenate([scene.detections.conf for scene in scenes])
        return cls(
            scene=index,
            polygons=polygons,
            footprints=np.array([_footprint(scene, longitude) for scene in scenes])[index],
            lon_lat=lon_lat,
            classes=np.concatenate([scene.detections.cls for scene in scenes]),
            cut=cut,
            rank=conf * shapely.area(polygons) * np.where(cut, _CUT_RANK, 1),  # nodata, too, leaves small fragments
        )


def _doubles(boxes: _Boxes) -> list[tuple[int, int]]:
    """Return the (better, worse) pairs of boxes from two scenes that show one object: best box first, then best IoU."""
    place = np.argsort(np.argsort(-boxes.rank, kind="stable"))
    better, worse = shapely.STRtree(boxes.polygons).query(boxes.polygons, "intersects")
    wanted = (boxes.scene[better] != boxes.scene[worse]) & (place[better] < place[worse])
    better, worse = better[wanted], worse[wanted]
    a, b = boxes.polygons[better], boxes.polygons[worse]
    shared = shapely.area(shapely.intersection(a, b))
    iou = shared / shapely.area(shapely.union(a, b)).clip(1e-300)
    a_seen_by_both = shapely.area(shapely.intersection(a, boxes.footprints[worse]))
    b_seen_by_both = shapely.area(shapely.intersection(b, boxes.footprints[better]))
    smaller = np.minimum(a_seen_by_both, b_seen_by_both)
    agree = (shared > _SAME_OBJECT * smaller) & (smaller > 0)
    same = np.where(boxes.classes[better] == boxes.classes[worse], agree, iou > _SAME_PLACE)
    order = np.lexsort((-iou[same], place[better[same]]))
    return list(zip(better[same][order].tolist(), worse[same][order].tolist(), strict=True))


def _extended(box: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return a (5,) box grown along its own axes to hold (N, 2) points."""
    along_axes = np.column_stack(to_box_frame(points[:, 0], points[:, 1], box))
    low = np.minimum(along_axes.min(0), -box[2:4] / 2)
    high = np.maximum(along_axes.max(0), box[2:4] / 2)
    centre = complex(*box[:2]) + complex(*(low + high) / 2) * np.exp(1j * box[4])
    return canonical(np.array([centre.real, centre.imag, *(high - low), box[4]]))


def merge_scenes(scenes: Sequence[PlacedScene]) -> list[PlacedScene]:
    """Return the scenes without doubles. A whole box wins over a cut one, and two cut pieces are joined."""
    if sum(bool(len(scene.detections)) for scene in scenes) < 2:
        return list(scenes)
    boxes = _Boxes.gather(scenes)
    xywhr = np.concatenate([scene.detections.xywhr for scene in scenes])
    kept = np.ones(len(xywhr), bool)
    claimed = set()  # a box stands for one box of each other scene, so a wrong large one cannot swallow a marina
    for better, worse in _doubles(boxes):
        claim = better, boxes.scene[worse]
        if not (kept[better] and kept[worse]) or claim in claimed:
            continue
        claimed.add(claim)
        kept[worse] = False
        if boxes.cut[better] and boxes.cut[worse]:
            georeference = scenes[boxes.scene[better]].georeference
            piece = georeference.to_pixels(reproject(boxes.lon_lat[worse], LON_LAT, georeference.crs))
            xywhr[better] = _extended(xywhr[better], piece)
    merged = []
    for index, scene in enumerate(scenes):
        own = boxes.scene == index
        merged.append(replace(scene, detections=replace(scene.detections, xywhr=xywhr[own])[kept[own]]))
    return merged
