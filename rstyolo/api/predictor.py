"""A run of ``predict`` or ``track`` that makes Ultralytics' ``Results`` and calls the ``on_predict_*`` events."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from typing import Any

from rstyolo.api.callbacks import Callbacks, PredictArgs, Predictor
from rstyolo.api.metrics import speed
from rstyolo.commands.predict import Prediction, Sink
from rstyolo.inference.frames import Frame
from rstyolo.outputs.drawings import DrawingWriter
from rstyolo.structures.detections import Detections
from rstyolo.utils import console
from rstyolo.utils.errors import user_errors


@dataclass(kw_only=True)
class PredictionWithEvents(Prediction):
    """As in Ultralytics, ``on_predict_postprocess_end`` comes before a frame's files, and can change them."""

    callbacks: Callbacks
    names: dict[int, str]

    def __post_init__(self) -> None:
        self.predictor = Predictor(PredictArgs(self.options))

    def run(self) -> Iterator[tuple[Frame, Any]]:
        """Yield each frame with what the callbacks have left in ``predictor.results``."""
        self.callbacks.run("on_predict_start", self.predictor)
        with closing(self.results(pixels=True)) as frames:
            while True:
                self._started = time.perf_counter()
                with user_errors(), console.verbosity(self.options.verbose):
                    frame, _ = next(frames, (None, None))
                if frame is None:
                    break
                self.callbacks.run("on_predict_batch_end", self.predictor)
                yield frame, self.predictor.results
        self.callbacks.run("on_predict_end", self.predictor)

    def _open_sinks(self, stack: ExitStack) -> list[Sink]:
        writers = [partial(self._write, sink) for sink in super()._open_sinks(stack)]
        self.predictor.save_dir = self.folder
        return [self._make_result, *writers]

    def _make_result(self, frame: Frame, detections: Detections) -> None:
        milliseconds = 1000 * (time.perf_counter() - self._started)
        from rstyolo.compat.results import OBBResults

        assert frame.pixels is not None
        result = OBBResults(frame.pixels, (frame.height, frame.width), frame.source, self.names, detections)
        result.speed = speed(milliseconds)
        result.save_dir = str(self.folder) if self.folder else None
        predictor = self.predictor
        predictor.batch = [frame.source], [frame.pixels], [frame.name]
        predictor.results = [result]
        predictor.seen += 1
        self.callbacks.run("on_predict_batch_start", predictor)
        self.callbacks.run("on_predict_postprocess_end", predictor)

    def _write(self, sink: Sink, frame: Frame, detections: Detections) -> None:
        if isinstance(sink, DrawingWriter) and self.options.save and not self.predictor.args.save:
            return
        results = self.predictor.results
        if self.callbacks["on_predict_postprocess_end"] and isinstance(results, list) and results:
            detections = getattr(results[0], "detections", detections)
        sink(frame, detections)
