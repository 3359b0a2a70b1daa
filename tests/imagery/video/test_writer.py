from pathlib import Path

import av

from rstyolo.imagery.video.writer import VideoWriter
from tests.helpers import blank, write


def test_a_video_that_was_never_closed_plays_to_its_last_second():
    with VideoWriter(Path("a.mp4"), 65, 33, 30) as video:
        for index in range(90):
            video.write(blank(65, 33), index / 30)
        left_by_a_kill = write("killed.mp4", Path("a.mp4").read_bytes())
    with av.open(left_by_a_kill) as file:
        frames = list(file.decode())
    assert len(frames) >= 60 and (frames[0].width, frames[0].height) == (66, 34)
