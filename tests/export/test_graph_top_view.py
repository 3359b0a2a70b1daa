import json

import numpy as np
import onnx
import pytest
import torch
import yaml

from rstyolo import Detector, UserError
from rstyolo.backends.onnxruntime import OnnxSession
from rstyolo.export.graph_top_view import GraphTopView
from rstyolo.geometry.calibration import Calibration
from rstyolo.geometry.top_view import TopView
from tests.export.samples import IMAGE, TILTED_CAMERA, as_input, assert_same
from tests.helpers import json_lines, run, write

FAR_ORIGIN = [[0, 0, 500000, 4000000], [320, 0, 500040, 4000000], [0, 320, 500000, 3999960]]
CAMERAS = {
    "tilted, mirrored frame, lens": yaml.safe_load(TILTED_CAMERA),
    "sheared": {"unit": "mm", "points": [[0, 0, 0, 0], [300, 0, 50, 80], [0, 300, -70, 60]]},
    "from straight above": {"unit": "m", "points": FAR_ORIGIN},
    "with the horizon": {
        "unit": "m",
        "points": [[140, 100, 0, 50], [180, 100, 5, 50], [310, 300, 5, 0], [9, 300, 0, 0]],
    },
}


@pytest.mark.parametrize("camera", CAMERAS)
def test_the_graphs_top_view_is_the_pipelines(camera):
    calibration, image = Calibration.from_dict(CAMERAS[camera]), IMAGE[:301]
    wanted, view = TopView.of(calibration, 320, 301), GraphTopView(calibration, torch.tensor([301, 320]))
    assert bool(view.exists) == (wanted is not None) == (camera in list(CAMERAS)[:2])
    pixels = view.rectify(torch.from_numpy(image).permute(2, 0, 1)[None].float())[0].permute(1, 2, 0).numpy()
    assert abs(pixels - (wanted.rectify(image, 114) if wanted else image)).mean() < 0.2

    boxes, headings = np.array([[200, 250, 60, 20, 0.3], [90, 200, 30, 29, -1.0]]), np.array([0.3 + np.pi, np.nan])
    world = (wanted or calibration).locate(boxes, headings)
    poses = np.column_stack((world.x, world.y, world.length, world.width, world.theta, world.heading))
    found = view.locate(torch.tensor(boxes).float(), torch.tensor(headings).float())
    np.testing.assert_allclose(found, poses, atol=1e-3, rtol=0)


@pytest.mark.parametrize("height", [320, 241])
def test_a_calibrated_graph_gives_the_pipelines_poses(two_stage, exported, calibration, height):
    path, image = exported(nms=True, calibration=calibration), IMAGE[:height]
    wanted, found = Detector(two_stage, calibration=calibration)(image), Detector(path)(image)
    assert_same(found, wanted, 0.2)
    poses = OnnxSession(path)(as_input(image))["world"][0]
    metadata = {entry.key: entry.value for entry in onnx.load(path).metadata_props}
    for name, column in zip(json.loads(metadata["columns"])["world"], poses.T, strict=True):
        tolerance = 0.005 if name in ("theta", "heading") else 0.07
        np.testing.assert_allclose(column, getattr(wanted.world, name), atol=tolerance, rtol=0, err_msg=name)
        np.testing.assert_array_equal(getattr(found.world, name), column)
    assert found.world.unit == "mm" and "world: mm" in metadata["units"]


def test_predict_writes_the_world_of_a_calibrated_graph(exported, calibration):
    path = exported(nms=True, calibration=calibration)
    write("belt/full.png", IMAGE)
    write("belt/none.png", np.full_like(IMAGE, 114))
    run("predict", model=path, source="belt", save_json=True)
    full, empty = json_lines("runs/obb/predict")
    found = [detection["world"]["x"] for detection in full["detections"]]
    assert found == pytest.approx(Detector(path)(IMAGE).world.x, abs=0.01) and found
    assert empty["detections"] == []


@pytest.mark.parametrize("keys", [{"augment": True}, {"tile": 128}, {"calibration": "other.yaml"}], ids=str)
def test_keys_that_would_show_a_calibrated_graph_other_pixels_are_refused(exported, calibration, keys):
    with pytest.raises(UserError, match="has a calibration built in"):
        Detector(exported(nms=True, calibration=calibration), **keys)
