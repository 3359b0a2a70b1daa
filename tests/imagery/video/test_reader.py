import struct
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from rstyolo.imagery.video import reader
from rstyolo.imagery.video.reader import open_video
from rstyolo.utils.errors import UserError
from tests.helpers import write
from tests.videos import number_on, write_numbered, zero_frames

FILES = [("a.mp4", "libx264"), ("a.mkv", "libx264"), ("a.ts", "libx264"), ("a.avi", "libx264"), ("a.avi", "mjpeg")]


@pytest.mark.parametrize(("name", "codec"), FILES)
def test_a_variable_frame_rate_gives_true_times_and_is_no_damage(name, codec):
    ticks = [index + 4 * (index // 7) for index in range(30)]
    video = open_video(write_numbered(name, 30, codec, ticks, bf="0" if name == "a.avi" else "3"))
    frames = list(video.frames())
    assert [frame.index for frame in frames] == [number_on(frame.pixels) for frame in frames] == list(range(30))
    assert [frame.time for frame in frames] == pytest.approx([tick / 25 for tick in ticks])
    assert video.losses == []


@pytest.mark.parametrize(("name", "codec"), FILES)
@pytest.mark.parametrize("stride", [1, 3])
def test_frames_after_damage_keep_their_numbers_and_times(name, codec, stride):
    video = open_video(zero_frames(write_numbered(name, 60, codec), range(12, 25)))
    frames = [frame for frame in video.frames(stride) if not 10 <= frame.index < 40]  # those may show artefacts
    wanted = [index for index in range(0, 60, stride) if not 10 <= index < 40]
    assert [frame.index for frame in frames] == [number_on(frame.pixels) for frame in frames] == wanted
    assert [frame.time for frame in frames] == pytest.approx([index / 25 for index in wanted])
    assert "is damaged" in video.losses[0]


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "libx264"), ("a.mkv", "libx264"), ("a.avi", "mjpeg")])
def test_a_file_that_is_cut_short_says_so(name, codec):
    content = write_numbered(name, 60, codec).read_bytes()
    video = open_video(write(name, content[: len(content) // 2]))
    assert 5 < len(list(video.frames())) < 40 and "cut short" in video.losses[-1]


@pytest.mark.parametrize("name", ["a.ts", "a.m2ts"])
def test_a_transport_stream_that_ends_inside_a_packet_is_cut_short(name):
    whole = write_numbered(name, 60)
    video = open_video(whole)
    assert len(list(video.frames())) == 60 and not video.losses
    content = whole.read_bytes()
    video = open_video(write(name, content[: len(content) // 2 | 1]))
    assert 5 < len(list(video.frames())) < 40 and "cut short" in video.losses[-1]


def test_recordings_that_were_joined_go_on_in_time():
    video = open_video(write("both.ts", write_numbered("a.ts", 20).read_bytes() * 2))
    frames = list(video.frames())
    assert [frame.index for frame in frames] == list(range(40))
    assert [frame.time for frame in frames] == pytest.approx([index / 25 for index in range(40)])


@pytest.mark.parametrize("matrix", [(0, 1, -1, 0), (-1, 0, 0, -1), (0, -1, 1, 0)])
def test_a_phones_rotation_is_applied_as_opencv_does(matrix):
    content = bytearray(write_numbered("a.mp4", 2).read_bytes())
    a, b, c, d = (65536 * value for value in matrix)
    struct.pack_into(">5i", content, content.index(b"tkhd") + 44, a, b, 0, c, d)
    path = write("a.mp4", bytes(content))
    wanted = cv2.VideoCapture(str(path)).read()[1]
    pixels = next(open_video(path).frames()).pixels
    assert pixels.shape == ((96, 128, 3) if a else (128, 96, 3))
    np.testing.assert_allclose(pixels, wanted, atol=4)


def test_without_pyav_a_file_is_read_and_an_early_end_is_reported(monkeypatch):
    monkeypatch.setattr(reader, "find_spec", lambda _: None)
    path = write_numbered("a.mp4", 40)
    video = open_video(path)
    assert [(frame.index, round(frame.time * 25)) for frame in video.frames(10)] == [(n, n) for n in range(0, 40, 10)]
    assert video.losses == []
    video = open_video(write("a.mp4", path.read_bytes()[: path.stat().st_size // 2]))
    assert len(list(video.frames())) < 40 and "pip install av" in video.losses[0]


def test_a_file_without_video_is_refused_by_name():
    with av.open("sound.mp4", "w") as file:
        stream = file.add_stream("aac", 8000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 2048), np.float32), "fltp", "mono")
        frame.sample_rate = 8000
        file.mux([*stream.encode(frame), *stream.encode()])
    for path in (Path("sound.mp4"), write("text.mp4", "no video"), write("empty.mkv", b"")):
        with pytest.raises(UserError, match=path.name):
            open_video(path)


def test_a_real_video_is_read_past_zeroed_bytes(real_data):
    content = bytearray((real_data / "video/car-detection.mp4").read_bytes())
    content[len(content) // 4 : len(content) // 4 + 16384] = bytes(16384)
    video = open_video(write("a.mp4", bytes(content)))
    assert [frame.index for frame in video.frames(47)] == list(range(0, 377, 47))
    assert "3 frames could not be read (77 to 79)" in video.losses[0]
