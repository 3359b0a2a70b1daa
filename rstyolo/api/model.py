"""The Python interface in Ultralytics' shape. Every method takes the keys of its command."""

import time
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rstyolo.backends.base import Backend
from rstyolo.commands.predict import Prediction, VideoTracker, has_many
from rstyolo.evaluation.metrics import Metrics
from rstyolo.inference.pipeline import Pipeline
from rstyolo.inference.sources import find_sources
from rstyolo.loading import load_backend
from rstyolo.options.benchmark import BenchmarkOptions
from rstyolo.options.detect import DetectOptions
from rstyolo.options.export import ExportOptions
from rstyolo.options.parse import parse_options
from rstyolo.options.predict import PredictOptions
from rstyolo.options.track import TrackOptions
from rstyolo.options.train import TrainOptions
from rstyolo.options.val import ValOptions
from rstyolo.utils import console
from rstyolo.utils.errors import user_errors

if TYPE_CHECKING:
    from rstyolo.commands.measuring import Measurement
    from rstyolo.compat.results import OBBResults


class RSTYOLO:
    """A model: a ``.pt`` or ``.onnx`` file, a bundled model's name, or a YAML or stock checkpoint to train from."""

    task = "obb"

    def __init__(self, model: str | PathLike[str] = "rst26n.yaml", task: str = "obb") -> None:
        parse_options(DetectOptions, {"task": task})
        self.model = str(model)
        self.save_dir: Path | None = None  # the folder of the latest train or val
        self._backends: dict[tuple[object, ...], Backend] = {}
        self._follower: VideoTracker | None = None

    def _backend(self, keys: DetectOptions, many: bool) -> Backend:
        chosen = self.model, keys.device, keys.half, keys.backend, many
        if chosen not in self._backends:
            self._backends[chosen] = load_backend(self.model, keys, many)
        return self._backends[chosen]

    @property
    def names(self) -> dict[int, str]:
        """The classes, by index."""
        with user_errors():
            backend = next(iter(self._backends.values()), None) or self._backend(DetectOptions(), many=False)
        return dict(enumerate(backend.meta.names))

    @user_errors()
    def train(self, **keys: Any) -> Metrics | None:
        """Train, and become the best weights. Returns their scores; under torchrun, only the first process does."""
        from rstyolo.commands import train

        latest = keys.get("resume") and not self.model.endswith(".pt")
        start = Path(self.model).with_name("last.pt") if keys.get("resume") and self.save_dir else self.model
        result = train.run(parse_options(TrainOptions, keys if latest else {"model": start, **keys}))
        if result is None:
            return None
        self.model, self.save_dir, self._backends = str(result.best), result.folder, {}
        return result.metrics

    @user_errors()
    def val(self, **keys: Any) -> Metrics | None:
        """Score the model, by default on the data that it was trained on. None if the split has no labels."""
        from rstyolo.commands import val

        result = val.run(parse_options(ValOptions, {"model": self.model, **keys}))
        self.save_dir = result.folder
        return result.metrics

    @user_errors()
    def export(self, **keys: Any) -> str:
        """Write an ONNX file, and return its path."""
        from rstyolo.commands import export

        return str(export.run(parse_options(ExportOptions, {"model": self.model, **keys})))

    @user_errors()
    def benchmark(self, **keys: Any) -> "list[Measurement]":
        """Measure speed and accuracy on each back end."""
        from rstyolo.commands import benchmark

        return benchmark.run(parse_options(BenchmarkOptions, {"model": self.model, **keys}))

    def _results(self, prediction: Prediction) -> "Iterator[OBBResults]":
        from rstyolo.compat.results import OBBResults

        results = prediction.results(pixels=True)
        while True:
            started = time.perf_counter()
            with user_errors(), console.verbosity(prediction.options.verbose):
                frame, found = next(results, (None, None))
            if frame is None or found is None or frame.pixels is None:
                return
            names = prediction.pipeline.meta.names
            result = OBBResults(frame.pixels, (frame.height, frame.width), frame.source, names, found)
            # The stages overlap, so only their total can be measured.
            result.speed = {"preprocess": 0.0, "inference": 1000 * (time.perf_counter() - started), "postprocess": 0.0}
            result.save_dir = prediction.folder and str(prediction.folder)
            yield result

    @user_errors()
    def _run(self, options: PredictOptions, source: Any, stream: bool, follow: VideoTracker | None = None) -> Any:
        sources = find_sources(source)
        with console.verbosity(options.verbose):
            backend = self._backend(options, has_many(sources, options))
        results = self._results(Prediction(options, Pipeline(backend, options), sources, follow))
        return results if stream else list(results)

    def predict(self, source: Any = None, stream: bool = False, **keys: Any) -> Any:
        """Return a list of ``Results``, or with ``stream`` a generator. Arrays are BGR. Nothing is saved unasked."""
        return self._run(parse_options(PredictOptions, {"model": self.model, "save": False, **keys}), source, stream)

    __call__ = predict

    def track(self, source: Any = None, stream: bool = False, persist: bool = False, **keys: Any) -> Any:
        """Like ``predict``, with ids. With ``persist``, the tracks go on from the call before."""
        from rstyolo.commands import track

        options = parse_options(TrackOptions, {"model": self.model, "save": False, **keys})
        if not (persist and self._follower):
            self._follower = track.VideoTracker(options)
        return self._run(options, source, stream, self._follower)
