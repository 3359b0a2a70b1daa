"""The validation split that is made for a dataset without one, and the YAML keys that find it again."""

from dataclasses import dataclass
from pathlib import Path

from rstyolo.data.blocks import cut_blocks, plan_blocks
from rstyolo.data.discovery.spec import DatasetSpec
from rstyolo.data.holdout import hold_out
from rstyolo.data.records import Sample, has_objects
from rstyolo.data.scanning import Scan
from rstyolo.utils import console
from rstyolo.utils.errors import UserError


@dataclass(frozen=True)
class MadeSplit:
    """Train and val, and how a YAML names them."""

    samples: dict[str, list[Sample]]
    keys: dict[str, object]  # but for the lists of images; under "scene", the image that blocks are cut from


def _keys_to_read_back(spec: DatasetSpec, found: Scan) -> dict[str, object]:
    """Return a YAML's keys, but for the splits. Paths are relative where they can be, so that the data may move."""

    def written(path: Path) -> str:
        return (path.relative_to(spec.root) if path.is_relative_to(spec.root) else path).as_posix()

    optional = {
        "annotations": [written(path) for path in spec.annotations.get("train", ())],
        "aoi": spec.aoi and written(spec.aoi),
        "class_field": spec.class_field,
        "crs": spec.crs,
    }
    keys = {"path": str(spec.root), "names": list(found.names), "labels": found.format, **spec.settings}
    return keys | {key: value for key, value in optional.items() if value}


def make_val_split(spec: DatasetSpec, found: Scan, samples: list[Sample], seed: int) -> MadeSplit:
    """Set about a fifth aside: of the images or, if only one has labels, of that scene."""
    keys = _keys_to_read_back(spec, found)
    labelled = [sample for sample in samples if has_objects(sample)]
    if len(labelled) > 1:
        train, val = hold_out(samples, seed)
        console.note(
            f"{spec.source} has no val split: seed {seed} gives {len(train)} images to train, {len(val)} to val"
        )
        return MadeSplit({"train": train, "val": val}, keys)
    windows = plan_blocks(labelled[0], seed) if labelled else None
    if windows is None:
        raise UserError(
            f"{spec.source} has no val split, and too few labels to make one from: label a second image, or objects "
            "that lie far apart in a large one, or write a YAML that names train and val"
        )
    (scene,) = labelled
    blocks = {split: cut_blocks(scene, own) for split, own in windows.items()}
    console.note(
        f"Only {scene.image.name} has labels, so it is cut into blocks that do not touch: "
        f"{len(blocks['train'])} to train, {len(blocks['val'])} to val"
    )
    if len(samples) > 1:
        console.warn(f"the other {len(samples) - 1} images have no objects, and are not used")
    if spec.aoi is None:
        console.note("The blocks keep near the labels. To say which ground is labelled, give a polygon file as aoi=")
    return MadeSplit(blocks, keys | {"blocks": windows, "scene": scene.image})
