from importlib.util import find_spec
from pathlib import Path

import pytest

from rstyolo.tracking.settings import read_settings
from rstyolo.utils.errors import UserError
from tests.helpers import write

STOCK = Path(find_spec("ultralytics").origin).parent / "cfg/trackers"


def test_a_copy_changes_only_what_it_names():
    settings = read_settings(str(write("mine.yaml", "track_buffer: 90\ngmc_method: None")))
    assert (settings.track_buffer, settings.follows_camera, settings.match_thresh) == (90, False, 0.85)
    assert read_settings("botsort.yaml") == read_settings("bytetrack.yaml")


@pytest.mark.parametrize("name", ["botsort.yaml", "bytetrack.yaml"])
def test_ultralytics_own_files_are_read(name):
    settings = read_settings(str(STOCK / name))
    assert (settings.fuse_score, settings.match_thresh, settings.follows_camera) == (True, 0.8, True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("track_bufer: 90", "Did you mean track_buffer"),
        ("match_thresh: 80", "from 0 to 1"),
        ("track_buffer: many", "a number"),
        ("gmc_method: [a]", "sparseOptFlow or none"),
        ("with_reid: true", "no ReID"),
        ("tracker_type: tracktrack", "give bytetrack.yaml"),
    ],
)
def test_a_wrong_setting_is_named(text, message):
    with pytest.raises(UserError, match=rf"bad\.yaml.*{message}"):
        read_settings(str(write("bad.yaml", text)))


def test_another_stock_name_is_answered_with_ours():
    with pytest.raises(UserError, match=r"give bytetrack\.yaml, botsort\.yaml"):
        read_settings("tracktrack.yaml")
