"""Text in any script, from fonts that are already on the machine."""

import threading
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

Colour = tuple[int, int, int]

FONT_SHARE = 0.8  # of the height of a line of text
_LONGEST = 60  # characters; more would hide the picture
_rendering = threading.Lock()  # FreeType faces are not thread-safe


@cache
def _font_files() -> list[str]:
    """List matplotlib's DejaVu Sans, then the system's fonts, with plain sans-serif faces first."""
    import matplotlib
    from matplotlib.font_manager import findSystemFonts

    def plainness(file: str) -> tuple[bool, bool, str]:
        name = Path(file).stem.lower()
        return any(style in name for style in ("bold", "italic", "oblique", "thin", "light")), "sans" not in name, name

    files = sorted(findSystemFonts(), key=plainness)
    shipped = str(Path(matplotlib.get_data_path()) / "fonts/ttf/DejaVuSans.ttf")
    return [shipped, *(file for file in files if "lastresort" not in file.lower())]  # that one has only placeholders


@lru_cache(1024)
def _font_for(text: str) -> str | None:
    from matplotlib.ft2font import FT2Font

    for file in _font_files():
        try:
            face = FT2Font(file)
        except (OSError, RuntimeError):
            continue
        if face.scalable and all(face.get_char_index(ord(letter)) for letter in text if letter.isprintable()):
            return file
    return None


def can_draw(text: str) -> bool:
    """Tell whether a font on this machine has every letter of the text."""
    return text.isascii() or _font_for(text) is not None


def font_family(text: str) -> str | None:
    """Return the name of a font that has every letter of the text, for matplotlib."""
    from matplotlib import font_manager

    if (file := _font_for(text)) is None:
        return None
    font_manager.fontManager.addfont(file)  # its own list is cached, and misses fonts installed since
    return font_manager.get_font(file).family_name


@lru_cache(64)
def _font(file: str | None, size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.truetype(file, size) if file else ImageFont.load_default(size)


@lru_cache(4096)
def tag(text: str, height: int, colour: Colour, ink: Colour | None = None) -> np.ndarray:
    """Return a read-only patch of a colour, ``height`` pixels high, with a line of text in black, white or ``ink``."""
    text = " ".join(text.split())
    text = text if len(text) <= _LONGEST else text[: _LONGEST - 3] + "..."
    is_light = np.dot(colour, (0.114, 0.587, 0.299)) > 140
    ink = ink or ((0, 0, 0) if is_light else (255, 255, 255))
    with _rendering:
        file = None if text.isascii() else _font_for(text) or _font_files()[0]
        font = _font(file, max(round(FONT_SHARE * height), 1))
        margin = max(height // 8, 1)
        patch = Image.new("RGB", (round(font.getlength(text)) + 2 * margin, height), colour)
        ImageDraw.Draw(patch).text((margin, round(0.77 * height)), text, ink, font, anchor="ls")
    return np.asarray(patch)


def paste(image: np.ndarray, patch: np.ndarray, x: int, y: int) -> None:
    """Copy a patch into an image with its top-left corner at x, y ≥ 0, cut off at the far edges."""
    target = image[y : y + patch.shape[0], x : x + patch.shape[1]]
    target[:] = patch[: target.shape[0], : target.shape[1]]
