from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from rstyolo.data.records import Labels, Sample
from rstyolo.data.scale import Scale, choose_scale, describe, given_scale
from rstyolo.geometry.boxes import to_corners
from tests.helpers import write_geotiff


def images(width, height, *sides_by_class, count=12):
    boxes = np.array([[width / 2, height / 2, length, breadth, 0.3] for length, breadth in sides_by_class], float)
    labels = Labels(to_corners(boxes), np.arange(len(boxes)), np.zeros(len(boxes), bool))
    return [Sample(Path("a.jpg"), width, height, labels)] * count


def test_photographs_of_large_objects_are_shrunk_whole():
    assert choose_scale(images(4000, 3000, (900, 500)), on_cpu=True) == Scale(320)
    assert choose_scale(images(4000, 3000, (900, 500)), on_cpu=False) == Scale(640)


def test_small_images_of_large_objects_are_not_enlarged():
    assert choose_scale(images(256, 256, (90, 50)), on_cpu=False) == Scale(256)


def test_tiny_objects_are_enlarged_and_learnt_from_crops():
    assert choose_scale(images(640, 512, (12, 8)), on_cpu=True) == Scale(960, crop=320)


def test_the_smallest_class_sets_the_scale_of_a_wide_sensor():
    samples = images(1920, 640, (300, 60), (48, 48))
    scale = choose_scale(samples, on_cpu=True)
    assert scale == Scale(960, canvas=(960, 320), crop=320)
    assert "small objects have 48 px in images of 1920 × 640 px, and get 24 px" in describe(scale, samples)


def test_a_stray_tiny_label_has_no_say():
    samples = images(2000, 2000, (400, 400)) + images(2000, 2000, (400, 400), (4, 4), count=1)
    assert choose_scale(samples, on_cpu=True) == Scale(320)


@pytest.mark.parametrize(("side", "tile"), [(24, 640), (48, 1280)])
def test_scenes_are_cut_into_tiles_at_the_resolution_that_their_objects_need(side, tile):
    assert choose_scale(images(9000, 7000, (side, side)), on_cpu=True) == Scale(640, tile, crop=320)


def test_a_few_scenes_among_small_images_are_not_shrunk():
    samples = images(800, 800, (24, 24)) + images(5000, 5000, (24, 24), count=2)
    assert choose_scale(samples, on_cpu=True).tile == 640


def test_pieces_of_a_map_keep_one_resolution_whatever_their_size(tmp_path):
    photographs = images(400, 400, (48, 48)) + images(900, 900, (48, 48))
    raster = write_geotiff(tmp_path / "a.tif", np.zeros((3, 8, 8), np.uint8))
    assert choose_scale(photographs, on_cpu=True).tile is None
    assert choose_scale([replace(each, image=raster) for each in photographs], on_cpu=True) == Scale(480, 900, crop=320)


def test_crops_hold_long_objects():
    assert choose_scale(images(1200, 1200, (380, 8)), on_cpu=True).crop >= 380


def test_a_given_size_stays_square_unless_all_images_are_very_wide():
    wide = images(2448, 512, (90, 30))
    assert given_scale(wide, 1024, None) == Scale(1024, canvas=(1024, 224), crop=224)
    assert given_scale(wide + images(512, 2448, (90, 30)), 1024, None) == Scale(1024)
    assert given_scale(images(1920, 1080, (90, 30)), 640, None) == Scale(640)
