"""``rstyolo predict``."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

from rstyolo.imagery.headers import read_header
from rstyolo.inference.frames import Frame
from rstyolo.inference.pipeline import Pipeline
from rstyolo.inference.runner import Results, Runner
from rstyolo.inference.sources import Source, find_sources
from rstyolo.loading import load_backend
from rstyolo.options.predict import PredictOptions
from rstyolo.outputs.geojson import not_on_a_map, write_geojson
from rstyolo.outputs.pictures import Closed, CropWriter, DrawingWriter, Viewer
from rstyolo.outputs.records import CsvWriter, JsonLinesWriter, TxtWriter
from rstyolo.structures.detections import Detections
from rstyolo.utils import console
from rstyolo.utils.errors import UserError, sigterm_as_interrupt
from rstyolo.utils.files import new_run_folder

_SCENE_BYTES = 2**24

Sink = Callable[[Frame, Detections], None]
VideoTracker = Callable[[Frame, Detections], Detections]


@dataclass
class Prediction:
    """One run of a model over sources. Its files are written as ``results`` is consumed."""

    options: PredictOptions
    pipeline: Pipeline
    sources: list[Source]
    follow: VideoTracker | None = None
    folder: Path | None = None
    skipped: list[str] = field(default_factory=list)

    def _place(self, frame: Frame, found: Detections) -> None:
        assert self.folder
        if frame.crs and frame.transform:
            write_geojson(self.folder / f"{frame.stem}.geojson", frame, found, self.pipeline.meta.names)
        elif frame.source not in self.skipped:
            console.warn(str(not_on_a_map(frame.source)))
            self.skipped.append(frame.source)

    def _sinks(self, stack: ExitStack) -> list[Sink]:
        options, names = self.options, self.pipeline.meta.names
        if options.save_conf and not options.save_txt:
            raise UserError("save_conf goes with save_txt")
        if options.save_geojson and not any(map(self._is_on_a_map, self.sources)):
            raise not_on_a_map(self.sources[0].what if isinstance(self.sources[0].what, Path) else "the source")
        window = [Viewer(stack, names, options)] if options.show else []
        makers: list[tuple[bool, Callable[[Path], Sink]]] = [
            (options.save_json, lambda folder: JsonLinesWriter(stack, folder, names)),
            (options.save_csv, lambda folder: CsvWriter(stack, folder, names)),
            (options.save_txt, lambda folder: TxtWriter(folder, names, options.save_conf)),
            (options.save_geojson, lambda _: self._place),
            (options.save_crop, lambda folder: CropWriter(folder, names)),
            (options.save, lambda folder: DrawingWriter(stack, folder, names, options, options.vid_stride)),
        ]
        if not any(wanted for wanted, _ in makers):
            return [*window]
        name = options.name or ("track" if self.follow else "predict")
        self.folder = new_run_folder(options.project, name, options.exist_ok)
        if self.folder.resolve() in {
            each.what.parent.resolve() for each in self.sources if isinstance(each.what, Path)
        }:
            raise UserError(f"the results would overwrite the sources in {self.folder}: choose another name=")
        return [*(make(self.folder) for wanted, make in makers if wanted), *window]

    def _is_on_a_map(self, source: Source) -> bool:
        with suppress(UserError):
            if isinstance(source.what, Path) and not source.video and read_header(source.what).driver:
                frame = source.read(self.pipeline.imagery)
                return bool(frame.crs and frame.transform)
        return False

    def results(self, pixels: bool = False) -> Results:
        """Yield each frame with its detections. With ``pixels``, a scene has its preview even if none is saved."""
        run = Runner(self.pipeline, self.sources, self.options, pixels or self.options.save or self.options.show)
        self.skipped = run.skipped
        with ExitStack() as stack, suppress(Closed):
            sinks = self._sinks(stack)
            for frame, found in stack.enter_context(closing(run.results())):
                found = self.follow(frame, found) if self.follow else found
                for sink in sinks:
                    sink(frame, found)
                yield frame, found


def _tally(counts: Counter[int], names: Sequence[str]) -> str:
    return ", ".join(f"{count} {names[index]}" for index, count in counts.most_common()) or "nothing"


def has_many(sources: Sequence[Source], options: PredictOptions) -> bool:
    """Tell whether there will be enough at hand for the network to work on several things at once."""
    first = sources[0]
    if len(sources) > 1 or first.video:
        return not first.video or isinstance(first.what, Path)  # a live source's frames are taken one by one
    return bool(options.tile) or (isinstance(first.what, Path) and first.what.stat().st_size > _SCENE_BYTES)


def run(options: PredictOptions, follow: VideoTracker | None = None) -> Prediction:
    """Process every source, and say what was found and where it is."""
    with console.verbosity(options.verbose), sigterm_as_interrupt():
        sources = find_sources(options.source)
        backend = load_backend(options.model, options, has_many(sources, options))
        prediction = Prediction(options, Pipeline(backend, options), sources, follow)
        names, counts, tracks, frames = prediction.pipeline.meta.names, Counter[int](), set[object](), 0
        started = time.perf_counter()
        try:
            with closing(prediction.results()) as results:
                for frame, found in results:
                    frames += 1
                    counts.update(found.cls.tolist())
                    tracks.update(
                        () if found.id is None else ((frame.index is None or frame.stem, x) for x in found.id)
                    )
                    if frame.index is None and not follow:
                        console.note(f"{frame.source}: {_tally(Counter(found.cls.tolist()), names)}")
        finally:
            if frames:
                pace = f"{(time.perf_counter() - started) / frames * 1000:.0f} ms each"
                followed = f", on {len(tracks)} tracks" if follow else ""
                console.note(f"Found {_tally(counts, names)}{followed}. Images or frames: {frames}, {pace}")
            if prediction.folder and frames:
                console.note(f"Results are in {prediction.folder}")
            elif prediction.folder and not options.exist_ok:
                with suppress(OSError):
                    prediction.folder.rmdir()
    return prediction
