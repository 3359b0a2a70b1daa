"""Drawings and ``detections`` follow ``obb``."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch

from rstyolo.compat.results import OBBResults
from tests.helpers import blank, detections

THREE = detections(
    [[50, 50, 60, 20, 0.1], [150, 50, 60, 20, -0.7], [250, 50, 60, 20, 1.2]],
    conf=np.array([0.9, 0.75, 0.5]),
    cls=np.array([0, 1, 0]),
    heading=np.array([0.1, 2 * np.pi - 0.7, 1.2 + np.pi]),
)


def results_of(found, names=("ship", "car"), size=(100, 300)):
    return OBBResults(blank(300, 100), size, "a.jpg", dict(enumerate(names)), found)


def assign(result):
    result.obb = result.obb[result.obb.cls == 0]
    return result


def update(result):
    result.update(obb=result.obb.data[[0, 2]].numpy())
    return result


def replace_data(result):
    result.obb.data = result.obb.data[::2]
    return result


def index(result):
    return result.numpy()[[True, False, True]].cpu()


@pytest.mark.parametrize("keep_ships", [assign, update, replace_data, index])
def test_removed_boxes_leave_the_drawing_and_the_others_keep_their_arrows(keep_ships):
    result = keep_ships(results_of(THREE))
    assert result.detections.heading.tolist() == THREE.heading[[0, 2]].tolist()
    assert np.array_equal(result.plot(), results_of(THREE[[0, 2]]).plot())
    assert not result.plot()[:, 115:185].any()


def test_changed_classes_scores_and_names_are_drawn():
    result = results_of(THREE)
    result.obb.data[0, -2:] = torch.tensor([0.25, 1])
    result.names[1] = "van"
    expected = replace(THREE, conf=np.array([0.25, 0.75, 0.5]), cls=np.array([1, 1, 0]))
    assert np.array_equal(result.plot(), results_of(expected, ("ship", "van")).plot())


def test_a_new_box_is_canonical_and_has_no_heading():
    result = results_of(THREE)
    result.update(obb=torch.cat([result.obb.data[:1], torch.tensor([[150, 50, 20, 60, 0.5, 0.5, 1]])]))
    assert result.detections.xywhr[1] == pytest.approx([150, 50, 60, 20, 0.5 - np.pi / 2])
    assert result.detections.heading == pytest.approx([0.1, np.nan], nan_ok=True)
    assert result.plot()[:, 115:185].any()


def test_results_without_boxes_draw_nothing():
    result = results_of(THREE)
    assert not result.new().plot().any() and not result[:0].plot().any() and len(result) == 3


def test_crops_of_a_scene_come_from_its_preview_and_stay_in_their_folder():
    result = results_of(THREE[:1].scaled(10), names=("../ship", "car"), size=(1000, 3000))
    result.orig_img[:, :100] = 255
    result.save_crop("crops")
    [crop] = Path().rglob("*.jpg")
    assert crop.parts[0] == "crops" and cv2.imread(str(crop)).mean() > 250
