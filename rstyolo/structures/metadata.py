"""What a trained model must remember besides its weights. Checkpoints and exports both carry it."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

from rstyolo.structures.imagery import Imagery
from rstyolo.utils.errors import UserError

FORMAT_VERSION = 2
STRIDE = 32
"""The sides of a network's input are multiples of this."""

ORDINARY_SIDE = 1000
"""A model that does not say which images it knows is taken to know those up to this side."""

LIKE_SIZE = 1.5
"""Images whose sides are within this ratio are about as large."""

_LARGE_INPUT, _ORDINARY_INPUTS = 512, 3  # from this imgsz on, images of this many times it are ordinary

Knots = tuple[tuple[float, float], ...]
"""The (x, y) points of a piecewise linear function, by rising x."""


@dataclass(frozen=True)
class RefinerSettings:
    """How the second stage is run, as validation settled it. Tuples of weights have one entry for each class."""

    views: tuple[int, ...]  # for each pass, how many flips of the crop are averaged
    box_weights: tuple[float, ...]  # share of the correction of centre and sides that is applied, from 0 to 1
    angle_weights: tuple[float, ...]  # likewise of the angle
    score_weights: tuple[float, ...]  # the power with which the box's quality enters the score
    front_scales: tuple[float, ...]  # scales the chance that the front is right to what validation found
    reclassify: bool = False  # whether it may overrule the detector's class
    calibration: Knots = ()  # from its own estimate of the angle error to the error that validation found


@dataclass(frozen=True)
class ModelMetadata:
    """A model's classes, the scale and imagery that it was trained on, and what validation found out about it."""

    names: tuple[str, ...]
    imgsz: int  # images, or tiles, were resized so that their longer side has this many pixels
    tile: int | None = None  # side of the tiles that it was trained on, in pixels of the scene
    overlap: int | None = None
    heading: bool = False
    imagery: Imagery = field(default_factory=Imagery)
    calibration: Knots = ()  # from the angle code's strength to the expected angle error
    frontless: tuple[int, ...] = ()  # with ``heading``, the classes that have no front, and so get a heading of NaN
    symmetry: tuple[int, ...] = ()  # how often each class looks the same in a full turn, 0 if not given; or empty
    best_conf: float | None = None  # the score threshold with the best F1 in validation
    refiner: RefinerSettings | None = None  # None without a second stage
    canvas: tuple[int, int] | None = None  # width and height of the input, if that is not a square of ``imgsz``
    crop: int | None = None  # side of the squares that training cut from the input, if it did
    object_sizes: tuple[float, ...] = ()  # 5th, 50th and 95th percentile of the labels' √area in input pixels
    image_sides: tuple[int, ...] = ()  # the least and the greatest longer side of the training images
    gsd: tuple[float, ...] = ()  # the least and the most metres for one input pixel, if those were georeferenced
    pixel_aspect: float = 1.0  # how much more ground their pixels covered along x than along y
    rect: bool = False  # it runs without most of the padding, as stock models do in Ultralytics
    fixed_scale: bool = False  # it was exported with tile=, which overrules the choice of a scale as in predict

    @property
    def input_size(self) -> tuple[int, int]:
        """The width and height of the input with which the model was validated."""
        return self.canvas or (self.imgsz, self.imgsz)

    def knows_images_of(self, side: int) -> bool:
        """Tell whether images with this longer side are about as large as some that the model was trained on."""
        return bool(self.image_sides) and self.image_sides[0] / LIKE_SIZE <= side <= self.image_sides[1] * LIKE_SIZE

    def is_ordinary(self, side: float) -> bool:
        """Tell whether images with this longer side can be run as in training, with no look at their content."""
        if self.image_sides:
            return side <= self.image_sides[1] * LIKE_SIZE
        known = self.tile or self.imgsz
        return side <= (_ORDINARY_INPUTS * known if known >= _LARGE_INPUT else ORDINARY_SIDE)

    @property
    def usual_side(self) -> int | None:
        """The longer side of the training images, if that is known and was about one figure."""
        sides = self.image_sides
        return sides[1] if sides and sides[1] <= LIKE_SIZE * sides[0] else None

    def to_plain(self) -> dict[str, Any]:
        """Return plain data, with the format version."""
        return {"format_version": FORMAT_VERSION, **asdict(self)}

    @classmethod
    def from_plain(cls, plain: dict[str, Any], source: object) -> Self:
        """Read ``to_plain`` of any version so far, also after a trip through JSON. ``source`` names the file."""
        values = _with_tuples(plain)
        if (version := values.pop("format_version")) > FORMAT_VERSION:
            raise UserError(
                f"{source} has format version {version}, and this rstyolo reads up to {FORMAT_VERSION}: upgrade rstyolo"
            )
        values["imagery"] = Imagery(**values["imagery"])
        if values.get("refiner"):
            values["refiner"] = RefinerSettings(**values["refiner"])
        return cls(**values)


def _with_tuples(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _with_tuples(item) for name, item in value.items()}
    return tuple(map(_with_tuples, value)) if isinstance(value, list | tuple) else value
