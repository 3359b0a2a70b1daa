import copy
from collections import Counter

import cv2
import numpy as np
import pytest
import shapely

from rstyolo.geometry.geodesy import ground_shapes
from rstyolo.geometry.tiles import tile_windows
from rstyolo.inference.frames import Frame
from rstyolo.inference.pipeline import Pipeline
from rstyolo.inference.scale_choice import ScaleMemory
from rstyolo.inference.scale_search import Ladder, ScaleLevel, Sighting
from rstyolo.options.detect import DetectOptions
from rstyolo.outputs.placing import PlacedScene
from rstyolo.structures.imagery import Imagery
from tests.helpers import Blobs, detections, painted
from tests.oracles import box, shapely_iou

KNOWN = {"imgsz": 128, "image_sides": (256, 256), "object_sizes": (12, 17, 22)}


class OneSize(Blobs):
    """Like a network, it is sure only of objects of about the size that it knows: 30 input pixels long."""

    def __call__(self, images):
        output = super().__call__(images)
        octaves = np.log2(output.boxes[..., 2:4].max(-1).clip(1) / 30)
        output.scores[..., 0] *= np.exp(-(octaves**2))
        return output


def harbour(width, height, length=60, step=160):
    ships = [box(x, y, length, length / 3, 30) for x in range(80, width, step) for y in range(80, height - 50, step)]
    return painted(width, height, ships), ships


def count_found(found, ships):
    return sum(
        any(shapely_iou(each, ship) > 0.7 for each in found.xywhr if abs(each - ship)[:2].sum() < 20) for ship in ships
    )


def geotiff(path, image, crs, x_step, y_step, origin):
    import rasterio

    height, width = image.shape[:2]
    transform = rasterio.Affine(x_step, 0, origin[0], 0, -y_step, origin[1])
    with rasterio.open(path, "w", "GTiff", width, height, 3, crs, transform, "uint8") as file:
        file.write(image.transpose(2, 0, 1))
    return Frame.read(path, Imagery())


@pytest.mark.parametrize("meta", [KNOWN, {"imgsz": 128}], ids=["knows its images", "does not"])
def test_more_ground_is_tiled_and_it_is_said_once(meta, capsys):
    image, ships = harbour(1600, 1280)
    pipeline = Pipeline(OneSize(**meta), DetectOptions())
    for _ in range(2):
        found = pipeline.detect(Frame.of(image))
        assert count_found(found, ships) == len(found) == len(ships)
    assert capsys.readouterr().out.count("as its content needs") == 1


@pytest.mark.parametrize("meta", [KNOWN, {"imgsz": 128, "tile": 256, "overlap": 50}], ids=["whole", "tiles"])
def test_finer_pixels_are_shrunk(meta):
    ships = [box(500, 600, 480, 160, 30), box(1400, 1300, 480, 160, 100)]
    found = Pipeline(OneSize(**meta), DetectOptions()).detect(Frame.of(painted(2048, 2048, ships)))
    assert count_found(found, ships) == len(found) == 2


@pytest.mark.parametrize("size", [(1024, 1024), (1600, 1280), (3000, 2000)], ids=str)
def test_the_search_adds_at_most_a_fifth_and_its_tiles_give_the_same_boxes(size):
    frame, backend = Frame.of(harbour(*size)[0]), OneSize(**KNOWN)
    pipeline = Pipeline(backend, DetectOptions(conf=0.01), quiet=True)
    found, runs = pipeline.detect(frame), len(backend.inputs)
    again = pipeline.detect(frame)  # with no search
    assert runs <= 1.2 * (len(backend.inputs) - runs)
    np.testing.assert_array_equal(found.xywhr, again.xywhr)


class Weak(Blobs):
    """It is sure of nothing, and finds only a third of the objects that are under 20 input pixels long."""

    def __call__(self, images):
        output = super().__call__(images)
        is_small = output.boxes[..., 2:4].max(-1) < 20
        is_lucky = np.arange(is_small.shape[1]) % 3 == 0
        output.scores[..., 0] *= np.where(is_small, 0.57 * is_lucky, 0.68)
        return output


def test_a_weak_model_gets_tiles_where_they_find_more():
    image, ships = harbour(512, 512, step=90)
    assert count_found(Pipeline(Weak(**KNOWN), DetectOptions()).detect(Frame.of(image)), ships) == len(ships)


def test_one_object_that_many_tiles_hold_does_not_tile_a_photograph():
    frame = Frame.of(painted(470, 470, [box(235, 235, 60, 20, 30)]))
    meta = KNOWN | {"object_sizes": (12, 17, 40)}  # so that tiles overlap widely
    assert Pipeline(OneSize(**meta), DetectOptions()).layout_for(frame).layout.tile is None


def test_a_few_windows_of_large_objects_do_not_settle_a_coarse_scale():
    def sight(gain, window):
        looks[gain] += 1
        scores = {0.125: [0.2], 0.25: [0.8, 0.8, 0.8], 0.5: [0.6] if looks[gain] <= 3 else [0.95] * 6}[gain]
        centre = np.reshape(window, (2, 2)).mean(0)
        found = detections([[*centre, 20, 10, 0]] * len(scores), conf=np.array(scores))
        return Sighting(True, lambda: found)

    looks = Counter()
    levels = [ScaleLevel(gain, tile_windows(1024, 1024, int(128 / gain), 32)) for gain in (0.125, 0.25, 0.5)]
    ladder = Ladder(levels, default=0.125, trained=0.5, may_be_usual=False)
    ladder.search((0, 0, 1024, 1024), sight)
    assert ladder.gain() == 0.5


