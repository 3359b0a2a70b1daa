"""Loading a data set, as ``train``, ``val``, ``inspect`` and ``convert`` all do."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from rstyolo.data.discovery.spec import DatasetSpec, find_spec
from rstyolo.data.labels.classes import ClassIndex
from rstyolo.data.problems import ProblemKind, Problems
from rstyolo.data.records import Dataset
from rstyolo.data.scanning import Scan, scan
from rstyolo.data.splits import seeded_split, split_images
from rstyolo.options.base import DataOptions
from rstyolo.utils import console
from rstyolo.utils.errors import UserError
from rstyolo.utils.files import atomic_write


def _missing(spec: DatasetSpec, split: str, present: Sequence[str]) -> UserError:
    if places := spec.splits.get(split):
        place = next((place for place in places if not place.exists()), places[0])
        cause = f"{spec.source.name}: found no {split} images at {place}."
        return UserError(f"{cause} {spec.about or 'Correct the YAML, or say where the data lies with path=.'}")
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


def _settings(spec: DatasetSpec, names: tuple[str, ...]) -> dict[str, Any]:
    """Return the YAML's settings, with each class spelled as in ``names``."""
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
    return given | {"symmetry": symmetry, "round": round_classes, "headings": headings}


def _check_splits(
    spec: DatasetSpec, images: dict[str, list[Path]], found: Scan, problems: Problems, labelled: bool
) -> None:
    for split, members in images.items():
        bare = [image for image in members if image not in found.described and image in found.samples]
        if not any(image in found.samples for image in members):
            problems.add(
                ProblemKind.FAULT, f"none of the images in {members[0].parent} can be read. {spec.about}".strip()
            )
        elif any(image in found.described for image in members):
            for image in bare:
                problems.add(ProblemKind.NO_LABELS, image)
        elif labelled and split != "test" and ProblemKind.FAULT not in problems.found:  # test labels are often withheld
            advice = (
                spec.about
                or "Put them beside the images or in a labels folder, or name them with annotations: in a YAML."
            )
            kind = f"{spec.labels} " if spec.labels else ""
            problems.add(ProblemKind.FAULT, f"found no {kind}labels for the images in {members[0].parent}. {advice}")
    for (first, ours), (second, theirs) in itertools.combinations(images.items(), 2):
        if first == "train" or ours != theirs:  # a set with no validation images of its own names its test set twice
            for image in sorted(set(ours) & set(theirs)):
                problems.add(ProblemKind.SHARED, f"{image} ({first} and {second})")


def _keys_to_read_back(spec: DatasetSpec, found: Scan) -> dict[str, object]:
    keys = {"path": str(spec.root), "names": list(found.names), "labels": found.format, **spec.settings}
    if stated := spec.annotations.get("train"):
        keys["annotations"] = list(map(str, stated))
    return keys


def read_dataset(
    keys: DataOptions, problems: Problems, splits: Sequence[str] | None = None, seed: int = 0, labelled: bool = True
) -> Dataset:
    """Read a data set and leave its problems to the caller.

    Args:
        keys: name the data set.
        problems: receives what is wrong with it.
        splits: those to read; None reads all that there are, and a folder without splits as "train".
        seed: of the split that is made when train and val are wanted and there is no val.
        labelled: whether a split without any labels is a fault.
    """
    spec = find_spec(keys)
    images = split_images(spec, problems)
    if not images and spec.splits and keys.path and (spec.root / "images").is_dir():  # a named set, laid out otherwise
        spec = replace(spec, splits={}, annotations={})
        images = split_images(spec, problems)
    if splits is None and not images and (spec.splits or not spec.root.is_dir()):
        raise _missing(spec, next(iter(spec.splits), "train"), [])
    sources = _sources(spec, list(images), list(images) if splits is None else splits)
    read = {source: images[source] for source in sources.values()}
    found = scan(spec, images, list(read), problems)
    _check_splits(spec, read, found, problems, labelled)
    samples = {
        split: [found.samples[image] for image in read[source] if image in found.samples]
        for split, source in sources.items()
    }
    made_split = None
    if not images:
        if not found.samples:
            problems.raise_faults()
            raise _missing(spec, "train", [])
        problems.add(ProblemKind.REMARK, f"found no images in {spec.root}, so their sizes are taken from the labels")
        samples = {"train": list(found.samples.values())}
    elif "val" in sources and sources.get("train") == sources["val"] and ProblemKind.FAULT not in problems.found:
        samples["train"], samples["val"] = train, val = seeded_split(samples["train"], seed, spec.source)
        made_split = _keys_to_read_back(spec, found)
        console.note(
            f"{spec.source} has no val split: seed {seed} gives {len(train)} images to train, {len(val)} to val"
        )
    elif any(split != source for split, source in sources.items()):
        console.note(f"{spec.source} has no splits, so all of its images are taken")
    return Dataset(
        found.names,
        samples,
        headed=found.headed,
        skipped=found.skipped,
        made_split=made_split,
        **_settings(spec, found.names),
    )


def load_dataset(keys: DataOptions, splits: Sequence[str], seed: int = 0) -> Dataset:
    """Load the given splits, warning of labels that were put right and raising ``UserError`` for any that cannot be.

    Asking for train and val where there is no val makes a seeded split; one split alone takes such a folder whole.
    """
    problems = Problems()
    dataset = read_dataset(keys, problems, splits, seed)
    problems.report()
    return dataset


def write_yaml(path: Path, keys: dict[str, object]) -> None:
    """Write a data YAML."""
    with atomic_write(path) as scratch:
        scratch.write_text(yaml.safe_dump(keys, sort_keys=False, allow_unicode=True), "utf-8")


def store_split(dataset: Dataset, folder: Path) -> Path | None:
    """Write a split that we made into a run folder, and return the YAML that loads it again; None for any other."""
    if dataset.made_split is None:
        return None
    lists = {split: folder / f"{split}.txt" for split in dataset.splits}
    for split, samples in dataset.splits.items():
        with atomic_write(lists[split]) as scratch:
            scratch.write_text("".join(f"{sample.image}\n" for sample in samples), "utf-8", "surrogateescape")
    write_yaml(
        folder / "data.yaml", {split: str(path.absolute()) for split, path in lists.items()} | dataset.made_split
    )
    return folder / "data.yaml"
