import cv2
import numpy as np
import pytest

from rstyolo.data.radiometry import fit_imagery
from rstyolo.data.synthetic.shapes import draw_sample
from rstyolo.imagery.arrays import as_bgr8
from rstyolo.imagery.rasters import read_image
from rstyolo.structures.imagery import Imagery
from tests.data.samples import ROW
from tests.helpers import read, write, write_geotiff

PICTURE = draw_sample(np.random.default_rng(3))[0]
COUNTS = PICTURE.astype(np.uint16) * 8 + 200
TRAINED = Imagery(low=(200,) * 3, high=(2240,) * 3)
DISTANCE = np.hypot(*np.mgrid[:320, :320] - 40.0)[..., None]
NOISE = np.random.default_rng(0).standard_normal((320, 320, 1))


def difference(first, second):
    return abs(first.astype(int) - second).mean()


@pytest.mark.parametrize(
    ("cover", "value"),
    [
        (DISTANCE < 32, 20_000),
        (DISTANCE < 32, 20_000 + 1500 * NOISE),
        (np.exp(-((DISTANCE / 30) ** 2)), 20_000),
        (DISTANCE < 130, 65_535),
        (NOISE > 1.9, 20_000),
        (DISTANCE < 80, -9999),
    ],
    ids=["cloud", "rough cloud", "soft cloud", "glare", "sparkle", "undeclared no-data"],
)
def test_clouds_and_fill_values_do_not_flatten_the_ground(cover, value):
    covered = (COUNTS * (1.0 - cover) + value * cover.astype(float)).astype(np.float32)
    clear = cover[..., 0] < 1e-3

    assert as_bgr8(covered, Imagery())[clear].std() > 0.85 * as_bgr8(COUNTS, Imagery())[clear].std()


def test_a_bright_ship_on_a_calm_sea_is_no_cloud():
    scene = 300 + 10 * NOISE[..., 0]
    scene[100:130, 60:260] = np.linspace(1000, 1800, 200)

    ship = as_bgr8(scene.astype(np.uint16), Imagery())[115, 60:260, 0]

    assert ship[0] < 140 and ship[-1] > 250


def test_a_cloud_does_not_set_the_stretch_of_a_training_set():
    write("set/a.png", np.where(DISTANCE < 32, 20_000, COUNTS).astype(np.uint16))
    write("set/a.txt", f"{ROW} ship 0")

    assert max(fit_imagery(read("set")[1]).high) <= 2240


@pytest.mark.parametrize("divisor", [10_000, 65_535, 4095, 1 / 16])
def test_a_scene_in_another_unit_gives_the_pixels_that_the_model_knows(divisor):
    assert difference(as_bgr8((COUNTS / divisor).astype(np.float32), TRAINED), PICTURE) < 0.1


def test_a_model_trained_on_reflectance_reads_counts():
    assert difference(as_bgr8(COUNTS, Imagery(low=(0.02,) * 3, high=(0.224,) * 3)), PICTURE) < 0.1


def test_a_dark_scene_in_the_same_unit_keeps_the_stored_stretch():
    dark = PICTURE // 16

    np.testing.assert_array_equal(as_bgr8(dark.astype(np.uint16) * 8 + 200, TRAINED), dark)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_a_picture_divided_by_255_is_not_stretched(dtype):
    dull = PICTURE // 4 + 40

    np.testing.assert_array_equal(as_bgr8((dull / 255).astype(dtype), Imagery()), dull)


@pytest.mark.parametrize("imagery", [Imagery(), TRAINED], ids=["8-bit model", "16-bit model"])
@pytest.mark.parametrize(
    "pixels",
    [COUNTS, PICTURE.astype(np.uint16), COUNTS[..., 0], cv2.resize(COUNTS, (1400, 200))],
    ids=["counts", "8-bit values", "grey", "wide"],
)
def test_an_array_and_its_file_give_the_same_pixels(pixels, imagery):
    red_first = np.atleast_3d(pixels)[..., ::-1].transpose(2, 0, 1)

    for path in (write("a.png", pixels), write_geotiff("a.tif", red_first)):
        np.testing.assert_array_equal(read_image(path, imagery), as_bgr8(pixels, imagery))
