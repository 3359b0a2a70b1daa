"""Any detector's saved predictions: a folder of YOLO-OBB rows with scores."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rstyolo.data.formats.base import LabelFile
from rstyolo.data.formats.documents import read_lines
from rstyolo.data.formats.rows import split_rows, table
from rstyolo.data.formats.yolo import class_indices
from rstyolo.data.records import Sample
from rstyolo.geometry.boxes import from_corners
from rstyolo.structures.detections import Detections
from rstyolo.utils import console
from rstyolo.utils.errors import UserError
from rstyolo.utils.files import normalize_name

NAMES_FILE = "classes.txt"
_ROW = "class x1 y1 x2 y2 x3 y3 x4 y4 conf, as save_txt save_conf writes it"


def read_rows(path: Path, sample: Sample, names: Sequence[str] | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the (N, 4, 2) corners in pixels, the classes and the scores in one file, best first."""
    file = LabelFile(path, read_lines(path))
    places, rows = split_rows(file, (10, 11), _ROW)  # a track's id may follow
    values = table(file, places, rows, len(rows[0]) if rows else 10)
    corners, classes, scores = values[:, 1:9].reshape(-1, 4, 2), class_indices(file, places, values[:, 0]), values[:, 9]
    faults = {
        # A stray box in the padding is far out along one axis only.
        "the corners look like pixels, but must be normalised, 0 to 1": (corners.mean(1) > 2).all(1),
        f"the score must lie between 0 and 1: a row is {_ROW}": (scores < 0) | (scores > 1),
    }
    if names is not None:
        faults[f"the class is past the data set's {len(names)} names, which count from 0"] = classes >= len(names)
    for cause, wrong in faults.items():
        if wrong.any():
            raise file.error(places[wrong.argmax()], cause)
    order = np.argsort(-scores, kind="stable")
    return corners[order] * (sample.width, sample.height), classes[order], scores[order]


def prediction_files(folder: Path, samples: Sequence[Sample]) -> list[Path | None]:
    """Return each image's file in a folder of predictions, or in a run folder's ``labels``."""
    if not folder.is_dir():
        raise UserError(f"predictions={folder} is not a folder: it should hold a <stem>.txt for each image")
    if (folder / "labels").is_dir():
        folder /= "labels"
    files = {
        normalize_name(path.stem): path
        for path in folder.iterdir()
        if path.suffix.lower() == ".txt" and path.name[0] != "."
    }
    files.pop(Path(NAMES_FILE).stem, None)
    stems = [normalize_name(sample.image.stem) for sample in samples]
    for stem, count in Counter(stems).items():
        if count > 1 and stem in files:
            raise UserError(f"{files[stem]} could be about any of {count} images with that stem: rename them")
    if strays := sorted(files.keys() - set(stems)):
        news = f"{len(strays)} files in {folder} are named after no image of the split, such as {files[strays[0]].name}"
        if len(strays) == len(files):
            raise UserError(f"{news}: check data= and split=")
        console.warn(news)
    return [files.get(stem) for stem in stems]


def prediction_names(folder: Path) -> tuple[str, ...]:
    """Return the class names that one of our runs leaves beside its ``labels``; none for anyone else's."""
    files = (place / NAMES_FILE for place in (folder, folder.absolute().parent))
    return next((tuple(read_lines(file)) for file in files if file.is_file()), ())


def read_predictions(folder: Path, samples: Sequence[Sample], names: Sequence[str]) -> list[Detections]:
    """Read the detections of each sample. An image without a file has none."""
    found = []
    for sample, path in zip(samples, prediction_files(Path(folder).expanduser(), samples), strict=True):
        if path is None:
            found.append(Detections(np.zeros((0, 5)), np.zeros(0), np.zeros(0, np.int64)))
        else:
            corners, classes, scores = read_rows(path, sample, names)
            found.append(Detections(from_corners(corners), scores, classes))
    return found
