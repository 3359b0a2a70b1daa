"""The Python interface in Ultralytics' shape. Every method takes the keys of its command."""

import time
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rstyolo import console
from rstyolo.errors import explained
from rstyolo.inference.backend import Backend
from rstyolo.inference.pipeline import Pipeline
from rstyolo.inference.sources import find_sources
from rstyolo.loading import open_backend
from rstyolo.metrics.score import Metrics
from rstyolo.modes.predict import Follower, Prediction, has_many
from rstyolo.options.benchmark import BenchmarkOptions
from rstyolo.options.detect import DetectKeys
from rstyolo.options.export import ExportOptions
from rstyolo.options.parse import build
from rstyolo.options.predict import PredictOptions
from rstyolo.options.track import TrackOptions
from rstyolo.options.train import TrainOptions
from rstyolo.options.val import ValOptions

if TYPE_CHECKING:
    from rstyolo.modes.measuring import Measurement
    from rstyolo.yolo.results import OrientedResults


class RSTYOLO:
    """A model: a ``.pt`` or ``.onnx`` file, a bundled model's name, or a YAML or stock checkpoint to train from."""

    task = "obb"

    def __init__(self, model: str | PathLike[str] = "rst26n.yaml", task: str = "obb") -> None:
        build(DetectKeys, {"task": task})
        self.model = str(model)
        self.save_dir: Path | None = None  # the folder of the latest train or val
        self._backends: dict[tuple[object, ...], Backend] = {}
        self._follower: Follower | None = None

    def _backend(self, keys: DetectKeys, many: bool) -> Backend:
        chosen = self.model, keys.device, keys.half, keys.backend, many
        if chosen not in self._backends:
            self._backends[chosen] = open_backend(self.model, keys, many)
        return self._backends[chosen]

    @property
    def names(self) -> dict[int, str]:
        """The classes, by index."""
        with explained():
            backend = next(iter(self._backends.values()), None) or self._backend(DetectKeys(), many=False)
        return dict(enumerate(backend.card.names))

    @explained()
    def train(self, **keys: Any) -> Metrics | None:
        """Train, and become the best weights. Returns their scores; under torchrun, only the first process does."""
        from rstyolo.modes import train

        latest = keys.get("resume") and not self.model.endswith(".pt")
        start = Path(self.model).with_name("last.pt") if keys.get("resume") and self.save_dir else self.model
        result = train.run(build(TrainOptions, keys if latest else {"model": start, **keys}))
        if result is None:
            return None
        self.model, self.save_dir, self._backends = str(result.best), result.folder, {}
        return result.metrics

    @explained()
    def val(self, **keys: Any) -> Metrics | None:
        """Score the model, by default on the data that it was trained on. None if the split has no labels."""
        from rstyolo.modes import val

        result = val.run(build(ValOptions, {"model": self.model, **keys}))
        self.save_dir = result.folder
        return result.metrics

    @explained()
    def export(self, **keys: Any) -> str:
        """Write an ONNX file, and return its path."""
        from rstyolo.modes import export

        return str(export.run(build(ExportOptions, {"model": self.model, **keys})))

    @explained()
    def benchmark(self, **keys: Any) -> "list[Measurement]":
        """Measure speed and accuracy on each back end."""
        from rstyolo.modes import benchmark

        return benchmark.run(build(BenchmarkOptions, {"model": self.model, **keys}))

    def _results(self, prediction: Prediction) -> "Iterator[OrientedResults]":
        from rstyolo.yolo.results import OrientedResults

        results = prediction.results(pixels=True)
        while True:
            started = time.perf_counter()
            with explained(), console.verbosity(prediction.options.verbose):
                frame, found = next(results, (None, None))
            if frame is None or found is None or frame.pixels is None:
                return
            names = prediction.pipeline.card.names
            result = OrientedResults(frame.pixels, (frame.height, frame.width), frame.source, names, found)
            # The stages overlap, so only their total can be measured.
            result.speed = {"preprocess": 0.0, "inference": 1000 * (time.perf_counter() - started), "postprocess": 0.0}
            result.save_dir = prediction.folder and str(prediction.folder)
            yield result

    @explained()
    def _run(self, options: PredictOptions, source: Any, stream: bool, follow: Follower | None = None) -> Any:
        sources = find_sources(source)
        with console.verbosity(options.verbose):
            backend = self._backend(options, has_many(sources, options))
        results = self._results(Prediction(options, Pipeline(backend, options), sources, follow))
        return results if stream else list(results)

    def predict(self, source: Any = None, stream: bool = False, **keys: Any) -> Any:
        """Return a list of ``Results``, or with ``stream`` a generator. Arrays are BGR. Nothing is saved unasked."""
        return self._run(build(PredictOptions, {"model": self.model, "save": False, **keys}), source, stream)

    __call__ = predict

    def track(self, source: Any = None, stream: bool = False, persist: bool = False, **keys: Any) -> Any:
        """Like ``predict``, with ids. With ``persist``, the tracks go on from the call before."""
        from rstyolo.modes import track

        options = build(TrackOptions, {"model": self.model, "save": False, **keys})
        if not (persist and self._follower):
            self._follower = track.Follower(options)
        return self._run(options, source, stream, self._follower)
