"""Which image a label file's name, or a name inside it, refers to."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from rstyolo.data.discovery.listing import stem_and_suffix
from rstyolo.data.formats.base import Annotation
from rstyolo.imagery.headers import IMAGE_SUFFIXES
from rstyolo.utils.files import normalize_name

_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")  # Label Studio puts one before each file's name


def image_stems(label_stem: str) -> tuple[str, ...]:
    """Return the stems of the images that a label file may be named after: ``a``, ``gt_a`` and ``a.jpg`` mean ``a``."""
    stem = normalize_name(label_stem)
    inner_stem, inner_suffix = stem_and_suffix(stem)
    return stem, stem.removeprefix("gt_"), inner_stem if inner_suffix in IMAGE_SUFFIXES else stem


def _common_length(a: Sequence[str], b: Sequence[str]) -> int:
    """Return how many parts two paths share, from their start."""
    for index, (ours, theirs) in enumerate(zip(a, b, strict=False)):
        if ours != theirs:
            return index
    return min(len(a), len(b))


class ImageIndex:
    """Looks images up by stem, without regard to case or to the form of accents."""

    def __init__(self, images: Iterable[Path]) -> None:
        self.images = list(dict.fromkeys(images))
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        for image in self.images:
            self._by_stem[normalize_name(image.stem)].append(image)

    def with_stem(self, stems: Iterable[str]) -> list[Path]:
        """Return the images that have the first of ``stems`` that any has."""
        return next((self._by_stem[stem] for stem in stems if stem in self._by_stem), [])

    def described_by(self, annotation: Annotation) -> list[Path]:
        """Return the images that best fit an annotation's path or URL: one, unless it is ambiguous or fits none.

        Among images with one stem, the path that ends most alike wins, and then the one nearest to the label file.
        """
        parts = PurePosixPath(normalize_name(str(annotation.image)).replace("\\", "/")).parts or ("",)
        decoded = normalize_name(unquote(annotation.image_name)).rpartition("/")[2]
        names = (parts[-1], decoded, _UPLOAD_PREFIX.sub("", decoded))
        candidates = self.with_stem(stem for name in names for stem in (stem_and_suffix(name)[0], name))

        def closeness(image: Path) -> tuple[int, int]:
            own_parts = [normalize_name(part) for part in image.parts]
            return _common_length(own_parts[::-1], parts[::-1]), _common_length(image.parts, annotation.file.parts)

        best = max(map(closeness, candidates), default=None)
        return [image for image in candidates if closeness(image) == best]
