import numpy as np
import pytest

from rstyolo import Detector
from rstyolo.data.tiling import tile_samples
from rstyolo.geometry.boxes import to_corners
from rstyolo.imagery.arrays import to_bgr8
from rstyolo.imagery.rasters import read_image
from rstyolo.loading import load_backend
from rstyolo.options.detect import DetectOptions
from rstyolo.structures.imagery import Imagery
from rstyolo.utils.errors import UserError
from tests.data.samples import ROW
from tests.helpers import TINY, painted, read, run, write, write_geotiff
from tests.oracles import R, box


def test_twelve_bit_values_fill_the_range():
    values = np.array([[0, 255, 1000, 2047, 4095]], np.uint16)
    assert to_bgr8(values, Imagery(low=(0,), high=(4095,)))[0, :, 0].tolist() == [0, 16, 62, 127, 255]
    assert read_image(write("a.png", np.tile(values, (8, 1))))[0, :, 0].tolist() == [0, 16, 62, 127, 255]


def test_grey_alpha_float_and_chosen_bands_give_the_right_pixels():
    grey = np.random.default_rng(0).integers(0, 256, (20, 30), np.uint8)
    grey[0, :4] = 0, 0, 255, 255
    for path in (
        write("grey.png", grey),
        write("alpha.png", np.dstack([grey] * 3 + [np.full_like(grey, 255)])),
        write_geotiff("float.tif", grey[None].astype(np.float32) / 255),
    ):
        assert abs(read_image(path).astype(int) - grey[..., None]).max() <= 1
    path = write_geotiff("five.tif", np.arange(5, dtype=np.uint8)[:, None, None] * np.ones((5, 4, 4), np.uint8))
    assert read_image(path, Imagery(bands=(5, 3, 2)))[0, 0].tolist() == [1, 2, 4]
    with pytest.raises(UserError, match="numbered 1 to 5"):
        read_image(path, Imagery(bands=(6,)))


def test_one_stretch_goes_from_training_into_tiles_model_and_export():
    bands = np.repeat(painted(400, 300, [R])[None, ..., 0].astype(np.uint16) * 12 + 100, 4, 0)
    for name in "ab":
        write_geotiff(f"set/{name}.tif", bands)
        write(f"set/{name}.txt", f"{ROW} ship 0")
    best = run("train", data="set", **TINY | {"bands": "4,3,2", "tile": 256}).best
    meta = load_backend(str(run("export", model=best)), DetectOptions()).meta
    assert (meta.imagery, meta.tile) == (Imagery((4, 3, 2), (100,) * 3, (3160,) * 3), 256)
    tile = tile_samples(read("set")[1][:1], 256, 50, meta.imagery)[0]
    np.testing.assert_array_equal(read_image(tile.image), read_image("set/a.tif", meta.imagery)[:256, :256])
    detector = Detector(best, conf=0, max_det=3)
    from_array = detector(bands.transpose(1, 2, 0))
    np.testing.assert_allclose(detector("set/a.tif").xywhr, from_array.xywhr)


def test_tiles_keep_angles_are_reused_and_notice_a_changed_scene():
    crossing = box(824, 100, 80, 40, 30)
    write("set/a.png", painted(1848, 1024, [crossing]))
    write("set/a.txt", " ".join(map(str, to_corners(crossing).flat)) + " ship 0")
    whole, cut = tile_samples(read("set")[1], 1024, 200, Imagery())
    np.testing.assert_allclose(whole.labels.boxes, [crossing])
    np.testing.assert_allclose(cut.labels.boxes, [box(12.32, 107.11, 51.55, 40, 30)], atol=0.01)
    written = cut.image.stat().st_mtime_ns
    assert tile_samples(read("set")[1], 1024, 200, Imagery())[1].image.stat().st_mtime_ns == written
    write("set/a.png", painted(1848, 1024, []))
    assert read_image(tile_samples(read("set")[1], 1024, 200, Imagery())[1].image).max() == 0
