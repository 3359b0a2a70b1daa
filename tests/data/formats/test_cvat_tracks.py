import numpy as np
import pytest

from rstyolo.utils.errors import UserError
from tests.data.formats.files import is_r
from tests.helpers import blank, read, write
from tests.oracles import box


def shape(frame, rotation=36.8699, outside=0, left=150, object_id=""):
    place = f'xtl="{left}" ytl="75" xbr="{left + 100}" ybr="125" rotation="{rotation}"'
    return f'<box frame="{frame}" outside="{outside}" {place}><attribute name="object_id">{object_id}</attribute></box>'


def read_tracks(tracks, frames, meta=""):
    for frame in frames:
        write(f"set/images/frame_{frame:06}.PNG", blank())
    elements = "".join(f'<track id="{number}" label="car">{shapes}</track>' for number, shapes in enumerate(tracks))
    write("set/annotations.xml", f"<annotations><meta><task>{meta}</task></meta>{elements}</annotations>")
    return [sample.labels for sample in read("set")[1]]


def test_a_track_labels_its_frames_until_it_is_outside():
    shown, gone = read_tracks([shape(3) + shape(4, outside=1)], (3, 4))
    assert is_r(shown.boxes) and len(gone) == 0


def test_a_box_between_keyframes_moves_and_turns_the_shorter_way():
    _, between, _ = read_tracks([shape(0, rotation=350) + shape(2, rotation=30, left=250)], range(3))
    np.testing.assert_allclose(between.boxes, [box(250, 100, 100, 50, 10)], atol=1e-9)


def test_frames_that_the_task_skips_get_no_boxes():
    labels = read_tracks([shape(0) + shape(2)], range(3), "<frame_filter>step=2</frame_filter>")
    assert list(map(len, labels)) == [1, 0, 1]


@pytest.mark.parametrize(
    ("stated", "ids"), [(("", "", ""), [0, 1, 2]), ((7, 3, 12), [7, 3, 12]), ((7, 7, ""), [7, 8, 9])]
)
def test_ids_outlive_the_renumbering_and_new_tracks_get_new_ones(stated, ids):
    tracks = [shape(0, left=200 * index, object_id=number) for index, number in enumerate(stated)]
    assert read_tracks(tracks, [0])[0].track_ids.tolist() == ids


def test_tracks_of_several_videos_are_not_mixed():
    write("set/images/frame_000000.PNG", blank())
    tracks = "".join(f'<track label="car" task_id="{task}">{shape(0)}</track>' for task in (1, 2))
    write("set/annotations.xml", f"<annotations>{tracks}</annotations>")
    with pytest.raises(UserError, match="export each task"):
        read("set")
