"""Opening a video with the reader that suits it."""

from functools import partial
from importlib.util import find_spec
from pathlib import Path

from rstyolo.imagery.video.base import Video
from rstyolo.imagery.video.live import LiveVideo
from rstyolo.imagery.video.opencv import OpenCVVideo
from rstyolo.utils.errors import redact


def open_video(source: Path | str | int, patience: float = 0.0) -> Video:
    """Open a file (a ``Path``), an address (a ``str``) or a camera (its index).

    A live source that breaks off is tried again for ``patience`` seconds. Raises ``UserError`` if it cannot be opened.
    """
    if isinstance(source, int):
        open_camera = partial(OpenCVVideo, source, str(source))
        return LiveVideo(open_camera(), open_camera, patience)
    if isinstance(source, Path) and not find_spec("av"):
        return OpenCVVideo(str(source.absolute()), str(source))

    from rstyolo.imagery.video.ffmpeg import FFmpegVideo

    if isinstance(source, Path):
        return FFmpegVideo(str(source.absolute()), str(source), is_url=False)
    connect = partial(FFmpegVideo, source, redact(source), is_url=True)
    video = connect()
    return LiveVideo(video, connect, patience) if video.live else video
