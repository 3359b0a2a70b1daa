"""What to tell someone who gives a key that a mode lacks."""

from collections.abc import Collection
from difflib import get_close_matches

from rstyolo.options.ultralytics import stock_key


def nearest(word: str, words: Collection[str]) -> str:
    """Return a question that offers the words most like ``word``, or nothing if none is close."""
    close = get_close_matches(word.lower(), words, n=3, cutoff=0.6)
    return f" Did you mean {' or '.join(close)}?" if close else ""


def unknown_key(name: str, value: object, mode: str, known: Collection[str], other_modes: Collection[str]) -> str:
    """Explain that ``mode`` has no key ``name``, though ``other_modes`` may have it."""
    listing = f"`rstyolo {mode} --help` lists the keys."
    if row := stock_key(name, mode):
        return f"{mode} cannot follow Ultralytics' key '{name}' ({name}={value}): {row.advice}. {listing}"
    if other_modes:
        return f"{mode} has no key '{name}', which belongs to {', '.join(other_modes)}: leave it out. {listing}"
    return f"{mode} has no key '{name}'.{nearest(name, known)} {listing}"
