"""What Ultralytics' docs do with a result, with only the import changed."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from PIL import Image


@pytest.fixture
def result(model):
    return model("a.png")[0]


def test_a_result_describes_its_image(result):
    assert np.array_equal(result.orig_img, cv2.imread("a.png")) and result.orig_shape == result.orig_img.shape[:2]
    assert Path(result.path).name == "a.png" and result.speed.keys() == {"preprocess", "inference", "postprocess"}


def test_the_outputs_of_other_tasks_are_none(result):
    with pytest.warns(UserWarning, match=r"use \.obb"):
        assert result.boxes is None
    assert (result.masks, result.keypoints, result.probs) == (None, None, None)


def test_boxes_come_in_every_form(result):
    obb = result.obb
    assert torch.allclose(obb.xyxyxyxy.mean(1), obb.xywhr[:, :2], atol=1e-3)
    assert torch.allclose(obb.xyxyxyxyn * torch.tensor(result.orig_shape[::-1]), obb.xyxyxyxy)
    assert obb.xyxy.shape == (len(obb), 4) and obb.data.shape == (len(obb), 7) and obb.id is None


def test_classes_and_scores_are_read_box_by_box(result):
    names = [result.names[cls.item()] for cls in result.obb.cls.int()]
    assert names == [result.names[int(box.cls)] for box in result.obb]
    assert [float(box.conf) for box in result.obb] == result.obb.conf.tolist()


def test_a_result_is_moved_and_converted(result):
    assert np.array_equal(result.to("cpu").cpu().numpy().obb.xywhr, result.obb.xywhr.cpu().numpy())


def test_a_result_is_indexed_and_filtered(result):
    assert len(result[0]) == 1 and len(result[result.obb.conf < result.obb.conf.max()]) == len(result) - 1


def test_a_new_result_is_updated_with_boxes(result):
    fresh = result.new()
    assert len(fresh) == 0
    fresh.update(obb=result.obb.data[:2])
    assert len(fresh) == 2


def test_a_result_prints(result):
    assert (
        "obb" in str(result) and "xywhr" in str(result.obb) and result.names[int(result.obb.cls[0])] in result.verbose()
    )


def test_plot_returns_bgr_or_pil(result):
    drawing = result.plot()
    assert np.array_equal(np.asarray(result.plot(pil=True)), drawing[..., ::-1])
    assert not np.array_equal(drawing, result.orig_img)


@pytest.mark.parametrize(
    "keys",
    [
        {"conf": False},
        {"labels": False},
        {"boxes": False},
        {"line_width": 3},
        {"font_size": 24},
        {"color_mode": "instance"},
        {"txt_color": (255, 0, 0)},
    ],
    ids=str,
)
def test_plot_follows_its_arguments(result, keys):
    assert not np.array_equal(result.plot(**keys), result.plot())


def test_plot_draws_on_another_image(result):
    drawing = result.plot(img=np.zeros_like(result.orig_img), masks=False, probs=False, kpt_line=False)
    assert 0 < np.count_nonzero(drawing) < drawing.size / 2


def test_a_result_is_shown(result, screen):
    result.show()
    assert np.array_equal(screen[0][..., ::-1], result.plot())


def test_a_result_is_saved(result):
    assert Image.open(result.save(filename="out/result.jpg")).size == Image.open(result.save()).size


def test_labels_are_saved(result):
    rows = np.loadtxt(result.save_txt("labels.txt", save_conf=True))
    assert rows[:, -1] == pytest.approx(result.obb.conf.numpy(), abs=1e-5) and rows.shape[1] == 10


def test_crops_are_saved(result):
    result.save_crop("crops", file_name="part")
    assert len(list(Path("crops").glob("*/part*.jpg"))) == len(result)


def test_a_result_is_summarised(result):
    first = result.summary(normalize=True, decimals=3)[0]
    assert first["class"] == result.obb.cls[0] and len(first["box"]) == 8 and max(first["box"].values()) < 1.5


def test_a_result_becomes_a_table_csv_and_json(result):
    assert (
        len(result.to_df()) == len(json.loads(result.to_json())) == len(result.to_csv().splitlines()) - 1 == len(result)
    )


def test_supervision_reads_a_result(result):
    detections = pytest.importorskip("supervision").Detections.from_ultralytics(result)
    assert np.array_equal(detections.data["xyxyxyxy"], result.obb.xyxyxyxy.numpy())
