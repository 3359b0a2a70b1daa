"""What a trained model must remember besides its weights. Checkpoints and exports both carry it."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

from rstyolo.structures.imagery import Imagery
from rstyolo.utils.errors import UserError

FORMAT_VERSION = 1


@dataclass(frozen=True)
class ModelMetadata:
    """A model's classes, the scale and imagery that it was trained on, and the calibration of ``theta_error``."""

    names: tuple[str, ...]
    imgsz: int  # images, or tiles, were resized so that their longer side has this many pixels
    tile: int | None = None  # side of the tiles that it was trained on, in pixels of the scene
    overlap: int | None = None
    heading: bool = False
    imagery: Imagery = field(default_factory=Imagery)
    calibration: tuple[tuple[float, float], ...] = ()  # (strength, expected angle error) knots, by rising strength
    frontless: tuple[int, ...] = ()  # with ``heading``, the classes that have no front, and so get a heading of NaN

    def to_plain(self) -> dict[str, Any]:
        """Return the card as plain data, with the format version."""
        return {"format_version": FORMAT_VERSION, **asdict(self)}

    @classmethod
    def from_plain(cls, plain: dict[str, Any], source: object) -> Self:
        """Rebuild a card from ``to_plain``, also after a trip through JSON. ``source`` names the file in errors."""
        values = dict(plain)
        if (version := values.pop("format_version")) > FORMAT_VERSION:
            raise UserError(
                f"{source} has format version {version}, and this rstyolo reads up to {FORMAT_VERSION}: upgrade rstyolo"
            )
        values["names"] = tuple(values["names"])
        values["imagery"] = Imagery(**{key: value and tuple(value) for key, value in values["imagery"].items()})
        values["calibration"] = tuple(map(tuple, values["calibration"]))
        values["frontless"] = tuple(values.get("frontless", ()))
        return cls(**values)
