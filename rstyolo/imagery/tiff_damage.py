"""Damage in compressed TIFF blocks that GDAL would let through."""

import logging
import threading
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rstyolo.imagery.filetypes import unreadable
from rstyolo.imagery.jpeg import tells_of_damage

_LOST_SECTOR = bytes(64)
_PIECE = 2**14  # compressed bytes; they unpack to at most a thousand times as many


class _DamageLog(logging.Handler):
    """Collects what GDAL logs about damaged data in this thread."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []
        self._thread = threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread and tells_of_damage(record.getMessage()):
            self.messages.append(record.getMessage())


@contextmanager
def damage_as_error(path: Path) -> Iterator[None]:
    """Raise ``UserError`` if a read in the block fails, or only warns of a damaged JPEG block."""
    logger, log = logging.getLogger("rasterio"), _DamageLog()
    logger.addHandler(log)
    try:
        yield
    except OSError:
        raise unreadable(path, "it is damaged or cut short") from None
    finally:
        logger.removeHandler(log)
    if log.messages:
        raise unreadable(path, f"it is damaged ({log.messages[0]})")


def _checksum_holds(compressed: bytes) -> bool:
    stream = zlib.decompressobj()
    try:
        for start in range(0, len(compressed), _PIECE):
            stream.decompress(compressed[start : start + _PIECE])
    except zlib.error:
        return False
    return stream.eof


def check_deflate_blocks(path: Path, source: Any, blocks: Iterable[tuple[int, int]], thorough: bool) -> None:
    """Verify the checksums of a Deflate TIFF's (column, row) blocks: libtiff stops before them once a block is full.

    Unless ``thorough``, only blocks with a run of zeros, as a failed disk or download leaves, are unpacked again.
    """
    structure = source.tags(ns="IMAGE_STRUCTURE")
    if source.driver != "GTiff" or structure.get("COMPRESSION") != "DEFLATE":
        return
    bands = [1] if structure.get("INTERLEAVE") == "PIXEL" else source.indexes
    with path.open("rb") as file:
        for column, row in blocks:
            for band in bands:
                offset = source.get_tag_item(f"BLOCK_OFFSET_{column}_{row}", "TIFF", band)
                size = source.get_tag_item(f"BLOCK_SIZE_{column}_{row}", "TIFF", band)
                if not (offset and size):  # a sparse file has no such block
                    continue
                file.seek(int(offset))
                compressed = file.read(int(size))
                if (thorough or _LOST_SECTOR in compressed) and not _checksum_holds(compressed):
                    raise unreadable(path, "it is damaged or cut short")
