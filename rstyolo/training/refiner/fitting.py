"""The loop that trains the second stage."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from rstyolo.backends.devices import memory_format
from rstyolo.backends.torch import TorchBackend
from rstyolo.data.areas import read_for_training
from rstyolo.data.records import Sample, has_objects
from rstyolo.geometry.roi import roi_log_sides
from rstyolo.inference.frames import Frame
from rstyolo.inference.pipeline import Pipeline
from rstyolo.inference.pyramid import Pyramid
from rstyolo.models.model import RSTModel
from rstyolo.models.refiner import Refiner
from rstyolo.options.detect import DetectOptions
from rstyolo.options.train import Schedule, TrainOptions
from rstyolo.structures.metadata import ModelMetadata
from rstyolo.training.optimizers import build_optimizer
from rstyolo.training.precision import autocast, training_dtype
from rstyolo.training.refiner.augment import augment_crops, regularisation
from rstyolo.training.refiner.examples import ExampleImage, ExampleSampler
from rstyolo.training.refiner.loss import Targets, refiner_losses
from rstyolo.utils import console
from rstyolo.utils.errors import UserError
from rstyolo.utils.threads import parallel_map

BATCH = 64
_ROUND = 50  # steps whose examples are drawn together; a run resumes at the start of one
_WARMUP_STEPS = 50
_FIXED_NORMALISATION = 0.7  # from this share of the run on, so that the batches' own statistics add no noise
_SETTLING_STEPS = 200  # but not before the running statistics have settled
_SAVE_SECONDS = 60
_PROPOSAL_SCORE = 0.05
_SHARD_PIXELS = 2**29  # of the images that are in memory at once: 2 GiB with their pyramids
_LEAST_SHARD_STEPS = 2000  # so that reading images takes less time than learning from them


@dataclass(frozen=True)
class Budget:
    """How long to train: so many steps or, if they are given, seconds."""

    steps: int
    seconds: float | None = None

    def progress(self, step: int, seconds: float) -> float:
        """Return the share that is used up. A run gets at least one round."""
        if self.seconds is None:
            return step / self.steps
        return seconds / max(self.seconds, 1e-9) if step >= _ROUND else step / max(self.steps, 2 * _ROUND)


def _shards(samples: Sequence[Sample], steps: int, seed: int) -> list[list[Sample]]:
    """Deal the images into groups that fit in memory. Each group has labels; a short run uses only some groups."""
    order = np.random.default_rng(seed).permutation(len(samples))
    ends = np.cumsum([samples[index].width * samples[index].height for index in order])
    count = -(-int(ends[-1]) // _SHARD_PIXELS)
    groups = [[samples[index] for index in order[start::count]] for start in range(count)]
    labelled = [group for group in groups if any(map(has_objects, group))]
    return labelled[: max(1, steps // _LEAST_SHARD_STEPS)]


class RefinerTrainer:
    """Trains a second stage on the crops of one detector's training images."""

    def __init__(
        self,
        refiner: Refiner,
        detector: RSTModel,
        meta: ModelMetadata,
        options: TrainOptions,
        device: torch.device,
        budget: Budget,
    ) -> None:
        self.refiner = refiner.to(device, memory_format=memory_format(device)).train()  # type: ignore[call-overload]
        self.meta, self.options, self.device, self.budget = meta, options, device, budget
        self.optimizer = build_optimizer(refiner, Schedule(), budget.steps, device)
        dtype = training_dtype(options.amp, device)
        self.dtype = dtype if dtype == torch.bfloat16 else torch.float32  # too small a network to need a loss scale
        whole = DetectOptions(conf=_PROPOSAL_SCORE, tile=False, refine=False)
        self.detector = Pipeline(TorchBackend(detector, meta, device), whole, quiet=True)
        self.step = 0
        self.seconds = 0.0

    def state_dict(self) -> dict[str, Any]:
        """Return tensors and plain data from which ``load_state_dict`` goes on."""
        weights, optimizer = self.refiner.state_dict(), self.optimizer.state_dict()
        return {"weights": weights, "optimizer": optimizer, "step": self.step, "seconds": self.seconds}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Go on from ``state_dict``."""
        self.refiner.load_state_dict(state["weights"])
        self.optimizer.load_state_dict(state["optimizer"])
        self.step, self.seconds = state["step"], state["seconds"]

    def _sampler(self, samples: Sequence[Sample], round_classes: Sequence[int]) -> ExampleSampler:
        """Read images, and let the detector propose boxes in them."""
        imagery = None if self.meta.tile else self.meta.imagery  # tiles are stretched already
        frames = parallel_map(lambda sample: Frame.of(read_for_training(sample, imagery)), samples)
        images = []
        for sample, (frame, detections) in zip(samples, self.detector.stream(frames), strict=True):
            assert frame.pixels is not None
            images.append(ExampleImage(Pyramid(frame.pixels), sample.labels, detections.xywhr))
        mirrors = bool(self.options.fliplr or self.options.flipud)
        return ExampleSampler(images, self.meta, round_classes, mirrors)

    def _round(self, sampler: ExampleSampler, progress: float, strength: float) -> None:
        self.refiner.train(progress < _FIXED_NORMALISATION or self.step < _SETTLING_STEPS)
        rng = np.random.default_rng((self.options.seed, self.step))
        generator = torch.Generator().manual_seed(int(rng.integers(2**62)))
        steps = _ROUND if self.budget.seconds else min(_ROUND, self.budget.steps - self.step)
        examples = sampler.draw(steps * BATCH, rng)
        for start in range(0, len(examples), BATCH):
            batch = examples[start : start + BATCH]
            targets = Targets.of(batch, self.device)
            crops = torch.from_numpy(sampler.crops(batch, rng)).to(self.device)
            crops = augment_crops(crops, targets, strength, generator)
            with autocast(self.device, self.dtype):
                output = self.refiner(crops, roi_log_sides(targets.boxes))
            loss = torch.stack(list(refiner_losses(output, targets).values())).sum()
            loss.backward()
            self.step += 1
            self.optimizer.set_lr_factor(min(1, self.step / _WARMUP_STEPS) * (1 - progress))
            self.optimizer.step()
            self.optimizer.zero_grad()
        if not loss.isfinite():
            raise UserError("the second stage's loss became NaN. The detector is saved; try amp=False, or refine=False")

    def train(self, samples: Sequence[Sample], round_classes: Sequence[int], save: Callable[[], None]) -> None:
        """Use up the budget. ``save`` is called every minute, at points from which the run resumes exactly."""
        shards = _shards(samples, self.budget.steps, self.options.seed)
        labels = sum(len(sample.labels) for shard in shards for sample in shard)
        strength = regularisation(self.budget.steps * BATCH, labels)
        started = time.monotonic() - self.seconds
        saved = self.seconds
        loaded, sampler = -1, None
        shown = 0
        with console.progress("Second stage", 100) as advance:
            while (progress := self.budget.progress(self.step, self.seconds)) < 1:
                if (shard := int(progress * len(shards))) != loaded:
                    sampler = None  # frees the images before the next are read
                    loaded, sampler = shard, self._sampler(shards[shard], round_classes)
                assert sampler
                self._round(sampler, progress, strength)
                self.seconds = time.monotonic() - started
                if self.seconds - saved >= _SAVE_SECONDS:
                    save()
                    saved = self.seconds
                advance(int(100 * progress) - shown)
                shown = int(100 * progress)
