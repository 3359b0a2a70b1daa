from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from rstyolo import UserError
from rstyolo.imagery.rasters import read_image
from rstyolo.imagery.rereading import reread_image
from rstyolo.structures.imagery import Imagery
from tests.helpers import write


def blotches(width, height):
    coarse = np.random.default_rng(0).integers(0, 256, (4, 5, 3), np.uint8)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def saved(name, width, height, mode="RGB", orientation=1):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(blotches(width, height)).convert(mode).save(name, exif=exif, quality=95)
    return Path(name)


@pytest.mark.parametrize(
    ("size", "orientation", "least_size", "expected"),
    [
        ((320, 240), 1, (160, 120), (160, 120)),
        ((320, 240), 1, (161, 120), (320, 240)),
        ((320, 240), 1, (10, 8), (40, 30)),
        ((320, 240), 6, (50, 70), (60, 80)),
        ((322, 240), 1, (10, 8), (161, 120)),
        ((321, 240), 1, (10, 8), (321, 240)),
        ((320, 240), 1, None, (320, 240)),
    ],
)
def test_a_jpeg_shrinks_only_by_what_divides_its_sides(size, orientation, least_size, expected):
    path = saved("a.jpg", *size, orientation=orientation)
    pixels = reread_image(path, least_size=least_size)
    assert pixels.shape[1::-1] == expected
    assert cv2.absdiff(pixels, cv2.resize(read_image(path), expected, interpolation=cv2.INTER_AREA)).mean() < 2


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "P"])
@pytest.mark.parametrize("orientation", [1, 6])
@pytest.mark.parametrize("bands", [None, (1, 1, 1)])
def test_a_png_has_the_pixels_that_prediction_sees(mode, orientation, bands):
    path = saved("a.png", 40, 30, mode, orientation)
    np.testing.assert_array_equal(reread_image(path, Imagery(bands), (4, 3)), read_image(path, Imagery(bands)))


def test_a_deep_png_is_still_stretched():
    cv2.imwrite("a.png", blotches(40, 30).astype(np.uint16) * 4)
    assert reread_image(Path("a.png")).max() == 255


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_a_file_that_was_cut_meanwhile_is_named(name):
    content = saved(name, 320, 240).read_bytes()
    with pytest.raises(UserError, match=name):
        reread_image(write(name, content[: len(content) // 2]), least_size=(40, 30))
