"""What every load checks about a dataset as a whole: its places, its labels, and what its splits share."""

import itertools
from collections.abc import Collection
from pathlib import Path

from rstyolo.data.discovery.spec import DatasetSpec, exists
from rstyolo.data.problems import ProblemKind, Problems
from rstyolo.data.records import Sample, has_objects
from rstyolo.data.scanning import Scan
from rstyolo.data.similarity import find_copies


def no_images_at(spec: DatasetSpec, split: str, place: Path) -> str:
    """Say that a place which the YAML names gives no images, and what to do."""
    advice = spec.about or "Correct the YAML, or say where the data lies with path=."
    return f"{spec.source.name}: found no {split} images at {place}. {advice}"


def check_places(
    spec: DatasetSpec, empty_places: dict[str, list[Path]], read: Collection[str], problems: Problems
) -> list[Path]:
    """Report the places that the YAML names in vain, when all splits are asked for. Returns those that are skipped."""
    skipped = []
    for split, places in empty_places.items():
        for place in places:
            # Roboflow and Ultralytics name a test split whether or not there is one, and our YAMLs name all splits.
            if split in read or not (split == "test" or spec.bundled):
                problems.add(ProblemKind.FAULT, no_images_at(spec, split, place))
                continue
            problems.add(ProblemKind.NO_PLACE, f"{place} ({split})")
            if not spec.bundled:
                skipped.append(place)
    return skipped


def check_annotation_places(spec: DatasetSpec, read: Collection[str], problems: Problems) -> None:
    """Report label folders and files that a user's YAML names, but that do not exist."""
    if spec.bundled:
        return
    for split in read:
        places = spec.annotations.get(split, [])
        missing = [place for place in places if not exists(place)]
        is_fatal = missing == places and split != "test"
        for place in missing:
            if is_fatal:
                problems.add(ProblemKind.FAULT, f"{spec.source.name}: {place}, under annotations, does not exist")
            else:
                problems.add(ProblemKind.NO_PLACE, f"{place} (annotations)")


def check_labels(
    spec: DatasetSpec, images: dict[str, list[Path]], found: Scan, problems: Problems, needed: bool
) -> None:
    """Report splits and images that give no labels. Unless labels are ``needed``, that is no fault."""
    for split, members in images.items():
        folder = members[0].parent
        readable = [image for image in members if image in found.samples]
        unlabelled = [image for image in readable if image not in found.described]
        if not any(map(exists, members)):
            advice = spec.about or "Put the images there; CVAT exports them only with Save images."
            problems.add(ProblemKind.FAULT, f"none of the listed {split} images exists, such as {members[0]}. {advice}")
        elif not readable:
            problems.add(ProblemKind.FAULT, f"none of the images in {folder} can be read. {spec.about}".strip())
        elif len(unlabelled) < len(readable):
            for image in unlabelled:
                problems.add(ProblemKind.NO_LABELS, image)
        elif needed and split != "test" and not problems.has_faults:  # test labels are often withheld
            advice = "Put them beside the images or in a labels folder, or name them with annotations: in a YAML."
            kind = f"{spec.labels} " if spec.labels else ""
            problems.add(ProblemKind.FAULT, f"found no {kind}labels for the images in {folder}. {spec.about or advice}")
    is_withheld = set(images) == {"test"}
    if needed and not is_withheld and found.described and not found.has_boxes and not problems.has_faults:
        cause = f"found no boxes in {found.first_file or spec.source} or any other label file, read as {found.format}"
        problems.add(ProblemKind.FAULT, f"{cause}: export the labels again, or name their format with labels=")


def all_ignored(split: str, samples: list[Sample]) -> str | None:
    """Say so if a split has labels, and none of them counts."""
    count = sum(len(sample.labels) for sample in samples)
    if not count or any(map(has_objects, samples)):
        return None
    return (
        f"all {count} {split} labels are marked difficult or otherwise ignored, so they are neither learnt nor scored. "
        "If that is not meant, set the flag to 0: in DOTA's rows it is the number after the class"
    )


def without_training_images(split: str, samples: list[Sample], train: list[Path], problems: Problems) -> list[Sample]:
    """Leave out of a scored split the images that are trained on, unless that is all of it, which must be meant."""
    copies = find_copies([sample.image for sample in samples], train)
    kept = [sample for sample in samples if sample.image not in copies]
    if copies and not any(map(has_objects, kept)):
        problems.add(ProblemKind.SELF_SCORED, split)
        return samples
    for image, original in copies.items():
        problems.add(ProblemKind.SHARED, f"{original} (train) and {image} ({split})")
    return kept


def report_shared(splits: dict[str, list[Sample]], problems: Problems) -> None:
    """Report the images that are in two splits."""
    images = {split: [sample.image for sample in samples] for split, samples in splits.items()}
    for first, second in itertools.combinations(images, 2):
        if first == "train" or images[first] != images[second]:  # a dataset may name its test images as val too
            for image, original in find_copies(images[second], images[first]).items():
                problems.add(ProblemKind.SHARED, f"{original} ({first}) and {image} ({second})")
