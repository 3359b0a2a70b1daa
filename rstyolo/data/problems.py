"""What was wrong with a dataset, gathered while it is read so that nothing passes in silence."""

from enum import Enum

from rstyolo.utils import console
from rstyolo.utils.errors import UserError


class ProblemKind(Enum):
    """A kind of problem, and what is done about it."""

    FAULT = "faults, which stop train, val and convert"
    UNREADABLE = "unreadable images, skipped"
    PAGES = "files with several pages"
    NO_PLACE = "places that the YAML names, but that hold nothing; left out"
    NO_LABELS = "images without labels, taken as background"
    NO_IMAGE = "labels without images, left out"
    NO_SPLIT = "folders of images in no split, left out"
    SHARED = "images in two splits; those that are also in train do not count in the scores"
    SELF_SCORED = "splits that repeat the training images, so their scores say nothing about new images"
    ALIKE = "near-identical images, or parts of one scene, in two splits, which flatters the scores"
    ALL_IGNORED = "splits with nothing to learn or score"
    EXIF = "images with an EXIF rotation that their labels ignore; the labels are turned with the image"
    RESIZED = "images of a slightly different size than their labels state"
    DEGENERATE = "degenerate boxes, with no area, ignored"
    OUTSIDE = "boxes outside their image, ignored"
    DUPLICATE = "duplicate boxes, counted once"
    OVERLAPPING = "near-duplicate boxes, both kept"
    REMARK = "labels not taken as they stand"
    TINY = "classes with boxes too thin to see at this imgsz; raise imgsz or use tile="
    UPRIGHT = "all labels are upright, so they teach no angle; train with supervision=hbb"
    UNSEEN = "classes with no labels in a split"


class Problems:
    """The problems found so far, by kind."""

    def __init__(self) -> None:
        self.found: dict[ProblemKind, list[str]] = {}

    def add(self, kind: ProblemKind, where: object) -> None:
        """Record one case."""
        self.found.setdefault(kind, []).append(str(where))

    @property
    def has_faults(self) -> bool:
        """Whether anything was found that cannot be put right."""
        return ProblemKind.FAULT in self.found

    def summary(self, kind: ProblemKind, shown: int) -> str:
        """Describe the cases of one kind, naming the first few."""
        cases = list(dict.fromkeys(self.found[kind]))
        rest = [f"and {len(cases) - shown} more"] if len(cases) > shown else []
        return "\n  ".join([f"{kind.value} ({len(cases)}):", *cases[:shown], *rest])

    def report(self) -> None:
        """Warn of what was put right or left out, and raise if anything could not be."""
        for kind in ProblemKind:
            if kind in self.found and kind is not ProblemKind.FAULT:
                console.warn(self.summary(kind, 20 if kind is ProblemKind.UNREADABLE else 3))
        self.raise_faults()

    def raise_faults(self) -> None:
        """Raise the faults, if there are any."""
        faults = list(dict.fromkeys(self.found.get(ProblemKind.FAULT, [])))
        if faults:
            rest = [f"and {len(faults) - 3} more: rstyolo inspect lists them all"] if len(faults) > 3 else []
            raise UserError("\n".join(faults[:3] + rest))
