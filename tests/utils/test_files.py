import tempfile
from pathlib import Path

import pytest

from rstyolo.utils.errors import UserError
from rstyolo.utils.files import cache_folder
from tests.helpers import write


def test_a_cache_that_cannot_be_written_moves_to_the_temporary_files_or_names_the_remedy(monkeypatch, tmp_path):
    blocked = write("a file, not a folder", "").absolute()
    monkeypatch.setenv("RSTYOLO_CACHE", str(blocked / "cache"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert cache_folder("compiled").is_dir() and cache_folder("compiled").is_relative_to(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(Path(blocked)))
    with pytest.raises(UserError, match="set RSTYOLO_CACHE"):
        cache_folder("compiled")