def test_an_image_like_the_training_images_runs_once_and_whole(capsys):
    backend = OneSize(imgsz=192, canvas=(192, 64), image_sides=(1920, 1920))
    Pipeline(backend, DetectOptions()).detect(Frame.of(harbour(1920, 640)[0]))
    assert backend.inputs == [(64, 192)] and not capsys.readouterr().out


@pytest.mark.parametrize("keys", [{"tile": False}, {"imgsz": 128}])
def test_keys_overrule_the_search(keys):
    backend = OneSize(**KNOWN)
    Pipeline(backend, DetectOptions(**keys)).detect(Frame.of(harbour(1600, 1280)[0]))
    assert backend.inputs == [(128, 128)]


def test_empty_frames_do_not_fix_the_scale_of_a_video_and_the_search_ends():
    image, ships = harbour(1120, 800)
    backend = OneSize(**KNOWN)
    pipeline = Pipeline(backend, DetectOptions(), quiet=True)
    frames = [Frame.of(image if index else np.zeros_like(image), "a.mp4", index=index) for index in range(8)]
    assert [len(found) for _, found in pipeline.stream(frames)] == [0] + [len(ships)] * 7
    runs = len(backend.inputs)
    assert pipeline.layout_for(frames[-1]).layout.gain == 0.5 and len(backend.inputs) == runs


def test_a_file_unlike_the_others_of_its_size_gets_its_own_scale(tmp_path):
    image, ships = harbour(1280, 1280)
    large = [box(600, 600, 300, 100, 30)]
    frames = [Frame.of(pixels, path=tmp_path / "a.png") for pixels in (image, image, painted(1280, 1280, large))]
    results = Pipeline(OneSize(**KNOWN), DetectOptions()).stream(frames)
    assert [len(found) for _, found in results] == [len(ships), len(ships), 1]


def test_a_lone_object_that_the_search_misses_is_still_found():
    ship = box(2900, 150, 60, 20, 30)
    image = cv2.add(painted(3000, 2000, [ship]), np.random.default_rng(0).integers(0, 30, (2000, 3000, 3), np.uint8))
    assert count_found(Pipeline(OneSize(**KNOWN), DetectOptions()).detect(Frame.of(image)), [ship]) == 1


def test_a_very_long_strip_is_searched_along_its_length():
    ships = [box(x, 10, 30, 10, 0) for x in range(100, 70_000, 700)]
    image = np.zeros((20, 70_000, 3), np.uint8)
    for x, *_ in ships:
        image[5:15, int(x) - 15 : int(x) + 15] = 255
    assert len(Pipeline(OneSize(imgsz=256), DetectOptions()).detect(Frame.of(image))) == len(ships)


def test_a_given_ground_resolution_sets_the_scale_with_no_search(capsys):
    image, ships = harbour(960, 640, length=120, step=200)
    backend = OneSize(**KNOWN, gsd=(2.0, 2.0))
    pipeline = Pipeline(backend, DetectOptions(gsd=0.5))
    assert pipeline.layout_for(Frame.of(image)).layout.gain == 0.25 and not backend.inputs
    assert count_found(pipeline.detect(Frame.of(image)), ships) == len(ships)
    assert "from 0.5 m a pixel to the trained 2 m" in capsys.readouterr().out


def test_pixels_that_are_not_square_on_the_ground_are_made_so(tmp_path):
    ground = painted(900, 600, [box(300, 200, 60, 20, 90), box(700, 400, 60, 20, 0)])
    image = cv2.resize(ground, (900, 300), interpolation=cv2.INTER_AREA)
    degrees = 1 / 55_800  # one metre along the 60th parallel
    frame = geotiff(tmp_path / "a.tif", image, "EPSG:4326", degrees, degrees, (10, 60))
    same, found = next(Pipeline(OneSize(**KNOWN, gsd=(2.0, 2.0)), DetectOptions()).stream([frame], preview=True))
    assert same is frame and frame.pixels.shape == image.shape
    assert count_found(found, [box(300, 100, 30, 20, 90), box(700, 200, 60, 10, 0)]) == 2 and found.conf.min() > 0.85


def test_tiles_outside_the_area_of_interest_are_not_run():
    image, _ = harbour(1024, 1024)
    for area, runs in ((shapely.box(10, 10, 300, 200), 2), (shapely.Polygon(), 0)):
        Pipeline(backend := Blobs(), DetectOptions(tile=256, overlap=0)).detect(Frame.of(image, area=area))
        assert len(backend.inputs) == runs


def test_a_model_that_remembers_scales_can_be_copied():
    assert copy.deepcopy(ScaleMemory()).series == {}


def test_length_width_and_bearing_are_right_on_the_map_where_pixels_are_not_square(tmp_path):
    image = cv2.resize(painted(900, 600, [box(450, 300, 60, 40, 50)]), (900, 300), interpolation=cv2.INTER_AREA)
    frame = geotiff(tmp_path / "a.tif", image, "EPSG:4326", 1 / 55_800, 1 / 55_800, (10, 60))
    found = Pipeline(Blobs(imgsz=900), DetectOptions()).detect(frame)
    shape = ground_shapes(PlacedScene.of(frame, found, None).lon_lat)
    assert [shape.length[0], shape.width[0], shape.axis_bearing[0]] == pytest.approx([60, 40, 140], abs=2)
