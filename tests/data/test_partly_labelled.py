import itertools
import shutil
from pathlib import Path

import numpy as np
import pytest
import shapely

from rstyolo.data.areas import read_for_training
from rstyolo.data.dataset import load_dataset, store_split
from rstyolo.data.tiling import tile_samples
from rstyolo.geometry.boxes import to_corners
from rstyolo.imagery.georeference import read_georeference
from rstyolo.imagery.rasters import read_image
from rstyolo.options.base import DataOptions
from rstyolo.structures.imagery import Imagery
from rstyolo.utils.errors import UserError
from tests.helpers import painted, write, write_geotiff

BOXES = np.array([(x, y, 50, 16, (x + y) % 3 - 1.5) for x in range(100, 2000, 120) for y in range(100, 900, 130)])
LABELLED = BOXES[BOXES[:, 0] < 1000]


def write_scene(name="ortho.tif", boxes=LABELLED):
    """A scene full of objects, of which only the left half is labelled."""
    pixels = painted(2048, 1024, BOXES)
    rows = [" ".join(map(str, corners.flat)) + " ship 0" for corners in to_corners(boxes)]
    write("set/ortho.txt", "\n".join(rows))
    if name.endswith(".tif"):
        return write_geotiff(f"set/{name}", pixels.transpose(2, 0, 1), compress="deflate")
    return write(f"set/{name}", pixels)


def write_aoi(*corners):
    ring = [(500000 + x / 2, 4000000 - y / 2) for x, y in (*corners, corners[0])]
    feature = {"type": "Feature", "properties": {}, "geometry": {"type": "Polygon", "coordinates": [ring]}}
    crs = {"type": "name", "properties": {"name": "EPSG:32633"}}
    return str(write("set/area.geojson", {"type": "FeatureCollection", "crs": crs, "features": [feature]}))


def load(splits=("train", "val"), data="set", **keys):
    return load_dataset(DataOptions(data=str(data), **keys), splits)


def counted(samples):
    return sum((~sample.labels.ignored).sum() for sample in samples)


@pytest.mark.parametrize("name", ["ortho.tif", "ortho.png"])
def test_one_scene_is_cut_into_blocks_that_do_not_touch_and_keep_to_the_labels(name):
    write_scene(name)

    dataset = load()

    windows = [shapely.box(*window) for own in dataset.made_split["blocks"].values() for window in own]
    assert min(a.distance(b) for a, b in itertools.combinations(windows, 2)) >= 32
    assert max(window.bounds[2] for window in windows) < 1100
    train, val = dataset.splits.values()
    assert counted(train) + counted(val) == len(LABELLED) and 0.1 < counted(val) / len(LABELLED) < 0.3
    for block in train + val:
        x, y = block.labels.boxes[:, :2].astype(int).T
        assert (read_image(block.image)[y, x] == 255).all()


def test_a_block_keeps_its_place_on_the_map():
    write_scene()
    dataset = load()
    x0, y0, _, _ = dataset.made_split["blocks"]["val"][0]

    corner = read_georeference(dataset.splits["val"][0].image).to_map(np.zeros(2))

    np.testing.assert_allclose(corner, (500000 + x0 / 2, 4000000 - y0 / 2), rtol=0, atol=1e-6)


def test_stored_blocks_are_cut_again_once_the_cache_is_gone(tmp_path):
    write_scene()
    first = load(aoi=write_aoi((0, 0), (1000, 0), (1000, 1000), (0, 1000)))
    stored = store_split(first, tmp_path / "run")
    shutil.rmtree(first.splits["val"][0].image.parent)

    again = load(("val",), data=stored)

    for before, after in zip(first.splits["val"], again.splits["val"], strict=True):
        np.testing.assert_array_equal(before.labels.corners, after.labels.corners)
        assert after.image.is_file()


def test_no_unlabelled_object_is_shown_in_training_and_every_labelled_one_is():
    write_scene(boxes=BOXES)
    triangle = ((0, 0), (1500, 0), (0, 1000))
    inside = shapely.intersects_xy(shapely.Polygon(triangle), *BOXES[:, :2].T)

    (scene,) = load(("train",), aoi=write_aoi(*triangle)).splits["train"]

    assert counted([scene]) == inside.sum()
    np.testing.assert_array_equal(scene.in_area(BOXES[:, :2]), inside)
    x, y = BOXES[:, :2].astype(int).T
    np.testing.assert_array_equal(read_for_training(scene)[y, x, 0], np.where(inside, 255, 114))
    tiles = tile_samples([scene], 512, 0, Imagery())
    assert len(tiles) == 5  # of 8; the others lie outside
    assert read_image(tiles[2].image)[360, 1300 - 1024].min() > 200
    assert (read_for_training(tiles[2])[360, 1300 - 1024] == 114).all()


def test_an_area_that_misses_the_images_is_an_error():
    write_scene()

    with pytest.raises(UserError, match="covers none of the train images"):
        load(aoi=write_aoi((9000, 0), (9500, 0), (9500, 500)))


def test_one_object_is_too_few_to_split():
    write_scene(boxes=LABELLED[:1])

    with pytest.raises(UserError, match="too few labels"):
        load()


def test_the_data_folder_is_left_as_it_was():
    write_scene()
    before = sorted(Path("set").iterdir())

    load()

    assert sorted(Path("set").iterdir()) == before
