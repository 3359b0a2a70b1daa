"""At what scale to train, judged from the labels' sizes and the images' shapes.

The detector needs only enough pixels to find an object: the second stage reads the original ones.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rstyolo.data.records import Sample
from rstyolo.imagery.georeference import find_georeference
from rstyolo.structures.metadata import LIKE_SIZE, STRIDE, ModelMetadata
from rstyolo.utils.sampling import evenly_spaced

_WANTED_SIZE = 24  # input pixels for the square root of a small object's area: three cells of the finest grid
_WANTED_WIDTH = 8  # and for its short side: one cell
_SMALL_PERCENTILE = 25  # within each class, so that a rare small class counts and a stray label does not
_LEAST_LABELS = 10  # a class with fewer has no say, unless all are that rare
_TINY = 2 / 3  # share of the wanted size, up to which objects are enlarged
_MOST_GAIN = 1.5
_LEAST_SIDE = {"cpu": 320, "gpu": 640}  # smaller inputs save little time there
_TILE_SIDE = {"cpu": 640, "gpu": 1024}
_MOST_PIXELS = 1280**2  # an input with more is cut into tiles
_MOST_SIDE = 4096
_SCENE = 2  # an image this many times as large as the typical one may be a scene of the same objects
_MOST_LOST = 0.02  # share of the objects that may shrink too far in such scenes
_CROP_ROOM = 1.5  # a crop is this many times as long as a long object
_LARGEST_CROP = 0.7  # share of imgsz above which a crop saves too little
_WIDE = 0.6  # short side over long side, up to which images get a canvas of their own shape
_VERY_WIDE = 0.5  # the same where imgsz is given, and so a square input is expected
_RASTERS_READ = 16


@dataclass(frozen=True)
class Scale:
    """How training images meet the network. The fields are those of ``ModelMetadata``."""

    imgsz: int
    tile: int | None = None
    canvas: tuple[int, int] | None = None
    crop: int | None = None


@dataclass(frozen=True)
class _Objects:
    """The N labels of the training images, in the pixels of those."""

    lengths: np.ndarray
    widths: np.ndarray
    classes: np.ndarray
    image_sides: np.ndarray  # the longer side of each one's image

    @property
    def sizes(self) -> np.ndarray:
        return np.sqrt(self.lengths * self.widths)

    def gains(self, scale: Scale) -> np.ndarray:
        """Return the input pixels for one pixel of each object."""
        return scale.imgsz / (np.full(len(self.classes), scale.tile) if scale.tile else self.image_sides)

    def of_smallest_class(self, values: np.ndarray) -> float:
        """Return a low percentile of the values, in the class where that is lowest."""
        classes, counts = np.unique(self.classes, return_counts=True)
        common = classes[counts >= min(_LEAST_LABELS, counts.max())]
        return min(float(np.percentile(values[self.classes == index], _SMALL_PERCENTILE)) for index in common)


def _objects_of(samples: Sequence[Sample]) -> _Objects:
    labels = [sample.labels[~sample.labels.ignored] for sample in samples]
    boxes = np.concatenate([own.boxes for own in labels])
    return _Objects(
        lengths=boxes[:, 2].clip(1),
        widths=boxes[:, 3].clip(1),
        classes=np.concatenate([own.classes for own in labels]),
        image_sides=np.repeat(_longer_sides(samples), [len(own) for own in labels]),
    )


def _longer_sides(samples: Sequence[Sample]) -> np.ndarray:
    return np.array([max(sample.width, sample.height) for sample in samples])


def whole_strides(side: float) -> int:
    """Round a side up to one that the network trains on."""
    return max(2, math.ceil(side / STRIDE - 1e-9)) * STRIDE


def _canvas_for(samples: Sequence[Sample], imgsz: int, widest: float) -> tuple[int, int] | None:
    """Return the smallest input that holds every image, if that is far from square."""
    shapes = np.array([(sample.width, sample.height) for sample in samples]) / _longer_sides(samples)[:, None]
    shape = shapes.max(0)
    width, height = (whole_strides(imgsz * share) for share in shape)
    return (width, height) if shape.min() <= widest and width != height else None


def _with_crop(scale: Scale, objects: _Objects, wanted: int) -> Scale:
    """Add square crops of about ``wanted`` pixels that hold long objects, if they are much smaller than the input."""
    long_object = float(np.percentile(objects.lengths * objects.gains(scale), 95))
    crop = whole_strides(max(min(wanted, *scale.canvas or (wanted, wanted)), _CROP_ROOM * long_object))
    return replace(scale, crop=crop) if crop <= _LARGEST_CROP * scale.imgsz else scale


def given_scale(samples: Sequence[Sample], imgsz: int, tile: int | None) -> Scale:
    """Return the scale for keys that were given. Very wide images still get a canvas and crops that fit."""
    canvas = None if tile else _canvas_for(samples, imgsz, _VERY_WIDE)
    scale = Scale(imgsz, tile, canvas)
    return _with_crop(scale, _objects_of(samples), imgsz) if canvas else scale


def _sparing(gain: float) -> float:
    """Return the gain to use for a wanted one. Enlarging shows nothing new, so only tiny objects get it."""
    return min(gain, float(np.clip(gain * _TINY, 1, _MOST_GAIN)))


def _are_unlike_maps(samples: Sequence[Sample], crs: str | None) -> bool:
    """Tell whether the images are pieces of ground of unlike size, which one imgsz would give unlike resolutions."""
    sides = _longer_sides(samples)
    return sides.max() > LIKE_SIZE * sides.min() and find_georeference(samples[0].image, crs) is not None


def _tiled_scale(objects: _Objects, gain: float, device: str) -> Scale:
    """Return tiles at this gain that hold long objects, and are no larger than the largest image."""
    long_object = float(np.percentile(objects.lengths, 99)) * gain
    side = whole_strides(np.clip(_CROP_ROOM * long_object, _TILE_SIDE[device], math.sqrt(_MOST_PIXELS)))
    largest = int(objects.image_sides.max())
    if side / gain <= largest:
        return Scale(side, tile=round(side / gain))
    return Scale(_input_side(largest * gain, largest, device), tile=largest)


def _input_side(needed: float, image_side: float, device: str) -> int:
    return whole_strides(max(needed, min(_LEAST_SIDE[device], image_side)))


def choose_scale(samples: Sequence[Sample], on_cpu: bool, crs: str | None = None) -> Scale:
    """Return the cheapest scale at which the small objects of every class can be found. There must be a label."""
    device = "cpu" if on_cpu else "gpu"
    objects = _objects_of(samples)
    room = np.minimum(objects.sizes / _WANTED_SIZE, objects.widths / _WANTED_WIDTH)  # how far each may be shrunk
    image_side = float(np.median(objects.image_sides))
    needed = image_side * _sparing(1 / objects.of_smallest_class(room / objects.image_sides) / image_side)
    imgsz = _input_side(needed, image_side, device)
    scale = Scale(imgsz, canvas=_canvas_for(samples, imgsz, _WIDE))
    too_large = imgsz > _MOST_SIDE or math.prod(scale.canvas or (imgsz, imgsz)) > _MOST_PIXELS
    in_scene = objects.image_sides > _SCENE * max(imgsz, image_side)
    lost = in_scene & (room * objects.gains(scale) < 1 / _SCENE)
    if too_large or lost.mean() > _MOST_LOST or _are_unlike_maps(samples, crs):
        scale = _tiled_scale(objects, _sparing(1 / objects.of_smallest_class(room)), device)
    return _with_crop(scale, objects, _LEAST_SIDE[device])


def describe(scale: Scale, samples: Sequence[Sample]) -> str:
    """Return one line on what was chosen, and why."""
    objects = _objects_of(samples)
    before = objects.of_smallest_class(objects.sizes)
    after = objects.of_smallest_class(objects.sizes * objects.gains(scale))
    typical = sorted(samples, key=lambda sample: sample.width * sample.height)[len(samples) // 2]
    keys = f"tile={scale.tile} imgsz={scale.imgsz}" if scale.tile else f"imgsz={scale.imgsz}"
    line = f"Chose {keys}: small objects have {before:.0f} px in images of {typical.width} × {typical.height} px"
    line += f", and get {after:.0f} px"
    if scale.canvas:
        line += f". The input is {scale.canvas[0]} × {scale.canvas[1]} px, to fit the images' shape"
    if scale.crop:
        line += f". Training uses crops of {scale.crop} px"
    return line


def remember_scale(
    meta: ModelMetadata, scale: Scale, samples: Sequence[Sample], gsd: float | None = None, crs: str | None = None
) -> ModelMetadata:
    """Return the metadata with the scale, and the object sizes, image sizes and ground resolution that it gives."""
    objects = _objects_of(samples)
    small, median, large = np.percentile(objects.sizes * objects.gains(scale), (5, 50, 95)).round(1).tolist()
    sides = _longer_sides(samples)
    meta = replace(meta, imgsz=scale.imgsz, tile=scale.tile, canvas=scale.canvas, crop=scale.crop)
    meta = replace(meta, object_sizes=(small, median, large), image_sides=(int(sides.min()), int(sides.max())))
    resolutions, aspects = [], []
    for sample in evenly_spaced(samples, _RASTERS_READ):
        georeference = find_georeference(sample.image, crs)
        if georeference is None and gsd is None:
            return meta
        along_x, along_y = georeference.ground_resolution if georeference else (1, 1)
        gain = scale.imgsz / (scale.tile or max(sample.width, sample.height))
        resolutions.append((gsd or math.sqrt(along_x * along_y)) / gain)
        aspects.append(along_x / along_y)
    return replace(meta, gsd=(min(resolutions), max(resolutions)), pixel_aspect=float(np.median(aspects)))
