import re
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest

from rstyolo.data.formats.yolo import yolo_rows
from rstyolo.geometry.boxes import to_corners
from rstyolo.utils.errors import UserError
from rstyolo.utils.run_folder import RECORD
from tests.helpers import TINY, read, run, write
from tests.oracles import box
from tests.videos import number_on, write_numbered, zero_frames

FRAMES = {7: [0, 1, 2, 5, 6], 12: [4, 5, 6, 7, 8, 9]}  # by track id


def corners_at(track, frame):
    return to_corners(np.array(box(30 + 5 * frame, 5 * track, 30, 12, 10 * frame)))


def write_tracks(stride=1, first=0, with_ids=True):
    """Write a video of ten frames, and the run folder that tracking it would give."""
    write_numbered("clip.mp4", 10)
    write("run/classes.txt", "car\nbus\n")
    if first == 0:
        write(f"run/{RECORD}", "")
    for frame in range(0, 10, stride):
        ids = np.array([track for track, frames in FRAMES.items() if frame in frames])
        if len(ids):
            corners = np.array([corners_at(track, frame) for track in ids])
            extra = [np.full(len(ids), 0.9), ids] if with_ids else [np.full(len(ids), 0.9)]
            write(f"run/labels/clip_{frame + first}.txt", yolo_rows(ids // 10, corners, (128, 96), extra))


def tracks_read_from(data):
    """Return each track's frames, as their pixels number them, after checking its class and corners in each."""
    dataset, samples, _ = read(data)
    frames = {}
    for sample in samples:
        frame = number_on(cv2.imread(str(sample.image)))
        labels = sample.labels
        for track, index, corners in zip(labels.track_ids.tolist(), labels.classes, labels.corners, strict=True):
            assert dataset.names[index] == {7: "car", 12: "bus"}[track]
            np.testing.assert_allclose(corners, corners_at(track, frame), atol=0.01)
            frames.setdefault(track, []).append(frame)
    return {track: sorted(own) for track, own in frames.items()}


def test_frames_are_taken_at_a_stride():
    write_numbered("clip.mp4", 10)
    run("convert", data="clip.mp4", vid_stride=4, to="cvat", out="out")
    frames = {path.name: number_on(cv2.imread(str(path))) for path in Path("out/images/train").iterdir()}
    assert frames == {"clip_0.jpg": 0, "clip_4.jpg": 4, "clip_8.jpg": 8}
    assert {image.get("name") for image in ElementTree.parse("out/annotations/train.xml").iter("image")} == set(frames)


def test_damage_to_the_video_is_reported():
    video = zero_frames(write_numbered("clip.mp4", 30), [13, 14])
    assert run("convert", data=video, to="coco").skipped == (video,)


@pytest.mark.parametrize("first", [0, 1], ids=["our run", "numbered from 1"])
def test_track_ids_survive_the_trip_to_cvat_and_back(first):
    write_tracks(first=first)
    run("convert", data="clip.mp4", predictions="run", to="cvat", out="out")
    xml = Path("out/videos/train/clip.xml")
    tracks = ElementTree.parse(xml).findall("track")
    outside = {track.get("id"): [each.get("frame") for each in track if each.get("outside") == "1"] for track in tracks}
    assert outside == {"7": ["3", "7"], "12": []}

    renumbered = iter("01")  # as CVAT exports them
    xml.write_text(re.sub(r'<track id="\d+"', lambda _: f'<track id="{next(renumbered)}"', xml.read_text()))
    assert tracks_read_from("out") == FRAMES
    for to in ("cvat", "coco", "x-anylabeling"):
        assert tracks_read_from(run("convert", data="out", to=to).folder) == FRAMES


def test_tracks_at_a_stride_label_no_frames_between():
    write_tracks(stride=2)
    run("convert", data="clip.mp4", predictions="run", to="cvat", out="out")
    assert tracks_read_from("out") == {7: [0, 2, 6], 12: [4, 6, 8]}


def test_frames_that_were_not_predicted_do_not_become_background():
    write_tracks(stride=2, with_ids=False)
    run("convert", data="clip.mp4", predictions="run", to="cvat", out="out")
    counts = {sample.image.name: len(sample.labels) for sample in read("out")[1]}
    assert counts == {"clip_0.jpg": 1, "clip_2.jpg": 1, "clip_4.jpg": 1, "clip_6.jpg": 2, "clip_8.jpg": 1}


def test_predictions_of_another_video_are_refused():
    write_tracks()
    with pytest.raises(UserError, match=r"no file such as other_0\.txt"):
        run("convert", data=write_numbered("other.mp4", 2), predictions="run", to="cvat")


def test_cvat_xml_beside_its_video_trains_and_leaves_the_folder_alone():
    write_tracks()
    run("convert", data="clip.mp4", predictions="run", to="cvat", out="out")
    folder = Path("out/videos/train")
    (folder / "clip.xml").rename(folder / "annotations.xml")
    assert tracks_read_from(folder) == tracks_read_from(folder / "clip.mp4") == FRAMES
    run("train", data=folder, **TINY)
    assert Path("runs/obb/train/weights/best.pt").is_file()
    assert sorted(path.name for path in folder.iterdir()) == ["annotations.xml", "clip.mp4"]
