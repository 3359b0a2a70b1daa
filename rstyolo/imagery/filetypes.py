"""Which kind of image a file holds. It is told from the content, whatever the suffix."""

from pathlib import Path

from rstyolo.utils.errors import UserError

RAW_SUFFIXES = (".bil", ".bip", ".bsq", ".img")
"""Of bare pixels, which a ``.hdr`` file beside them describes."""

WINDOWED_TYPES = ("GTiff", "JP2OpenJPEG", "NITF", "HFA", "VRT", "ENVI", "EHdr")
"""The types that GDAL reads window by window. The others are decoded whole."""

_SIGNATURES = {
    "GTiff": (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    "JP2OpenJPEG": (b"\0\0\0\x0cjP", b"\xff\x4f\xff\x51"),
    "NITF": (b"NITF", b"NSIF"),
    "HFA": (b"EHFA_HEADER_TAG",),
    "JPEG": (b"\xff\xd8\xff",),
    "PNG": (b"\x89PNG",),
    "BMP": (b"BM",),
    "WEBP": (b"RIFF",),
    "PNM": (b"P1", b"P2", b"P3", b"P4", b"P5", b"P6", b"Pf"),
}


def world_file_endings(suffix: str) -> tuple[str, ...]:
    """Return what may follow the stem in the name of an image's world file, as in ``a.pgw`` or ``a.pngw``."""
    return f"{suffix[:2]}{suffix[-1:]}w", f"{suffix}w", ".wld"


def unreadable(path: Path, reason: object) -> UserError:
    """Return the error for an image that cannot be read."""
    return UserError(f"{path} cannot be read as an image: {reason}")


def _first_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(1024)
    except OSError as error:
        raise unreadable(path, error.strerror) from None


def _raw_type(path: Path) -> str | None:
    for description in (path.with_suffix(".hdr"), path.with_name(f"{path.name}.hdr")):
        if description.is_file():
            return "ENVI" if _first_bytes(description).startswith(b"ENVI") else "EHdr"
    return None


def file_type(path: Path) -> str:
    """Return the name of GDAL's driver for an image file. Raises ``UserError`` if it is of no type that is read."""
    start = _first_bytes(path)
    if not start:
        raise unreadable(path, "it is empty")
    if b"<VRTDataset" in start.partition(b"\0")[0]:
        return "VRT"
    if path.suffix.lower() in RAW_SUFFIXES and not start.startswith(_SIGNATURES["HFA"]) and (raw := _raw_type(path)):
        return raw
    for name, signatures in _SIGNATURES.items():
        if start.startswith(signatures):
            return name
    if start[4:8] == b"ftyp" and (b"avif" in start[8:32] or b"avis" in start[8:32]):
        return "AVIF"
    if start[4:8] == b"ftyp":
        raise unreadable(path, "HEIC files are not read: save it as JPEG or PNG")
    raise unreadable(path, "it is not a JPEG, PNG, TIFF, BMP, WebP, AVIF, PNM, JPEG 2000, NITF, IMG or VRT file")
