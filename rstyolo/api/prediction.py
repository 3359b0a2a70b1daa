"""``predict`` and ``track`` in Python."""

import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rstyolo.api.callbacks import Predictor, ReadOnlyArgs
from rstyolo.api.metrics import speed
from rstyolo.api.module import ModuleInterface
from rstyolo.commands.predict import Prediction, has_many
from rstyolo.inference.frames import Frame
from rstyolo.inference.pipeline import Pipeline
from rstyolo.inference.sources import find_sources
from rstyolo.options.predict import PredictOptions
from rstyolo.options.track import TrackOptions
from rstyolo.structures.detections import Detections
from rstyolo.utils import console
from rstyolo.utils.errors import user_errors

if TYPE_CHECKING:
    from rstyolo.commands.track import VideoTracker


@dataclass
class _SharedFolder:
    """The folder in which calls in a loop collect their files, as in Ultralytics."""

    asked_for: tuple[object, ...]  # the mode, project and name of those calls
    path: Path | None = None
    stems: set[str] = field(default_factory=set)


def _writes_tables(options: PredictOptions) -> bool:
    """Tell whether a run writes files for all its sources together, which a later run would replace."""
    return any(getattr(options, name, None) for name in ("save_json", "save_csv", "save_geojson", "save_gpkg", "zones"))


class PredictionMethods(ModuleInterface):
    """Runs the model over sources, and returns Ultralytics' ``Results``."""

    def __init__(self, model: str) -> None:
        super().__init__(model)
        self.predictor: Predictor | None = None  # of the latest call
        self._tracker: VideoTracker | None = None
        self._folder = _SharedFolder(())

    @user_errors()
    def predict(self, source: Any = None, stream: bool = False, **keys: Any) -> Any:
        """Return a list of ``Results``, or with ``stream`` a generator. Arrays are BGR. Nothing is saved unasked."""
        options = self._options(PredictOptions, keys, model=self._weights.file(), save=False)
        results = self._start(options, source, None)
        return results if stream else list(results)

    __call__ = predict

    @user_errors()
    def track(self, source: Any = None, stream: bool = False, persist: bool = False, **keys: Any) -> Any:
        """Like ``predict``, with ids. With ``persist``, the tracks go on from the call before."""
        from rstyolo.commands.track import VideoTracker

        options = self._options(TrackOptions, keys, model=self._weights.file(), save=False)
        if self._tracker is None or not persist:
            self._tracker = VideoTracker(options)
        results = self._start(options, source, self._tracker)
        return results if stream else list(results)

    def _start(self, options: PredictOptions, source: Any, tracker: "VideoTracker | None") -> Iterator[Any]:
        """Find the sources and load the model now, so that a mistake shows before the first result is asked for."""
        sources = find_sources(options.source if source is None else source)
        with console.verbosity(options.verbose):
            backend = self._backend(options.model, options, has_many(sources, options))
            pipeline = Pipeline(backend, options)
        pipeline.meta = replace(pipeline.meta, names=self._class_names(len(pipeline.meta.names)))
        options = self._in_shared_folder(options, {each.stem for each in sources})
        return self._results(Prediction(options, pipeline, sources, tracker), self._folder)

    def _in_shared_folder(self, options: PredictOptions, stems: set[str]) -> PredictOptions:
        """Go on in the folder of the call before, unless one of its files would be replaced."""
        asked_for = type(options), Path(options.project or "").absolute(), options.name
        shared = self._folder
        if shared.asked_for != asked_for or shared.stems & stems or _writes_tables(options):
            self._folder = _SharedFolder(asked_for)
        elif shared.path:
            return replace(options, project=str(shared.path.parent), name=shared.path.name, exist_ok=True)
        return options

    def _results(self, prediction: Prediction, shared: _SharedFolder) -> Iterator[Any]:
        predictor = self.predictor = Predictor(ReadOnlyArgs(prediction.options))
        self.callbacks.run("on_predict_start", predictor)
        with closing(prediction.results(pixels=True)) as frames:
            while True:
                started = time.perf_counter()
                with user_errors(), console.verbosity(prediction.options.verbose):
                    frame, detections = next(frames, (None, None))
                if frame is None or detections is None:
                    break
                milliseconds = 1000 * (time.perf_counter() - started)
                if prediction.folder:
                    predictor.save_dir = shared.path = prediction.folder
                    shared.stems.add(frame.stem)
                yield from self._through_callbacks(predictor, frame, detections, milliseconds)
        self.callbacks.run("on_predict_end", predictor)

    def _through_callbacks(
        self, predictor: Predictor, frame: Frame, detections: Detections, milliseconds: float
    ) -> Any:
        with user_errors():
            from rstyolo.compat.results import OBBResults

        assert frame.pixels is not None
        predictor.batch = [frame.source], [frame.pixels], [frame.name]
        self.callbacks.run("on_predict_batch_start", predictor)
        result = OBBResults(frame.pixels, (frame.height, frame.width), frame.source, self.names, detections)
        result.speed = speed(milliseconds)
        result.save_dir = str(predictor.save_dir) if predictor.save_dir else None
        predictor.results = [result]
        predictor.seen += 1
        self.callbacks.run("on_predict_postprocess_end", predictor)
        self.callbacks.run("on_predict_batch_end", predictor)
        return predictor.results
