"""The data loader: which batches a process gets, and who makes them."""

import math
import multiprocessing
from collections.abc import Iterator

import cv2
import numpy as np
import psutil
import torch
from torch.utils.data import DataLoader, Sampler

from rstyolo.options.train import TrainOptions
from rstyolo.training.batches import AugmentedDataset, Batch, BatchIndices
from rstyolo.training.distributed import ProcessWorld
from rstyolo.utils.threads import CORES

_MOST_WORKERS = 8


class BatchSampler(Sampler[BatchIndices]):
    """One process's batches for an epoch. All are full: the last is topped up from the start of the order."""

    def __init__(self, images: int, batch: int, seed: int, world: ProcessWorld) -> None:
        """``batch`` is the total over all processes."""
        self.images, self.batch, self.seed, self.world = images, batch, seed, world
        self.epoch = 0
        self.mosaic = True

    def __len__(self) -> int:
        return math.ceil(self.images / self.batch)

    def __iter__(self) -> Iterator[BatchIndices]:
        order = np.random.default_rng((self.seed, self.epoch)).permutation(self.images)
        shares = np.resize(order, (len(self), self.world.size, self.batch // self.world.size))
        for indices in shares[:, self.world.rank]:
            yield BatchIndices(epoch=self.epoch, indices=indices.tolist(), mosaic=self.mosaic)


def _unchanged(batch: Batch) -> Batch:
    return batch


def _without_opencv_threads(worker: int) -> None:
    """A forked worker lacks its parent's threads, and would wait for them. Asking for 1 would also wait; 0 does not."""
    cv2.setNumThreads(0)


def _start_method() -> str:
    """Return how workers will be started, without fixing it for the process as ``get_start_method()`` would."""
    return multiprocessing.get_start_method(allow_none=True) or multiprocessing.get_all_start_methods()[0]


def build_loader(
    dataset: AugmentedDataset, sampler: BatchSampler, options: TrainOptions, world: ProcessWorld
) -> DataLoader:
    """Return the loader, with the images cached if asked or if the caches of all ranks fit in half the free memory."""
    cuda = world.device.type == "cuda"
    workers = options.workers
    if workers is None:
        workers = min(_MOST_WORKERS, CORES // world.size) if cuda else 0
    fits = world.size * dataset.cache_bytes < psutil.virtual_memory().available / 2
    if options.cache or (options.cache is None and fits):
        dataset.fill_cache(shared=workers > 0 and _start_method() != "fork")
    return DataLoader(
        dataset,
        batch_size=None,
        sampler=sampler,
        collate_fn=_unchanged,  # type: ignore[arg-type]
        num_workers=workers,
        multiprocessing_context=_start_method() if workers else None,
        worker_init_fn=_without_opencv_threads,
        persistent_workers=workers > 0,
        pin_memory=cuda,
        generator=torch.Generator(),
    )
