"""Running a pipeline over many sources."""

import itertools
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing

from rstyolo.inference.frames import Frame
from rstyolo.inference.pipeline import Pipeline
from rstyolo.inference.sources import Source
from rstyolo.inference.video import Video
from rstyolo.options.predict import Inputs
from rstyolo.structures.detections import Detections
from rstyolo.utils import console
from rstyolo.utils.errors import UserError
from rstyolo.utils.threads import parallel_map, prefetch

Results = Generator[tuple[Frame, Detections], None, None]


class Runner:
    """Yields the detections of every frame. Among several sources, one that cannot be read is skipped."""

    def __init__(self, pipeline: Pipeline, sources: Sequence[Source], keys: Inputs, previews: bool) -> None:
        self._pipeline, self._sources, self._keys, self._previews = pipeline, sources, keys, previews
        self.skipped: list[str] = []

    def _skip(self, source: Source, error: UserError) -> None:
        if len(self._sources) == 1:
            raise error
        console.warn(str(error), "Skipped")
        self.skipped.append(source.stem)

    def _images(self, sources: list[Source]) -> Results:
        def read(source: Source) -> Frame | UserError:
            try:
                return source.read(self._pipeline.imagery)
            except UserError as error:
                return error

        def frames() -> Iterator[Frame]:
            for source, frame in zip(sources, parallel_map(read, sources), strict=True):
                if isinstance(frame, UserError):
                    self._skip(source, frame)
                else:
                    yield frame

        skipped = self.skipped if len(self._sources) > 1 else None
        with console.progress("Images", len(sources), shown=len(sources) > 1) as advance:
            for result in self._pipeline.stream(frames(), self._previews, skipped):
                yield result
                advance()

    def _video(self, source: Source) -> Results:
        video = Video(
            source.what if isinstance(source.what, int) else str(source.what), source.stem, self._keys.vid_stride
        )
        frames = video.newest_frames(self._keys.stream_buffer) if video.live else prefetch(video.frames(), 2)
        results = ((f, self._pipeline.detect(f)) for f in frames) if video.live else self._pipeline.stream(frames)
        with closing(frames), closing(results), console.progress(source.stem, video.count) as advance:
            for result in results:
                yield result
                advance()

    def results(self) -> Results:
        """Yield each frame with its detections, in order."""
        for is_video, group in itertools.groupby(self._sources, lambda source: source.video):
            if not is_video:
                yield from self._images(list(group))
                continue
            for source in group:
                try:
                    yield from self._video(source)
                except UserError as error:
                    self._skip(source, error)
