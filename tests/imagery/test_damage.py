import io

import cv2
import numpy as np
import pytest
from PIL import Image

from rstyolo.data.discovery.listing import images_under
from rstyolo.data.synthetic.shapes import draw_sample
from rstyolo.imagery.crops import straight_crop
from rstyolo.imagery.headers import read_header
from rstyolo.imagery.integrity import check_image
from rstyolo.imagery.rasters import read_image
from rstyolo.imagery.writing import write_image
from rstyolo.utils.errors import UserError
from tests.helpers import write

PICTURE = draw_sample(np.random.default_rng(0))[0]
HEIC = b"\0\0\0\x18ftypheic\0\0\0\0mif1heic" + bytes(100)


def saved(kind, **settings):
    file = io.BytesIO()
    Image.fromarray(PICTURE).save(file, kind, **settings)
    return file.getvalue()


FILES = {
    "a.png": saved("PNG"),
    "a.jpg": saved("JPEG", quality=90),
    "progressive.jpg": saved("JPEG", quality=90, progressive=True),
    "restarts.jpg": saved("JPEG", quality=90, restart_marker_rows=1),
    "deflate.tif": saved("TIFF", compression="tiff_adobe_deflate"),
    "jpeg.tif": saved("TIFF", compression="jpeg", quality=90),
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("damage", ["zeros", "noise", "missing", "cut"])
def test_damage_in_the_middle_is_found_by_the_check_and_by_reading(name, damage):
    content = FILES[name]
    middle = len(content) // 2
    patch = {"zeros": bytes(2000), "noise": np.random.default_rng(0).bytes(2000)}.get(damage, b"")
    path = write(name, content[:middle] + patch + (b"" if damage == "cut" else content[middle + 2000 :]))

    with pytest.raises(UserError, match=name):
        check_image(path, read_header(path))
    with pytest.raises(UserError, match=name):
        read_image(path)


JPEG = FILES["a.jpg"]
TABLES = JPEG.index(b"\xff\xdb")
SOUND_JPEGS = {
    "plain": JPEG,
    "progressive": FILES["progressive.jpg"],
    "full colour": saved("JPEG", subsampling=0),
    "padded by a camera": JPEG[:-2] + bytes(500) + JPEG[-2:],
    "with a trailer": JPEG + b"trailer" * 100,
    "with spare bytes in the header": JPEG[:TABLES] + b"spare bytes" + JPEG[TABLES:],
    "grey": cv2.imencode(".jpg", PICTURE[..., 0])[1].tobytes(),
}


@pytest.mark.parametrize("name", SOUND_JPEGS)
def test_a_sound_jpeg_gives_the_pixels_that_opencv_gives(name):
    path = write("a.jpg", SOUND_JPEGS[name])

    check_image(path, read_header(path))
    np.testing.assert_array_equal(read_image(path), cv2.imread(path))


def test_a_zeroed_end_is_not_taken_for_padding():
    with pytest.raises(UserError, match="damaged"):
        read_image(write("a.jpg", JPEG[:-5002] + bytes(5000) + JPEG[-2:]))


def test_a_heic_file_is_listed_and_refused_by_name_unless_its_jpeg_is_there():
    for name, content in {"a.HEIC": HEIC, "b.heic": HEIC, "b.jpg": JPEG}.items():
        folder = write(f"set/{name}", content).parent

    assert [image.name for image in images_under(folder)] == ["a.HEIC", "b.jpg"]
    with pytest.raises(UserError, match=r"a\.HEIC .* HEIC files are not read"):
        read_image(folder / "a.HEIC")


@pytest.mark.parametrize("kind", ["TIFF", "WEBP", "PNG"])
def test_pages_are_counted(kind):
    more = [Image.fromarray(PICTURE[::-1]), Image.fromarray(PICTURE[:, ::-1])]

    assert read_header(write("three", saved(kind, save_all=True, append_images=more))).pages == 3
    assert read_header(write("one", saved(kind))).pages == 1


def test_a_very_long_image_can_be_cropped_and_saved(tmp_path):
    strip = np.zeros((20, 70_000, 3), np.uint8)
    strip[5:15, 69_000:69_040] = 200

    write_image(tmp_path / "strip.jpg", strip)

    assert read_header(tmp_path / "strip.jpg").width == 65_500
    assert (straight_crop(strip, np.array([69_020, 10, 40, 10, 0])) == 200).all()
