from functools import partial

import cv2
import numpy as np
import psutil
import pytest
import torch

from rstyolo.data.records import Labels, Sample
from rstyolo.options.train import TrainOptions
from rstyolo.structures.metadata import ModelMetadata
from rstyolo.training.batches import AugmentedDataset
from rstyolo.training.distributed import ProcessWorld
from rstyolo.training.loader import BatchSampler, build_loader
from tests.helpers import write
from tests.training.runs import live_weights, same, train

CPU = torch.device("cpu")


def test_the_ranks_share_out_every_image_in_full_batches():
    samplers = [BatchSampler(images=10, batch=4, seed=0, world=ProcessWorld(CPU, rank, 2)) for rank in (0, 1)]
    batches = [key.indices for sampler in samplers for key in sampler]
    assert np.shape(batches) == (6, 2) and set(np.ravel(batches)) == set(range(10))


@pytest.mark.usefixtures("no_export")
def test_workers_and_the_cache_do_not_change_the_weights(shapes):
    alone = train(shapes, epochs=2, mosaic=0.5, workers=0, cache=True)
    helped = train(shapes, epochs=2, mosaic=0.5, workers=2, cache=False)
    assert same(live_weights(alone), live_weights(helped))


class OpenCVThreads(AugmentedDataset):
    def __getitem__(self, key):
        cv2.warpAffine(np.zeros((512, 512, 3), np.uint8), np.eye(2, 3), (512, 512))
        return cv2.getNumThreads()


def test_a_worker_runs_opencv_alone_and_its_parent_keeps_its_threads(request):
    request.addfinalizer(partial(cv2.setNumThreads, cv2.getNumThreads()))
    cv2.setNumThreads(3)
    options = TrainOptions(workers=1, cache=False)
    dataset = OpenCVThreads([], ModelMetadata(("ship",), 64), options, [8])
    assert dataset[None] == 3
    assert list(build_loader(dataset, BatchSampler(1, 1, 0, ProcessWorld(CPU)), options, ProcessWorld(CPU))) == [1]
    assert cv2.getNumThreads() == 3


@pytest.mark.skipif(not psutil.LINUX, reason="reads Linux's account of a process's memory")
def test_a_spawned_worker_does_not_copy_the_image_cache(monkeypatch):
    monkeypatch.setattr("rstyolo.training.loader._start_method", lambda: "spawn")
    image = write("image.bmp", np.full((768, 768, 3), 200, np.uint8))
    labels = Labels(np.zeros((0, 4, 2)), np.zeros(0, int), np.zeros(0, bool))
    options = TrainOptions(workers=1, cache=True, hsv_v=0, hsv_s=0)
    dataset = AugmentedDataset([Sample(image, 768, 768, labels)] * 400, ModelMetadata(("ship",), 512), options, [8])
    loader = build_loader(dataset, BatchSampler(400, 1, 0, ProcessWorld(CPU)), options, ProcessWorld(CPU))
    image.unlink()  # so that the pixels can only come from the cache

    batches = iter(loader)
    assert next(batches).images[0, 256, 256].tolist() == [200, 200, 200]

    (worker,) = batches._workers
    own_memory = sum(region.anonymous for region in psutil.Process(worker.pid).memory_maps())
    assert dataset.cache_bytes > 700e6 and own_memory < dataset.cache_bytes  # torch itself takes about half of that
