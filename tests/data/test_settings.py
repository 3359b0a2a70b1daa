import cv2
import numpy as np
import pytest

from rstyolo.commands import convert
from rstyolo.data.dataset import load_dataset, store_split
from rstyolo.options.base import DataOptions
from rstyolo.options.convert import ConvertOptions
from rstyolo.utils.errors import UserError


def write_dataset(folder, keys):
    (folder / "images").mkdir()
    for index in range(5):
        cv2.imwrite(folder / f"images/{index}.png", np.random.default_rng(index).integers(0, 255, (32, 32), np.uint8))
        (folder / f"images/{index}.txt").write_text("0 .2 .2 .8 .2 .8 .6 .2 .6\n")
    (folder / "data.yaml").write_text(f"train: images\nnames: [nut, bolt]\n{keys}\n")
    return DataOptions(data=str(folder / "data.yaml"))


def test_symmetry_survives_a_stored_split_and_a_conversion(tmp_path):
    options = write_dataset(tmp_path, "symmetry: {nut: 6}")
    dataset = load_dataset(options, ("train", "val"))
    stored = store_split(dataset, tmp_path / "run")
    converted = convert.run(ConvertOptions(data=options.data, to="dota", out=str(tmp_path / "out"))).folder

    for data in (options.data, stored, converted):
        again = load_dataset(DataOptions(data=str(data)), ("train",))
        assert again.symmetry == {"nut": 6}
        assert again.headings == ("bolt",)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("symmetry: [nut]", "how many times"),
        ("symmetry: {nut: 0}", "how many times"),
        ("symmetry: {nut: 2.5}", "how many times"),
        ("symmetry: {screw: 6}", "screw, under symmetry, is not one of the classes"),
        ("symmetry: {nut: 6}\nround: [nut]", "both round and symmetry"),
        ("symmetry: {nut: 6}\nheadings: [nut]", "both headings and symmetry"),
    ],
)
def test_a_symmetry_that_cannot_hold_is_refused(tmp_path, keys, message):
    with pytest.raises(UserError, match=message):
        load_dataset(write_dataset(tmp_path, keys), ("train",))
