import numpy as np
import pytest

from rstyolo.geometry.world import World
from rstyolo.structures.detections import Detections

THREE = {"xywhr": np.arange(15.0).reshape(3, 5), "conf": np.array([0.9, 0.8, 0.7]), "cls": np.arange(3)}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("conf", np.ones(7)),
        ("conf", None),
        ("cls", np.zeros((3, 1), int)),
        ("heading", np.zeros(2)),
        ("id", [1, 2, 3]),
        ("xywhr", np.zeros((3, 4))),
        ("xywhr", np.zeros(5)),
        ("world", World(*np.zeros((5, 2)))),
    ],
)
def test_a_column_that_does_not_fit_the_boxes_is_named(name, value):
    with pytest.raises(ValueError, match=f"{name} must be"):
        Detections(**THREE | {name: value})


@pytest.mark.parametrize(
    ("index", "rows"), [(1, [1]), (slice(2), [0, 1]), ([2, 0], [2, 0]), (np.array([True, False, True]), [0, 2])]
)
def test_indexing_picks_the_same_rows_of_every_column(index, rows):
    picked = Detections(**THREE, world=World(*np.tile(np.arange(3.0), (5, 1)), unit="mm"))[index]
    assert picked.cls.tolist() == picked.world.theta.tolist() == (picked.xywhr[:, 0] / 5).tolist() == rows
    assert (len(picked), picked.heading, picked.world.speed, picked.world.unit) == (len(rows), None, None, "mm")
