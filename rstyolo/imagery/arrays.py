"""Images that are given in memory. They get the same pixels as the same image read from a file."""

import numpy as np
from PIL import Image, ImageOps

from rstyolo.imagery.headers import Header
from rstyolo.imagery.rasters import ArrayRaster
from rstyolo.structures.imagery import Imagery
from rstyolo.utils.errors import UserError

_MOST_BANDS = 64  # more are taken for an array with its channels first


def to_bgr8(pixels: np.ndarray, imagery: Imagery) -> np.ndarray:
    """Turn (H, W) or (H, W, C) pixels, in a file's band order (red first), into (H, W, 3) 8-bit BGR."""
    header = Header(pixels.shape[1], pixels.shape[0], deep=pixels.dtype != np.uint8)
    return ArrayRaster("the image", header, imagery, pixels, blue_first=False).read_whole()


def as_bgr8(image: np.ndarray | Image.Image, imagery: Imagery) -> np.ndarray:
    """Return a PIL image, or an array in OpenCV's channel order, as (H, W, 3) 8-bit BGR."""
    if isinstance(image, Image.Image):
        shown = ImageOps.exif_transpose(image)
        is_deep = shown.mode[0] in "IF"
        return to_bgr8(np.asarray(shown if is_deep else shown.convert("RGB")), imagery)
    if image.ndim not in (2, 3) or not image.size or image.dtype.kind not in "uif" or image.shape[2:] > (_MOST_BANDS,):
        raise UserError(f"an image must be an (H, W) or (H, W, channels) array, not {image.dtype} {image.shape}")
    header = Header(image.shape[1], image.shape[0], deep=image.dtype != np.uint8)
    return ArrayRaster("the image", header, imagery, image, blue_first=True).read_whole()
