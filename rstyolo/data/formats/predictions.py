"""Any detector's saved predictions: a folder of YOLO-OBB rows with scores."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from rstyolo.data.formats.base import NO_TRACK, LabelFile
from rstyolo.data.formats.documents import read_lines
from rstyolo.data.formats.rows import plain_table, split_rows, to_table
from rstyolo.data.formats.yolo import class_indices
from rstyolo.data.records import Sample
from rstyolo.geometry.boxes import from_corners
from rstyolo.structures.detections import Detections
from rstyolo.utils import console
from rstyolo.utils.errors import UserError
from rstyolo.utils.files import normalize_name

NAMES_FILE = "classes.txt"
_LAYOUT = "class x1 y1 x2 y2 x3 y3 x4 y4 conf, as save_txt save_conf writes it"


class PredictedRows(NamedTuple):
    """The N predictions for one image, best first."""

    corners: np.ndarray  # (N, 4, 2) pixels
    classes: np.ndarray
    scores: np.ndarray
    track_ids: np.ndarray  # NO_TRACK where there is none

    @classmethod
    def empty(cls) -> Self:
        """Return no predictions."""
        return cls(np.zeros((0, 4, 2)), np.zeros(0, np.int64), np.zeros(0), np.zeros(0, np.int64))


def read_rows(path: Path | None, size: tuple[int, int], names: Sequence[str] | None) -> PredictedRows:
    """Read the file of an image with the given width and height. An image without a file has no predictions."""
    if path is None:
        return PredictedRows.empty()
    file = LabelFile(path, read_lines(path))
    counts = (10, 11)  # a track id may follow
    table = plain_table(file.content, counts) or to_table(file, split_rows(file.content), counts, _LAYOUT)
    classes = class_indices(file, table)
    corners = table.values[:, 1:9].reshape(-1, 4, 2)
    scores = table.values[:, 9]
    track_ids = table.values[:, 10] if table.values.shape[1] == 11 else np.full(len(scores), NO_TRACK)
    faults = {
        # A stray box in the padding is far out along one axis only.
        "the corners look like pixels, but must be normalised, 0 to 1": (corners.mean(1) > 2).all(1),
        f"the score must lie between 0 and 1: a row is {_LAYOUT}": (scores < 0) | (scores > 1),
        f"a value after the score must be a track id: a row is {_LAYOUT}": track_ids % 1 != 0,
    }
    if names is not None:
        faults[f"the class is past the dataset's {len(names)} names, which count from 0"] = classes >= len(names)
    for cause, wrong in faults.items():
        if wrong.any():
            raise file.error(table.lines[wrong.argmax()], cause)
    order = np.argsort(-scores, kind="stable")
    return PredictedRows(corners[order] * size, classes[order], scores[order], track_ids[order].astype(np.int64))


def files_by_stem(folder: Path) -> dict[str, Path]:
    """Return the files in a folder of predictions, or in a run folder's ``labels``, by their normalised stems."""
    if not folder.is_dir():
        raise UserError(f"predictions={folder} is not a folder: it should hold a <stem>.txt for each image")
    if (folder / "labels").is_dir():
        folder /= "labels"
    paths = [path for path in folder.iterdir() if path.suffix.lower() == ".txt" and not path.name.startswith(".")]
    return {normalize_name(path.stem): path for path in paths if path.name != NAMES_FILE}


def prediction_files(folder: Path, samples: Sequence[Sample]) -> list[Path | None]:
    """Return each image's file of predictions. Files that fit no image are reported."""
    files = files_by_stem(folder)
    stems = [normalize_name(sample.image.stem) for sample in samples]
    for stem, count in Counter(stems).items():
        if count > 1 and stem in files:
            raise UserError(f"{files[stem]} could be about any of {count} images with that stem: rename them")
    unmatched = [files[stem] for stem in sorted(files.keys() - set(stems))]
    if unmatched:
        example = unmatched[0]
        message = (
            f"{len(unmatched)} files in {example.parent} are named after no image of the split, such as {example.name}"
        )
        if len(unmatched) == len(files):
            raise UserError(f"{message}: check data= and split=")
        console.warn(message)
    return [files.get(stem) for stem in stems]


def prediction_names(folder: Path) -> tuple[str, ...]:
    """Return the class names that one of our runs leaves beside its ``labels``; none for anyone else's."""
    for file in (folder / NAMES_FILE, folder.absolute().parent / NAMES_FILE):
        if file.is_file():
            return tuple(read_lines(file))
    return ()


def read_predictions(folder: Path, samples: Sequence[Sample], names: Sequence[str]) -> list[Detections]:
    """Read the detections of each sample. An image without a file has none."""
    detections = []
    for sample, path in zip(samples, prediction_files(Path(folder).expanduser(), samples), strict=True):
        rows = read_rows(path, (sample.width, sample.height), names)
        detections.append(Detections(from_corners(rows.corners), rows.scores, rows.classes))
    return detections
