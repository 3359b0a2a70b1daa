import cv2
import numpy as np
import pytest
import torch

from rstyolo.geometry.boxes import align_to_angle, canonical, fold_angles, to_corners
from rstyolo.geometry.roi import (
    CROP_HEIGHT,
    CROP_WIDTH,
    decode_deltas,
    encode_deltas,
    flip_deltas,
    roi_affines,
    roi_levels,
)
from rstyolo.inference.refinement import FLIPS
from tests.oracles import box, random_boxes


def pairs():
    rng = np.random.default_rng(0)
    boxes = canonical(random_boxes(rng, 200, 500, (4, 300)))
    targets = boxes * rng.uniform(0.9, 1.1, boxes.shape)
    return boxes, align_to_angle(targets, boxes[:, 4])


@pytest.mark.parametrize("kind", [np.asarray, torch.from_numpy])
def test_decoding_undoes_encoding(kind):
    boxes, targets = pairs()
    np.testing.assert_allclose(
        decode_deltas(kind(boxes), encode_deltas(kind(boxes), kind(targets))), targets, atol=1e-9
    )


@pytest.mark.parametrize("flip", FLIPS)
def test_flipped_deltas_describe_what_the_flipped_crop_shows(flip):
    boxes, targets = pairs()
    flips = np.tile(flip, (len(boxes), 1))
    as_if_unflipped = decode_deltas(boxes, flip_deltas(encode_deltas(boxes, targets), flips))

    def in_crop(seen, signs):
        warps = map(cv2.invertAffineTransform, roi_affines(boxes, signs))
        corners = np.array(
            [cv2.transform(points[None], warp)[0] for points, warp in zip(to_corners(seen), warps, strict=True)]
        )
        return np.sort(corners @ (1, np.pi), 1)

    np.testing.assert_allclose(in_crop(targets, flips), in_crop(as_if_unflipped, np.ones_like(flips)), atol=1e-6)


def test_the_crops_middle_is_the_boxs_centre():
    boxes, _ = pairs()
    middles = roi_affines(boxes, np.ones((len(boxes), 2))) @ (CROP_WIDTH / 2, CROP_HEIGHT / 2, 1)
    np.testing.assert_allclose(middles, boxes[:, :2])


def test_large_boxes_are_read_from_coarse_levels_but_needles_keep_their_edges():
    boxes = np.array([box(0, 0, 40, 10, 0), box(0, 0, 400, 140, 0), box(0, 0, 1000, 6, 0), box(0, 0, 1e5, 1e5, 0)])
    assert roi_levels(boxes).tolist() == [0, 3, 0, 5]


def test_a_symmetric_objects_angle_is_reported_within_its_period():
    boxes = np.array([box(9, 9, 30, 26, 75)] * 3)
    folded = fold_angles(boxes, np.arange(3), (0, 6, 4))
    assert np.degrees(folded[:, 4]) == pytest.approx([75, 15, -15])
