"""Loading a dataset, as ``train``, ``val``, ``inspect`` and ``convert`` all do."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rstyolo.data import checks
from rstyolo.data.areas import within_area
from rstyolo.data.blocks import cut_blocks
from rstyolo.data.discovery.spec import DatasetSpec, find_spec
from rstyolo.data.discovery.videos import video_frame
from rstyolo.data.labels.classes import ClassIndex
from rstyolo.data.problems import ProblemKind, Problems
from rstyolo.data.records import Dataset, Sample
from rstyolo.data.scanning import Scan, scan
from rstyolo.data.splits import list_line, split_images
from rstyolo.data.val_split import make_val_split
from rstyolo.options.base import DataOptions
from rstyolo.utils import console
from rstyolo.utils.errors import UserError
from rstyolo.utils.files import atomic_write
from rstyolo.utils.yaml_io import write_yaml

_LEAST_TO_SPLIT = 5  # fewer images that are named as both train and val are a test of whether they can be learnt
_TEXT_FORMATS = ("icdar", "paddleocr")  # whose ignored labels are regions, and not single objects

_Splits = dict[str, list[Sample]]


def _missing(spec: DatasetSpec, split: str, present: Sequence[str]) -> UserError:
    if split in spec.splits:
        return UserError(checks.no_images_at(spec, split, spec.splits[split][0]))
    if not present:
        return UserError(f"found no images in {spec.root}. {spec.about}".strip())
    advice = "; a split that train made is in its run folder, as data.yaml" if split == "val" else ""
    return UserError(f"{spec.source} has no {split} split, only {' and '.join(present)}{advice}")


def _sources(spec: DatasetSpec, present: Sequence[str], wanted: Sequence[str]) -> dict[str, str]:
    """Return the split on disk that each wanted one is read from."""
    sources = {}
    for split in wanted:
        if split in present:
            sources[split] = split
        elif split not in spec.splits and len(present) == 1 and len(spec.splits) <= 1:
            sources[split] = present[0]
        elif split == "val" and split not in spec.splits and "train" in wanted:
            sources[split] = "train"
        else:
            raise _missing(spec, split, present)
    return sources


def _settings(spec: DatasetSpec, found: Scan) -> dict[str, Any]:
    """Return the YAML's settings, with each class spelled as in the dataset's names."""
    names = found.names
    index = ClassIndex(names, spec.source)

    def class_name(name: str, key: str) -> str:
        if index.find(name) < 0:
            raise UserError(f"{spec.source}: {name}, under {key}, is not one of the classes")
        return names[index.find(name)]

    given = spec.settings
    symmetry = {class_name(name, "symmetry"): order for name, order in given.get("symmetry", {}).items()}
    round_classes = tuple(class_name(name, "round") for name in given.get("round", ()))
    headings = tuple(name for name in names if name not in symmetry)
    if "headings" in given:
        headings = tuple(class_name(name, "headings") for name in given["headings"])
    for name in symmetry:
        if name in round_classes:
            raise UserError(f"{spec.source}: {name} is under both round and symmetry; a round class has no angle")
        if name in headings:
            raise UserError(f"{spec.source}: {name} is under both headings and symmetry; such a class has no front")
    protocol = given.get("protocol", "icdar" if found.format in _TEXT_FORMATS else "voc")
    return given | {"protocol": protocol, "symmetry": symmetry, "round": round_classes, "headings": headings}


def _within_aoi(spec: DatasetSpec, aoi: Path, splits: _Splits) -> _Splits:
    """Bound each image by the area of interest, and leave out those that it misses."""
    from rstyolo.data.formats.layers import read_area

    bounded: _Splits = {}
    for split, samples in splits.items():
        areas = [(sample, read_area(aoi, sample.image, spec.crs)) for sample in samples]
        bounded[split] = [within_area(sample, area) for sample, area in areas if area.area]
        if not bounded[split]:
            raise UserError(f"aoi={aoi} covers none of the {split} images: check its CRS, or draw it over them too")
    if left_out := sum(map(len, splits.values())) - sum(map(len, bounded.values())):
        console.note(f"Images outside {aoi.name}, left out: {left_out}")
    return bounded


def _in_blocks(spec: DatasetSpec, splits: _Splits) -> _Splits:
    """Return the blocks that the YAML names, in place of their scene."""
    blocks = dict(splits)
    for split in splits.keys() & spec.blocks.keys():
        if len(splits[split]) != 1:
            raise UserError(f"{spec.source}: blocks goes with one image, and {split} has {len(splits[split])}")
        blocks[split] = cut_blocks(splits[split][0], spec.blocks[split])
    return blocks


def _narrowed(spec: DatasetSpec, splits: _Splits, train: list[Path], problems: Problems, all_splits: bool) -> _Splits:
    """Narrow the splits to the area, to their blocks, and to the images that are not in ``train``.

    With ``all_splits``, as for ``inspect`` and ``convert``, shared images are only reported.
    """
    if spec.aoi:
        splits = _within_aoi(spec, spec.aoi, splits)
    if spec.blocks:
        return _in_blocks(spec, splits)
    if all_splits:
        checks.report_shared(splits, problems)
        return splits
    return {
        split: samples if split == "train" else checks.without_training_images(split, samples, train, problems)
        for split, samples in splits.items()
    }


def _find_images(
    options: DataOptions, problems: Problems, for_scoring: bool
) -> tuple[DatasetSpec, dict[str, list[Path]], dict[str, list[Path]]]:
    """Return the description, the images by split, and the places by split that give none."""
    spec = find_spec(options)
    images, empty_places = split_images(spec, problems)
    # A named dataset may be laid out otherwise at path=.
    if not images and spec.splits and options.path and (spec.root / "images").is_dir():
        spec = replace(spec, splits={}, annotations={})
        images, empty_places = split_images(spec, problems)
    # Ultralytics needs a val key, so a dataset without that split names its training images twice.
    is_repeated = "val" in images and images["val"] == images.get("train") and not spec.blocks
    if is_repeated and (len(images["val"]) >= _LEAST_TO_SPLIT or not for_scoring):
        spec = replace(spec, splits={split: places for split, places in spec.splits.items() if split != "val"})
        del images["val"]
    if spec.vid_stride > 1 and not any(video_frame(image) for own in images.values() for image in own):
        raise UserError(f"vid_stride= goes with labelled videos, and {spec.source} has none")
    return spec, images, empty_places


def read_dataset(
    options: DataOptions, problems: Problems, splits: Sequence[str] | None = None, seed: int = 0, labelled: bool = True
) -> Dataset:
    """Read a dataset and leave its problems to the caller.

    Args:
        options: name the dataset.
        problems: receives what is wrong with it.
        splits: those to read; None reads all that there are, and a folder without splits as "train".
        seed: of the split that is made when train and val are wanted and there is no val.
        labelled: whether a split without any labels is a fault.
    """
    spec, images, empty_places = _find_images(options, problems, for_scoring=splits is not None)
    if splits is None and not images and (spec.splits or not spec.root.is_dir()):
        raise _missing(spec, next(iter(spec.splits), "train"), [])
    sources = _sources(spec, list(images), list(images) if splits is None else splits)
    read = {source: images[source] for source in sources.values()}
    wanted_places = {split: places for split, places in empty_places.items() if splits is None or split in read}
    skipped_places = checks.check_places(spec, wanted_places, read, problems)
    checks.check_annotation_places(spec, read, problems)
    found = scan(spec, images, list(read), problems)
    checks.check_labels(spec, read, found, problems, needed=labelled)
    samples = {split: [found.samples[image] for image in own if image in found.samples] for split, own in read.items()}
    if not images:
        if not found.samples:
            problems.raise_faults()
            raise _missing(spec, "train", [])
        problems.add(ProblemKind.REMARK, f"found no images in {spec.root}, so their sizes are taken from the labels")
        samples, sources = {"train": list(found.samples.values())}, {"train": "train"}
    for split, own in samples.items():
        if cause := checks.all_ignored(split, own):
            stops_training = split == sources.get("train") and splits is not None
            problems.add(ProblemKind.FAULT if stops_training else ProblemKind.ALL_IGNORED, cause)
    if not problems.has_faults:
        samples = _narrowed(spec, samples, images.get("train", []), problems, all_splits=splits is None)
    samples = {split: samples[source] for split, source in sources.items()}
    made_split = None
    if "val" in sources and sources.get("train") == sources["val"]:
        if not problems.has_faults:
            made = make_val_split(spec, found, samples["train"], seed)
            samples |= made.samples
            made_split = made.keys
    elif any(split != source for split, source in sources.items()):
        console.note(f"{spec.source} has no splits, so all of its images are taken")
    return Dataset(
        found.names,
        samples,
        headed=found.headed,
        skipped=(*found.skipped, *skipped_places),
        made_split=made_split,
        **_settings(spec, found),
    )


def load_dataset(options: DataOptions, splits: Sequence[str], seed: int = 0) -> Dataset:
    """Load the given splits, warning of labels that were put right and raising ``UserError`` for any that cannot be.

    Asking for train and val where there is no val makes a seeded split; one split alone takes such a folder whole.
    """
    problems = Problems()
    dataset = read_dataset(options, problems, splits, seed)
    problems.report()
    return dataset


def store_split(dataset: Dataset, folder: Path) -> Path | None:
    """Write a split that we made into a run folder, and return the YAML that loads it again; None for any other."""
    if dataset.made_split is None:
        return None
    keys: dict[str, Any] = dict(dataset.made_split)
    scene = keys.pop("scene", None)  # blocks lie in the cache, so the scene that they are cut from is listed
    lists = {}
    for split, samples in dataset.splits.items():
        images = [scene] if scene else [sample.image for sample in samples]
        list_file = folder.absolute() / f"{split}.txt"
        with atomic_write(list_file) as scratch:
            scratch.write_text("".join(f"{list_line(image)}\n" for image in images), "utf-8", "surrogateescape")
        lists[split] = str(list_file)
    write_yaml(folder / "data.yaml", lists | keys)
    return folder / "data.yaml"
