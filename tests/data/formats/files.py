"""A dataset of one image and one label file."""

import re

import numpy as np
import pytest

from rstyolo.utils.errors import UserError
from tests.data.samples import FILES
from tests.helpers import blank, read, write
from tests.oracles import R


def one_file(name, text=None):
    """Write the image, and a label file where the format ``name`` has it."""
    path, sample = FILES[name]
    write("set/images/a.jpg", blank())
    write(f"set/{path}", sample if text is None else text)


def labels(**keys):
    _, (sample,), _ = read("set", **keys)
    return sample.labels


def is_r(boxes):
    return boxes.shape == (1, 5) and np.allclose(boxes, [R], atol=2e-3, rtol=0)


def advised_names():
    """Return the values of labels= that the dataset's refusal offers."""
    with pytest.raises(UserError) as refusal:
        read("set")
    return list(dict.fromkeys(re.findall(r"labels=([\w-]+)", str(refusal.value))))
