"""How each image fared."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from rstyolo.data.records import Sample


@dataclass(frozen=True)
class ImageCounts:
    """Counts for each of N images, at one IoU and one score threshold."""

    images: tuple[Path, ...]
    true_positives: np.ndarray
    false_positives: np.ndarray
    misses: np.ndarray
    is_empty: np.ndarray  # whether the image has no label at all, not even a difficult one

    @classmethod
    def of(cls, samples: Sequence[Sample], true_positives: np.ndarray, false_positives: np.ndarray) -> Self:
        """Count detections, given for each one the index of its sample."""
        instances = np.array([np.count_nonzero(~sample.labels.ignored) for sample in samples], int)
        found = np.bincount(true_positives, minlength=len(samples))
        return cls(
            images=tuple(sample.image for sample in samples),
            true_positives=found,
            false_positives=np.bincount(false_positives, minlength=len(samples)),
            misses=instances - found,
            is_empty=np.array([not len(sample.labels) for sample in samples], bool),
        )

    def false_in_empty_images(self) -> dict[str, int]:
        """Return the count of false positives in each empty image that has any, most first."""
        counts = np.where(self.is_empty, self.false_positives, 0)
        most_first = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        return {str(self.images[index]): int(counts[index]) for index in most_first}
