"""``rstyolo predict``."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING

from rstyolo.commands.predict_totals import Totals, by_class
from rstyolo.inference.frames import Frame
from rstyolo.inference.pipeline import Pipeline
from rstyolo.inference.runner import Results, Runner
from rstyolo.inference.sources import Source, find_sources
from rstyolo.loading import load_backend
from rstyolo.options.predict import PredictOptions
from rstyolo.outputs.crops import CropWriter
from rstyolo.outputs.drawings import DrawingWriter, Viewer, WindowClosed
from rstyolo.outputs.maps import MapWriter, check_any_placeable
from rstyolo.outputs.names import OutputNames
from rstyolo.outputs.records import CsvWriter, JsonLinesWriter, TxtWriter
from rstyolo.structures.detections import Detections
from rstyolo.utils import console
from rstyolo.utils.errors import UserError
from rstyolo.utils.files import DEFAULT_PROJECT
from rstyolo.utils.run_folder import run_folder
from rstyolo.visualize.frames import FramePainter

if TYPE_CHECKING:
    from rstyolo.commands.track import VideoTracker

_SCENE_BYTES = 2**24

Sink = Callable[[Frame, Detections], None]


@dataclass
class Prediction:
    """One run of a model over sources. Its files are written as ``results`` is consumed."""

    options: PredictOptions
    pipeline: Pipeline
    sources: list[Source]
    tracker: "VideoTracker | None" = None
    folder: Path | None = None
    skipped: list[str] = field(default_factory=list)

    def results(self, pixels: bool = False) -> Results:
        """Yield each frame with its detections. With ``pixels``, a scene has its preview even if none is saved."""
        previews = pixels or self.options.save or self.options.show
        runner = Runner(self.pipeline, self.sources, self.options, previews)
        self.skipped = runner.skipped
        with ExitStack() as stack, suppress(WindowClosed):
            sinks = self._open_sinks(stack)
            for frame, found in stack.enter_context(closing(runner.results())):
                if self.tracker:
                    found = self.tracker(frame, found)
                for sink in sinks:
                    try:
                        sink(frame, found)
                    except UserError as error:
                        runner.skip(frame.source, error)
                yield frame, found

    def _open_sinks(self, stack: ExitStack) -> list[Sink]:
        options, names, tracker = self.options, self.pipeline.meta.names, self.tracker
        calibration = self.pipeline.camera.calibration if self.pipeline.camera else None
        if options.save_conf and not options.save_txt:
            raise UserError("save_conf goes with save_txt")
        wants_maps = options.save_geojson or options.save_gpkg
        if wants_maps:
            check_any_placeable([(source.name, source.image_file) for source in self.sources], options.crs)
        outputs = {key.name for key in fields(options) if key.name.startswith("save") and getattr(options, key.name)}
        outlines = None
        if tracker:
            outputs |= tracker.prepare(options, calibration)
            outlines = tracker.zones.outlines if tracker.zones else None
        sinks: list[Sink] = []
        if options.show:
            sinks.append(Viewer(stack, FramePainter(names, options, outlines)))
        if not outputs:
            return sinks

        self.folder = folder = self._open_folder(stack, OutputNames(self.sources, outputs))
        writers: list[Sink] = []
        if options.save_json:
            writers.append(JsonLinesWriter(stack, folder, names))
        if options.save_csv:
            writers.append(CsvWriter(stack, folder, names, calibrated=calibration is not None, crs=options.crs))
        if options.save_txt:
            writers.append(TxtWriter(folder, names, options.save_conf))
        if wants_maps:
            maps = MapWriter(
                stack,
                folder,
                names,
                geojson=options.save_geojson,
                geopackage=options.save_gpkg,
                crs=options.crs,
                skipped=self.skipped,
            )
            writers.append(maps)
        if options.save_crop:
            writers.append(CropWriter(folder, names))
        if options.save or options.save_frames:
            writers.append(DrawingWriter(stack, folder, FramePainter(names, options, outlines), options))
        if tracker:
            writers += tracker.open_sinks(stack, folder, names, options.save_csv)
        return writers + sinks

    def _open_folder(self, stack: ExitStack, outputs: OutputNames) -> Path:
        options = self.options
        name = options.name or ("track" if self.tracker else "predict")
        files = [source.location for source in self.sources if isinstance(source.location, Path)]
        reused = Path(options.project or DEFAULT_PROJECT, name).expanduser().resolve()
        if options.exist_ok and any(parent.resolve() == reused for parent in {file.parent for file in files}):
            raise UserError(f"the results would overwrite the sources in {reused}: choose another name=")
        folder = run_folder(
            options.project,
            name,
            options.exist_ok,
            writes=outputs.is_written,
            outdates=outputs.is_outdated,
            reads=files,
        )
        return stack.enter_context(folder)


def has_many(sources: Sequence[Source], options: PredictOptions) -> bool:
    """Tell whether there will be enough at hand for the model to work on several things at once."""
    first = sources[0]
    if first.is_video:
        return isinstance(first.location, Path)  # a live source's frames are taken one by one
    is_large = isinstance(first.location, Path) and first.location.stat().st_size > _SCENE_BYTES
    return len(sources) > 1 or bool(options.tile) or is_large


def run(options: PredictOptions, tracker: "VideoTracker | None" = None) -> Prediction:
    """Process every source, and say what was found and where it is."""
    with console.verbosity(options.verbose):
        sources = find_sources(options.source)
        backend = load_backend(options.model, options, has_many(sources, options))
        prediction = Prediction(options, Pipeline(backend, options), sources, tracker)
        names = prediction.pipeline.meta.names
        totals = Totals(names, noun="track" if tracker else "object")
        started = time.perf_counter()
        try:
            with closing(prediction.results()) as results:
                for frame, found in results:
                    totals.add(frame, found)
                    if frame.index is None and not tracker:
                        console.note(f"{frame.source}: {by_class(Counter(found.cls.tolist()), 'object', names)}")
        finally:
            if totals.images or totals.frames:
                console.note(totals.sentence(time.perf_counter() - started))
                if prediction.folder:
                    console.note(f"Results are in {prediction.folder}")
    return prediction
