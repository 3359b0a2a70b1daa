import math

import cv2
import numpy as np
import pytest

from rstyolo.data.chips import cut_chips
from rstyolo.data.dataset import load_dataset
from rstyolo.data.formats.yolo import yolo_rows
from rstyolo.data.handedness import handed_classes
from rstyolo.data.records import Labels, Sample
from rstyolo.data.symmetry import is_round, symmetry_order
from rstyolo.data.synthetic.coverage import polygon_coverage
from rstyolo.data.synthetic.parts import NAMES, Part, render_belt
from rstyolo.options.base import DataOptions
from tests.helpers import read, run, write


def write_parts(names):
    """Eight photographs with one of each part, at any angle, and a YAML that says nothing of their shapes."""
    rng, size = np.random.default_rng(0), (200 * len(names), 200)
    for index in range(8):
        parts = [Part(name, 200 * place + 100, 100, rng.uniform(0, math.tau)) for place, name in enumerate(names)]
        corners = np.array([part.corners for part in parts])
        write(f"set/images/{index}.png", render_belt(parts, rng, size))
        write(f"set/labels/{index}.txt", yolo_rows(np.arange(len(names)), corners, size))
    write("set/data.yaml", f"train: images\nnames: [{', '.join(names)}]\n")


def drawn(outline, count=10, kind=0, turns=math.tau):
    """Samples that each show a polygon, given as complex numbers, at some angle and a little out of place."""
    rng, samples = np.random.default_rng(kind), []
    for index in range(count):
        points = outline * np.exp(1j * rng.uniform(0, turns)) + 64 + 64j
        polygon = np.column_stack((points.real, points.imag))
        image = 60 + 100 * polygon_coverage(polygon, 128, 128) + rng.normal(0, 8, (128, 128))
        corners = cv2.boxPoints(cv2.minAreaRect(polygon.astype(np.float32))) + rng.normal(0, 0.5, 2)
        labels = Labels(corners[None], np.array([kind]), np.zeros(1, bool))
        samples.append(Sample(write(f"{kind}-{index}.png", image.astype(np.uint8)), 128, 128, labels))
    return samples


def test_inspect_says_what_the_yaml_should_say(capsys):
    write_parts(NAMES)

    found = run("inspect", data="set", samples=0, verbose=True).report["suggestions"]

    assert found == {
        "round": ["washer"],
        "symmetry": {"nut": 6},
        "handed": ["bracket-left", "bracket-right"],
        "chance_long_side": {},
    }
    printed = capsys.readouterr().out
    assert "round: [washer]" in printed and "symmetry: {nut: 6}" in printed


def test_one_handed_class_alone_is_found():
    write_parts(("lever", "bracket-left"))
    dataset, samples, _ = read("set")

    assert handed_classes(samples, dataset.names) == ["bracket-left"]


def test_classes_that_differ_only_by_the_side_of_a_small_notch_are_handed():
    plate = np.array([-45 - 20j, 20 - 20j, 20 - 13j, 30 - 13j, 30 - 20j, 45 - 20j, 45 + 20j, -45 + 20j])

    assert handed_classes(drawn(plate) + drawn(plate.conj(), kind=1), ["left", "right"]) == ["left", "right"]


def test_a_shadow_does_not_make_objects_that_lie_in_a_row_handed():
    bus_and_shadow = np.array([-45 - 15j, 20 - 15j, 20 - 3j, 45 - 3j, 45 + 15j, -20 + 15j, -20 + 3j, -45 + 3j])

    assert handed_classes(drawn(bus_and_shadow), ["bus"]) == ["bus"]
    assert not handed_classes(drawn(bus_and_shadow, turns=0.1), ["bus"])


@pytest.mark.parametrize("order", [3, 4, 5, 6, 8])
def test_a_regular_polygon_has_the_symmetry_of_its_sides(order):
    chips = cut_chips(drawn(36 * np.exp(1j * math.tau * np.arange(order) / order)))[0]

    assert symmetry_order(chips) == order and not is_round(chips)


def test_a_square_object_with_a_front_has_no_symmetry():
    arrow = np.array([30, 30j, 10j, -30 + 10j, -30 - 10j, -10j, -30j])
    chips = cut_chips(drawn(arrow))[0]

    assert chips.near_square and symmetry_order(chips) is None and not is_round(chips)


@pytest.mark.parametrize("name", ["hrsc/data.yaml", "ssdd", "nwpu", "planes", "hit-uav"])
def test_real_objects_are_neither_handed_nor_symmetric(real_data, name):
    dataset = load_dataset(DataOptions(data=str(real_data / name)), ("train",))
    chips = {dataset.names[index]: own for index, own in cut_chips(dataset.splits["train"]).items()}

    assert not handed_classes(dataset.splits["train"], dataset.names)
    assert not any(map(symmetry_order, chips.values()))
    assert {name for name, own in chips.items() if is_round(own)} == chips.keys() & {"storage_tank"}


def test_inspect_names_classes_whose_long_side_is_chance():
    for index in range(4):
        write(f"set/{index}.png", np.random.default_rng(index).integers(0, 255, (100, 100), np.uint8))
        write(f"set/{index}.txt", f"10 10 50 10 50 {48 + index} 10 {48 + index} plane 0\n5 70 95 70 95 90 5 90 ship 0")

    assert run("inspect", data="set", samples=0).report["suggestions"]["chance_long_side"] == {"plane": 1}
