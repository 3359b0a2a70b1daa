"""Decoding JPEG files strictly. After damage, libjpeg only warns and goes on, with the rest of the picture shifted."""

import re
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from rstyolo.imagery.filetypes import unreadable

_CAN_CHECK = find_spec("simplejpeg") is not None  # OpenCV and Pillow keep libjpeg's warnings to themselves
_DAMAGE = re.compile(
    r"premature end|bad (Huffman|arithmetic) code|instead of RST|Inconsistent progression|Unsupported marker"
    r"|Invalid JPEG file structure|Bogus|SOF type 0xc[5-8d-f]",
    re.IGNORECASE,
)
_SPARE_BYTES = re.compile(r"(\d+) extraneous bytes before marker 0x(c4|d[0-9a])")  # the markers that can end a scan
_HARMLESS_SPARE_BYTES = 4  # webcams round their scans up to whole words
_PADDING = re.compile(rb"\0\0\0(?=\xff\xd9)")


def tells_of_damage(message: str) -> bool:
    """Tell libjpeg's messages about damaged pixels from those about harmless oddities."""
    spare = _SPARE_BYTES.search(message)
    return bool(_DAMAGE.search(message) or (spare and int(spare[1]) > _HARMLESS_SPARE_BYTES))


def _without_padding(content: bytes) -> bytes:
    """Return the file without the zeros that some cameras put before the closing marker."""
    end = _PADDING.search(content, max(content.rfind(b"\xff\xda"), 0))
    if end is None:
        return content
    return content[: end.end()].rstrip(b"\0") + b"\0\0\xff\xd9"


def decode_jpeg(path: Path, content: bytes, least_side: int = 0) -> np.ndarray | None:
    """Return (H, W, 3) BGR pixels as stored, or None for an unusual file that OpenCV should decode.

    With ``least_side``, the picture is shrunk up to eight times while its sides stay that long, which is faster.
    Raises ``UserError`` if the file is damaged.
    """
    if not _CAN_CHECK:
        return None
    import simplejpeg

    try:
        pixels = simplejpeg.decode_jpeg(content, "BGR", min_height=least_side, min_width=least_side, strict=True)
        colour_space = simplejpeg.decode_jpeg_header(content)[2]
    except ValueError as error:
        if _SPARE_BYTES.search(str(error)) and len(trimmed := _without_padding(content)) < len(content):
            return decode_jpeg(path, trimmed, least_side)
        if tells_of_damage(str(error)):
            raise unreadable(path, f"it is damaged or cut short ({error})") from None
        return None
    return None if colour_space in ("CMYK", "YCCK") else pixels
