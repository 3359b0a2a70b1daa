import os
from pathlib import Path

import pytest

from tests.helpers import FIXTURES, write_shapes

os.environ.setdefault("OMP_NUM_THREADS", "1")  # on a busy machine, spinning threads make tiny networks 20 times slower


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["RSTYOLO_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def real_data():
    """The folder of public datasets, which is not part of the project."""
    folder = Path(os.environ.get("RSTYOLO_TEST_DATA", Path(__file__).parents[2] / "shared/data"))
    if not folder.is_dir():
        pytest.skip("needs the public datasets: set RSTYOLO_TEST_DATA to their folder")
    return folder


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    """A small dataset: 16 images to train on and 12 to validate."""
    return write_shapes(tmp_path_factory.mktemp("shapes"), train=16, val=12)


@pytest.fixture(scope="session")
def model():
    """A tiny network that has learnt shapes, with headings, at 128 px."""
    return str(FIXTURES / "v1.pt")
