"""Running a pipeline over many sources."""

import itertools
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from rstyolo.imagery.video.base import Video, VideoFrame
from rstyolo.imagery.video.live import read_live
from rstyolo.imagery.video.reader import open_video
from rstyolo.inference.frames import Frame
from rstyolo.inference.pipeline import Pipeline
from rstyolo.inference.reading import read_ahead
from rstyolo.inference.sources import Source
from rstyolo.options.predict import Inputs
from rstyolo.structures.detections import Detections
from rstyolo.utils import console
from rstyolo.utils.errors import UserError
from rstyolo.utils.threads import prefetch

Results = Generator[tuple[Frame, Detections], None, None]


def _as_frame(decoded: VideoFrame, video: Video, stem: str) -> Frame:
    return Frame.of(
        decoded.pixels, video.name, stem=stem, index=decoded.index, time=decoded.time, fps=video.fps, live=video.live
    )


def _inside_area(frame: Frame, found: Detections) -> Detections:
    if frame.area is None:
        return found
    import shapely

    return found[shapely.intersects_xy(frame.area, found.xywhr[:, 0], found.xywhr[:, 1])]


class Runner:
    """Yields the detections of every frame. Among several sources, one that cannot be read is skipped."""

    def __init__(self, pipeline: Pipeline, sources: Sequence[Source], keys: Inputs, previews: bool) -> None:
        self._pipeline, self._sources, self._keys, self._previews = pipeline, sources, keys, previews
        self.skipped: list[str] = []  # the sources that were left out, wholly or in part
        if keys.aoi:
            self._check_area()

    def _area_of(self, source: Source) -> Any:
        """Return the shapely geometry of ``aoi=`` in a source's pixels; None without that key."""
        if not self._keys.aoi:
            return None
        from rstyolo.data.formats.layers import read_area

        assert source.image_file
        return read_area(Path(self._keys.aoi).expanduser(), source.image_file, self._keys.crs)

    def _check_area(self) -> None:
        """Refuse an ``aoi=`` that would leave nothing of any source."""
        if other := next((source for source in self._sources if not source.image_file), None):
            raise UserError(f"aoi= needs georeferenced image files, and {other.name} is none")
        causes = []
        for source in self._sources:
            try:
                if not self._area_of(source).is_empty:
                    return
            except UserError as error:
                causes.append(error)
        if causes:
            raise causes[0]
        raise UserError(f"aoi={self._keys.aoi} covers no part of the source: check the CRS of both")

    def skip(self, name: str, error: UserError) -> None:
        """Report a source that failed and go on, unless it is the only one."""
        if len(self._sources) == 1:
            raise error
        if name not in self.skipped:
            console.warn(str(error), "Skipped")
            self.skipped.append(name)

    def _images(self, sources: list[Source]) -> Results:
        frames = read_ahead(
            sources,
            read=lambda source: replace(source.read(self._pipeline.imagery), area=self._area_of(source)),
            file_of=lambda source: source.image_file,
            skip=lambda source, error: self.skip(source.name, error),
        )
        skipped = self.skipped if len(self._sources) > 1 else None
        with console.progress("Images", len(sources), shown=len(sources) > 1) as advance:
            for frame, found in self._pipeline.stream(frames, self._previews, skipped):
                yield frame, _inside_area(frame, found)
                advance()

    def _recorded(self, video: Video, stem: str) -> Results:
        stride = self._keys.vid_stride
        total = -(-video.count // stride) if video.count else None
        with closing(prefetch(video.frames(stride), 2)) as decoded, console.progress(stem, total) as advance:
            for result in self._pipeline.stream(_as_frame(each, video, stem) for each in decoded):
                yield result
                advance()
        for loss in video.losses:
            console.warn(loss)
        if video.losses:
            self.skipped.append(video.name)

    def _live(self, stems: dict[Video, str]) -> Results:
        arriving = read_live(list(stems), self._keys.vid_stride, self._keys.stream_buffer)
        try:
            with closing(arriving), console.progress(", ".join(stems.values()), None) as advance:
                for video, decoded in arriving:
                    frame = _as_frame(decoded, video, stems[video])
                    yield frame, self._pipeline.detect(frame)
                    advance()
        finally:
            self.skipped.extend(video.name for video in stems if video.losses)

    def results(self) -> Results:
        """Yield each frame with its detections, in order. Live sources have no end, so they come last, together."""
        live: dict[Video, str] = {}
        for is_video, group in itertools.groupby(self._sources, lambda source: source.is_video):
            if not is_video:
                yield from self._images(list(group))
                continue
            for source in group:
                assert source.location is not None
                try:
                    video = open_video(source.location, self._keys.reconnect)
                    if video.live:
                        live[video] = source.stem
                    else:
                        yield from self._recorded(video, source.stem)
                except UserError as error:
                    self.skip(source.name, error)
        if live:
            yield from self._live(live)
