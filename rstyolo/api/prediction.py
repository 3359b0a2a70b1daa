"""``predict`` and ``track`` in Python."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rstyolo.api.callbacks import Predictor
from rstyolo.api.module import ModuleInterface
from rstyolo.api.predictor import PredictionWithEvents
from rstyolo.commands.predict import has_many
from rstyolo.inference.pipeline import Pipeline
from rstyolo.inference.scale_choice import ScaleMemory
from rstyolo.inference.sources import find_sources
from rstyolo.options.predict import PredictOptions
from rstyolo.options.track import TrackOptions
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
        self._scales: dict[str, ScaleMemory] = {}  # by weights file, so that a loop over frames searches once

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
            pipeline = Pipeline(backend, options, memory=self._scales.setdefault(options.model, ScaleMemory()))
        pipeline.meta = replace(pipeline.meta, names=self._class_names(len(pipeline.meta.names)))
        options = self._in_shared_folder(options, {each.stem for each in sources})
        prediction = PredictionWithEvents(
            options, pipeline, sources, tracker, callbacks=self.callbacks, names=self.names
        )
        return self._results(prediction, self._folder)

    def _in_shared_folder(self, options: PredictOptions, stems: set[str]) -> PredictOptions:
        """Go on in the folder of the call before, unless one of its files would be replaced."""
        asked_for = type(options), Path(options.project or "").absolute(), options.name
        shared = self._folder
        if shared.asked_for != asked_for or shared.stems & stems or _writes_tables(options):
            self._folder = _SharedFolder(asked_for)
        elif shared.path:
            return replace(options, project=str(shared.path.parent), name=shared.path.name, exist_ok=True)
        return options

    def _results(self, prediction: PredictionWithEvents, shared: _SharedFolder) -> Iterator[Any]:
        self.predictor = prediction.predictor
        for frame, results in prediction.run():
            if prediction.folder:
                shared.path = prediction.folder
                shared.stems.add(frame.stem)
            yield from results
