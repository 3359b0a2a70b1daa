import cv2
import numpy as np
import pytest
import torch

from rstyolo.inference.sources import find_sources
from rstyolo.structures.imagery import Imagery
from rstyolo.utils.errors import UserError
from tests.videos import numbered, serving


def pixels_of(source):
    return [each.read(Imagery()).pixels for each in find_sources(source)]


def test_tensors_are_rgb_from_zero_to_one():
    images = np.stack([numbered(1), numbered(2) // 255])  # the second is so dark that it might pass for 0 to 1 again
    batch = torch.from_numpy(images[..., ::-1].copy()).permute(0, 3, 1, 2)
    for tensor in (batch / 255, (batch / 255).half().requires_grad_(), batch, batch.float()):
        np.testing.assert_array_equal(pixels_of(tensor), images)
    np.testing.assert_array_equal(pixels_of(batch[0] / 255), images[:1])
    with pytest.raises(UserError, match=r"\(B, 3, H, W\)"):
        find_sources(torch.zeros(96, 128, 3))


def test_the_address_of_an_image_is_an_image():
    with serving([cv2.imencode(".png", numbered(3))[1].tobytes(), b"<html>"]) as address:
        (source,) = find_sources(f"http://{address}/photos/my%20bus.png?size=2")
        assert source.stem == "my bus"
        np.testing.assert_array_equal(source.read(Imagery()).pixels, numbered(3))
        for reason in (r"bus\.png.* cannot be read as an image", "404"):
            with pytest.raises(UserError, match=reason):
                source.read(Imagery())


@pytest.mark.parametrize(("source", "advice"), [("screen", "record the screen"), ("https://youtu.be/a", "download")])
def test_sources_that_are_not_supported_name_another_way(source, advice):
    with pytest.raises(UserError, match=advice):
        find_sources(source)
