"""Images and comparisons that the tests of exports share."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from rstyolo.data.synthetic.shapes import draw_sample
from rstyolo.models.checkpoint import load_model, save_checkpoint

IMAGE = draw_sample(np.random.default_rng(3))[0]

TILTED_CAMERA = """
unit: mm
points: [[20, 20, 1000, 500], [300, 30, 1100, 500], [310, 300, 1100, 400], [5, 290, 1000, 400]]
camera_matrix: [[400, 0, 160], [0, 400, 160], [0, 0, 1]]
dist_coeffs: [-0.2, 0.05, 0.001, 0, 0]
"""


def mosaic(columns, rows):
    images = [draw_sample(np.random.default_rng(seed))[0] for seed in range(columns * rows)]
    return np.vstack([np.hstack(images[row::rows]) for row in range(rows)])


def as_input(image):
    """BGR pixels as a graph with NMS takes them."""
    return image[None, ..., ::-1].copy()


def with_card(model, name, **changes):
    network, meta = load_model(Path(model))
    save_checkpoint(Path(name), network, replace(meta, **changes))
    return str(name)


def assert_same(found, wanted, tolerance=0.01):
    assert len(wanted) and found.cls.tolist() == wanted.cls.tolist()
    for name in ("xywhr", "conf", "heading", "heading_conf", "theta_error"):
        if getattr(wanted, name) is None:
            assert getattr(found, name) is None
        else:
            np.testing.assert_allclose(getattr(found, name), getattr(wanted, name), atol=tolerance, err_msg=name)
