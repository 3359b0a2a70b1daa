"""The network is played by one that measures the white blob in its crop, so the right boxes are known."""

from dataclasses import replace

import numpy as np
import pytest

from rstyolo.geometry.roi import CROP_HEIGHT, CROP_WIDTH, encode_deltas
from rstyolo.inference.frames import Frame
from rstyolo.inference.pipeline import Pipeline
from rstyolo.inference.refinement import Proposals, Reading, apply_reading
from rstyolo.options.detect import DetectOptions
from rstyolo.structures.imagery import Imagery
from rstyolo.structures.metadata import RefinerSettings
from rstyolo.structures.refiner_output import RefinerOutput
from tests.helpers import Blobs, painted, write_geotiff
from tests.oracles import box

FULL = RefinerSettings(views=(1, 4), box_weights=(1,), angle_weights=(1,), score_weights=(0,), front_scales=(1,))


def by_moments(crops, log_sides):
    """A rectangle's sides follow from its second moments. Its front is the end that is redder."""
    rows, columns = np.mgrid[:CROP_HEIGHT, :CROP_WIDTH] + 0.5
    boxes, measured, fronts = [], [], []
    for crop, steps in zip(crops.astype(float), np.exp(log_sides), strict=True):
        points = np.stack((columns - CROP_WIDTH / 2, rows - CROP_HEIGHT / 2), 2).reshape(-1, 2) * steps
        mass = crop[..., 0].ravel() + 1e-9
        variances, axes = np.linalg.eigh(np.cov(points.T, aweights=mass, bias=True))
        turn = np.arctan(axes[1, 1] / axes[0, 1])
        measured.append([*np.average(points, 0, mass), *np.sqrt(12 * variances[::-1]), turn])
        boxes.append([0, 0, steps[0] * CROP_WIDTH / 1.4 - 3, steps[1] * CROP_HEIGHT / 2 - 2, 0])
        lean = np.sign(points[:, 0] @ (crop[..., 2] - crop[..., 1]).ravel())
        fronts.append([3 * lean, -9, -3 * lean, -9])
    deltas = encode_deltas(np.array(boxes), np.array(measured))
    return RefinerOutput(deltas, np.zeros((len(crops), 1)), np.array(fronts), np.zeros(len(crops)))


class RoughBlobs(Blobs):
    def __call__(self, images):
        output = super().__call__(images)
        return output._replace(boxes=output.boxes + np.array([0.6, -0.4, 1, 0, 0.03]))


def detect(frame, settings=FULL, heading=False, **keys):
    backend = RoughBlobs(imgsz=128, refiner=settings, heading=heading)
    backend.refiner = by_moments
    return Pipeline(backend, DetectOptions(**keys)).detect(frame)


BAR = box(502.3, 303.6, 300, 80, 21)
FRAME = Frame.of(painted(1024, 700, [BAR]))


def test_boxes_get_the_precision_of_the_original_pixels():
    coarse, fine = detect(FRAME, refine=False).xywhr[0], detect(FRAME).xywhr[0]
    assert abs(coarse - BAR)[:2].max() > 1
    assert abs(fine - BAR)[:2].max() < 0.3 and abs(fine - BAR)[2:4].max() < 2.5 and abs(fine - BAR)[4] < 0.002


def test_a_class_takes_only_what_validation_allowed_it():
    coarse, fine = detect(FRAME, refine=False), detect(FRAME)
    kept = detect(FRAME, replace(FULL, angle_weights=(0,), score_weights=(0.5,)))
    np.testing.assert_allclose(kept.xywhr[0], [*fine.xywhr[0, :4], coarse.xywhr[0, 4]])
    assert kept.conf[0] == pytest.approx((0.9 * 0.5) ** 0.5)
    np.testing.assert_array_equal(
        detect(FRAME, replace(FULL, box_weights=(0,), angle_weights=(0,))).xywhr, coarse.xywhr
    )


def test_a_scene_read_by_window_gives_the_boxes_of_the_whole_image():
    bars = [box(x, y, 200, 50, x / 9) for x in (300, 1020, 1900) for y in (200, 1030)]
    image = painted(2200, 1300, bars)
    deep = write_geotiff("a.tif", image.transpose(2, 0, 1).astype(np.uint16) * 16)
    scene = detect(Frame.read(deep, Imagery(low=(0,), high=(4080,))), tile=512, imgsz=128)
    whole = detect(Frame.of(image), tile=512, imgsz=128)
    assert len(whole) == len(bars)
    np.testing.assert_allclose(scene.xywhr, whole.xywhr, atol=0.02)
    assert all(abs(whole.xywhr[:, :2] - bar[:2]).max(1).min() < 0.5 for bar in bars)


@pytest.mark.parametrize(("red_side", "degrees"), [(np.s_[:, 500:], 21), (np.s_[:, :500], 201)])
def test_it_decides_the_front_and_says_how_sure_it_is(red_side, degrees):
    image = FRAME.pixels.copy()
    image[(*red_side, 1)] //= 2
    found = detect(Frame.of(image), replace(FULL, front_scales=(0.8,)), heading=True)
    assert np.degrees(found.heading[0]) == pytest.approx(degrees, abs=0.3)
    assert found.heading_conf[0] == pytest.approx(0.8, abs=0.01)


def test_frames_that_share_a_batch_get_the_boxes_that_they_get_alone():
    crowd = [box(60 + 100 * (index % 10), 50 + 85 * (index // 10), 60, 24, 10) for index in range(70)]
    frames = [Frame.of(painted(1024, 700, boxes)) for boxes in ([BAR], [], [BAR], crowd, [box(200, 500, 200, 60, -50)])]
    backend = RoughBlobs(imgsz=512, refiner=FULL)
    backend.refiner = by_moments
    pipeline = Pipeline(backend, DetectOptions(batch=len(frames)))
    together = [found.xywhr for _, found in pipeline.stream(frames)]
    assert [len(boxes) for boxes in together] == [1, 0, 1, 70, 1]
    for frame, boxes in zip(frames, together, strict=True):
        np.testing.assert_allclose(boxes, pipeline.detect(frame).xywhr, atol=1e-6)


@pytest.mark.parametrize(("angle_weight", "turn"), [(1, np.pi / 2), (0.5, 0), (0, 0)])
def test_only_a_class_with_the_whole_angle_may_get_another_long_side(angle_weight, turn):
    one, before = np.ones(1), np.array([[50.0, 50, 41, 40, 0]])
    proposals = Proposals(before, one, np.zeros(1, int), one, one, one)
    reading = Reading(np.array([[50.0, 50, 42, 40, -np.pi / 2]]), one[None], np.zeros((1, 4)), one, one)
    (after,) = apply_reading(proposals, reading, replace(FULL, angle_weights=(angle_weight,))).boxes
    assert abs(after[4]) == pytest.approx(turn) and after[2] + after[3] == pytest.approx(82)
