"""What ``predict`` and ``track`` say that they found."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from rstyolo.inference.frames import Frame
from rstyolo.structures.detections import Detections


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count or 'no'} {noun}s"


def by_class(counts: Counter[int], noun: str, names: Sequence[str]) -> str:
    """Return a text such as "3 objects (ship: 2, plane: 1)". Users' class names get no plural."""
    total = _counted(counts.total(), noun)
    classes = ", ".join(f"{names[index]}: {count}" for index, count in counts.most_common())
    return f"{total} ({classes})" if counts else total


@dataclass
class Totals:
    """What a run has found so far."""

    names: Sequence[str]
    noun: str
    images: int = 0
    frames: int = 0
    objects: Counter[int] = field(default_factory=Counter)
    track_classes: dict[int, int] = field(default_factory=dict)  # the latest, by id

    def add(self, frame: Frame, found: Detections) -> None:
        """Count an image or a frame. A track counts once, however many frames show it."""
        if frame.index is None:
            self.images += 1
        else:
            self.frames += 1
        if found.id is None:
            self.objects.update(found.cls.tolist())
        else:
            self.track_classes.update(zip(found.id.tolist(), found.cls.tolist(), strict=True))

    def sentence(self, seconds: float) -> str:
        """Sum up a run that took so long, and read at least one image or frame."""
        found = by_class(self.objects + Counter(self.track_classes.values()), self.noun, self.names)
        counts = {"image": self.images, "frame": self.frames}
        read = " and ".join(_counted(count, noun) for noun, count in counts.items() if count)
        milliseconds = 1000 * seconds / (self.images + self.frames)
        return f"Found {found} in {read}, at {milliseconds:.0f} ms each"
