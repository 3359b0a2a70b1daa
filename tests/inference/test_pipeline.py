import cv2
import numpy as np
import pytest

from rstyolo.imagery import windows
from rstyolo.inference.frames import Frame
from rstyolo.inference.layout import Layout
from rstyolo.inference.pipeline import Pipeline
from rstyolo.inference.views import make_views
from rstyolo.options.detect import DetectOptions
from rstyolo.structures.imagery import Imagery
from rstyolo.utils.errors import UserError
from tests.helpers import Blobs, painted, write, write_geotiff
from tests.oracles import R, box, shapely_iou


def detect(image, backend=None, **keys):
    return Pipeline(backend or Blobs(), DetectOptions(**keys)).detect(Frame.of(image))


def assert_found_once(found, boxes, least=0.85):
    assert len(found) == len(boxes)
    for wanted in boxes:
        assert shapely_iou(found.xywhr[abs(found.xywhr[:, :2] - wanted[:2]).sum(1).argmin()], wanted) > least


def test_letterboxing_and_the_way_back():
    image, backend = painted(1000, 500, [R]), Blobs(shape=(640, 640), imgsz=640)
    (view,) = make_views(
        image, (0, 0, 1000, 500), 1, Layout.choose(backend.meta, backend.shape, DetectOptions()), False
    )
    np.testing.assert_allclose(view.to_image @ (128, 224, 1), R[:2])
    assert_found_once(detect(image, backend), [R], 0.93)


def test_padding_is_full_unless_rect_leaves_out_whole_strides():
    for height, rows in ((500, 320), (520, 384), (1000, 640)):
        detect(painted(1000, height, []), backend := Blobs(imgsz=640), rect=True)
        assert backend.inputs == [(rows, 640)]
    detect(painted(1000, 500, []), backend := Blobs(imgsz=640))
    assert backend.inputs == [(640, 640)]


def test_there_is_no_cap_unless_asked_and_then_it_is_said(capsys):
    image = painted(1024, 840, [box(30 + 40 * x, 30 + 40 * y, 20, 10, 30) for x in range(25) for y in range(20)])
    assert len(detect(image)) == 500
    assert len(detect(image, max_det=300)) == 300 and "dropped 200" in capsys.readouterr().err


def test_every_image_of_a_batch_keeps_its_boxes_and_its_place():
    frames = [
        Frame.of(painted(1024, 200 + 99 * (n % 3), [box(50 + 90 * x, 99, 60, 20, 9) for x in range(n)]))
        for n in range(11)
    ]
    assert [len(found) for _, found in Pipeline(Blobs(), DetectOptions(batch=4)).stream(frames)] == list(range(11))


def test_an_object_in_two_tiles_counts_once():
    wanted = [box(900, 500, 100, 20, 30)]
    assert_found_once(detect(painted(1848, 1024, wanted), tile=1024, overlap=200), wanted)


@pytest.mark.parametrize("x", [812, 900, 1020])
def test_diagonal_neighbours_on_a_seam_both_survive(x):
    buses = [box(x, 100, 100, 20, 45), box(x - 18, 118, 100, 20, 45)]
    assert_found_once(detect(painted(1848, 1024, buses), tile=1024), buses)


@pytest.mark.parametrize("seed", range(4))
def test_objects_anywhere_on_the_seams_are_found_once_and_whole(seed):
    rng = np.random.default_rng(seed)
    boxes = [
        box(
            x + rng.uniform(-9, 9),
            y + rng.uniform(-9, 9),
            rng.uniform(40, 110),
            rng.uniform(14, 30),
            rng.uniform(0, 180),
        )
        for x in range(80, 1400, 137)
        for y in range(80, 1100, 137)
    ]
    assert_found_once(detect(painted(1460, 1200, boxes), tile=256, overlap=50), boxes, 0.75)


@pytest.mark.parametrize("scales", [(), (0.25,)])
def test_an_object_longer_than_a_tile_is_found_whole(scales):
    wanted = [box(600, 400, 700, 40, 25)]
    assert_found_once(detect(painted(1200, 900, wanted), tile=256, scales=scales), wanted)


def test_a_model_trained_on_tiles_tiles_by_itself_and_says_so(capsys):
    backend = Blobs(imgsz=256, tile=512, overlap=100)
    assert_found_once(detect(painted(924, 512, [R]), backend), [R])
    assert backend.inputs == [(256, 256)] * 2 and "2 tiles of 512 px" in capsys.readouterr().out
    detect(painted(924, 512, [R]), backend, tile=False)
    assert len(backend.inputs) == 3


def test_eight_views_agree():
    found = detect(painted(1000, 500, [R]), backend := Blobs(), augment=True)
    assert_found_once(found, [R], 0.95)
    assert len(backend.inputs) == 8 and found.conf[0] == pytest.approx(0.9)


def test_a_scene_skips_nodata_and_gets_a_bounded_preview(monkeypatch):
    monkeypatch.setattr(windows, "PREVIEW_SIDE", 300)
    bands = painted(2048, 512, [R]).transpose(2, 0, 1).astype(np.uint16) * 16 + 1
    bands[..., 400:] = 0
    frame = Frame.read(write_geotiff("a.tif", bands, nodata=0), Imagery(low=(0,), high=(4081,)))
    found = Pipeline(backend := Blobs(), DetectOptions(tile=512, overlap=0)).detect(frame, preview=True)
    assert_found_once(found, [R])
    assert len(backend.inputs) == 1 and frame.pixels.shape == (75, 300, 3) and frame.pixels[14, 29, 0] == 255
    assert_found_once(Pipeline(Blobs(), DetectOptions(imgsz=512)).detect(frame), [R], 0.8)  # shrunk block by block


@pytest.mark.parametrize("keys", [{"overlap": 10}, {"tile": 100, "overlap": 99}, {"classes": (3,)}, {"imgsz": 8}])
def test_keys_that_cannot_work_are_refused(keys):
    with pytest.raises(UserError, match=list(keys)[-1]):
        Pipeline(Blobs(), DetectOptions(**keys))


def test_a_tilted_camera_gives_the_pose_on_the_plane():
    tilt = np.array([[1.0, 0.15, 10], [0.02, 0.95, 5], [0, 4e-4, 1]])  # from the plane, in quarter millimetres
    pose = box(400, 260, 200, 60, 35)
    image = cv2.warpPerspective(painted(800, 600, [pose]), tilt, (800, 500))
    plane = np.array([[0, 0], [800, 0], [800, 600], [0, 600], [300, 200]], float)
    pixels = cv2.perspectiveTransform(plane[None] - 0.5, tilt)[0] + 0.5
    write("camera.yaml", {"unit": "mm", "points": np.hstack((pixels, plane / 4)).tolist()})
    found = detect(image, calibration="camera.yaml")
    world = found.world
    assert [world.x[0], world.y[0], world.length[0], world.width[0]] == pytest.approx(pose[:4] / 4, abs=0.4)
    assert np.degrees(world.theta[0]) == pytest.approx(35, abs=0.3)
    assert found.xywhr[0, :2] == pytest.approx(cv2.perspectiveTransform(pose[None, None, :2], tilt)[0, 0], abs=1.5)


def test_a_models_own_best_threshold_is_used_only_when_asked_for():
    image = painted(1000, 500, [R])
    assert len(detect(image, Blobs(best_conf=0.95))) == 1
    assert len(detect(image, Blobs(best_conf=0.95), best_conf=True)) == 0
    assert len(detect(image, Blobs(best_conf=0.5), best_conf=True, conf=0.99)) == 1
    with pytest.raises(UserError, match="no best threshold"):
        detect(image, best_conf=True)
