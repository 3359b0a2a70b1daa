import pytest

from rstyolo import Detector
from tests.export.samples import IMAGE, TILTED_CAMERA
from tests.helpers import FIXTURES, run, write


@pytest.fixture(scope="session")
def two_stage():
    """A tiny model of shapes that has a second stage, and headings."""
    path = FIXTURES / "v2.pt"
    moved = Detector(path)(IMAGE).xywhr[0] - Detector(path, refine=False)(IMAGE).xywhr[0]
    assert abs(moved).max() > 0.2, "or no test here could tell whether the second stage ran"
    return str(path)


@pytest.fixture(scope="session")
def exported(two_stage, tmp_path_factory):
    """Exports the model with some keys, once for all tests."""
    paths = {}

    def export(**keys):
        if str(keys) not in paths:
            paths[str(keys)] = run("export", model=two_stage, out=tmp_path_factory.mktemp("export"), **keys)
        return paths[str(keys)]

    return export


@pytest.fixture(scope="session")
def calibration(tmp_path_factory):
    return str(write(tmp_path_factory.mktemp("camera") / "calibration.yaml", TILTED_CAMERA))
