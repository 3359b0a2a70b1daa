import cv2
import numpy as np
import pytest
import shapely

from rstyolo.data.synthetic import varied
from rstyolo.data.synthetic.varied import GENERATED_NAMES, SIDE, Photo, draw_sample
from tests.helpers import painted


def test_every_object_lies_in_its_label_and_reaches_all_its_sides(monkeypatch):
    def white(kind, rng):
        return np.dstack((np.full((40, 120, 3), 255), np.ones((40, 120)))).astype(np.float32)

    monkeypatch.setattr(varied, "draw_object", white)
    monkeypatch.setattr(varied, "draw_text", lambda rng: white(None, rng))
    monkeypatch.setattr(varied, "draw_background", lambda side, rng: np.zeros((side, side, 3), np.float32))
    monkeypatch.setattr(varied, "photograph", lambda scene, rng: scene)
    for seed in range(5):
        image, _, corners = draw_sample([], np.random.default_rng(seed))
        rows, columns = np.indices((SIDE, SIDE)) + 0.5
        labelled = shapely.union_all(shapely.polygons(corners))
        assert not image[~shapely.contains_xy(labelled.buffer(1.2), columns, rows)].any()
        inner = np.logical_or.reduce(
            [shapely.contains_xy(x.buffer(-1), columns, rows) for x in shapely.polygons(corners)]
        )
        assert np.quantile(image[inner], 0.05) > 128


def test_a_real_object_keeps_its_label_in_a_window_of_its_photo(monkeypatch):
    box = np.array([300, 200, 60, 20, 0.5])
    photo = Photo(painted(640, 512, [box]), box[None], np.array([len(GENERATED_NAMES)]))
    monkeypatch.setattr(varied, "tint", lambda pixels, rng: pixels)
    for seed in range(5):
        scene = varied._real_scene(photo, np.random.default_rng(seed))
        moments = cv2.moments(scene.pixels[..., 0])
        centre = np.array((moments["m10"], moments["m01"])) / moments["m00"] + 0.5
        assert centre == pytest.approx(scene.boxes[0][:2], abs=1.5)


def test_scenes_repeat_with_their_seed_and_show_every_kind():
    samples = [draw_sample([], np.random.default_rng(seed)) for seed in range(80)]
    assert np.array_equal(samples[3][0], draw_sample([], np.random.default_rng(3))[0])
    assert {kind for _, classes, _ in samples for kind in classes} == set(range(len(GENERATED_NAMES)))
