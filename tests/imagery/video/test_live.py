import itertools
import threading

import numpy as np
import pytest

from rstyolo.imagery.video import ffmpeg, opencv
from rstyolo.imagery.video.live import read_live
from rstyolo.imagery.video.reader import open_video
from tests.videos import number_on, numbered, serving, write_numbered


def pictures(start, stop):
    return [numbered(index) for index in range(start, stop)]


@pytest.mark.parametrize("stalls", [False, True], ids=["drops", "stalls"])
def test_a_stream_that_breaks_off_is_opened_again_and_goes_on(stalls, monkeypatch):
    if stalls:
        monkeypatch.setattr(ffmpeg, "_TIMEOUT", 0.5)
    with serving([pictures(0, 5), None, pictures(5, 10)], stalls) as address:
        video = open_video(f"http://{address}/live", patience=20)
        frames = list(itertools.islice(video.frames(), 10))
    assert [frame.index for frame in frames] == [number_on(frame.pixels) for frame in frames] == list(range(10))
    assert (np.diff([frame.time for frame in frames]) > 0).all()
    assert len(video.losses) == 1 and "broke off after frame 4" in video.losses[0]


def test_a_recording_that_is_served_like_a_stream_is_not_read_for_ever():
    with serving(itertools.repeat(pictures(0, 3))) as address:
        video = open_video(f"http://{address}/live", patience=20)
        assert len(list(itertools.islice(video.frames(), 30))) == 6
    assert "starts from its beginning" in video.losses[-1]


def test_a_file_at_an_address_is_read_once():
    with serving([write_numbered("a.mp4", 12).read_bytes()]) as address:
        video = open_video(f"http://{address}/a.mp4")
        assert not video.live and len(list(video.frames())) == 12 and video.losses == []


def test_a_camera_is_opened_by_its_index_and_again_when_it_fails(monkeypatch):
    class Capture:
        def __init__(self, index, _):
            self.left = next(batches, []) if index == 2 else []
            self.isOpened, self.release = lambda: bool(self.left), lambda: None
            self.grab, self.retrieve = lambda: bool(self.left), lambda: (True, self.left.pop(0))

    batches = iter([pictures(0, 3), pictures(3, 6)])
    monkeypatch.setattr(opencv.cv2, "VideoCapture", Capture)
    frames = list(itertools.islice(open_video(2, patience=20).frames(), 6))
    assert [frame.index for frame in frames] == [number_on(frame.pixels) for frame in frames] == list(range(6))


@pytest.mark.parametrize("keep_all", [False, True])
def test_a_slow_consumer_gets_the_newest_frame_unless_all_are_kept(keep_all):
    earlier = set(threading.enumerate())
    frames = read_live([open_video(write_numbered("in.mp4", 40))], 1, keep_all)
    first = next(frames)
    for reader in set(threading.enumerate()) - earlier:
        reader.join(30)
    indices = [frame.index for _, frame in (first, *frames)]
    assert indices[-1] == 39 and (len(indices) == 40 if keep_all else len(indices) <= 2)
