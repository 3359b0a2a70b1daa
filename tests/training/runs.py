"""Short training runs, and what they leave."""

import csv

import torch

from rstyolo.commands import train as command
from rstyolo.options.parse import parse_options
from rstyolo.options.train import TrainOptions
from tests.helpers import TINY


def train(data, callbacks=None, **keys):
    """Train the tiny network. ``callbacks`` has one function for each event."""
    hooks = {event: [function] for event, function in (callbacks or {}).items()}
    return command.run(parse_options(TrainOptions, TINY | {"data": data} | keys), hooks)


def column(result, name):
    rows = csv.DictReader((result.folder / "results.csv").read_text().splitlines())
    return [float(row[name]) for row in rows]


def stored(path):
    return torch.load(path, weights_only=True)


def live_weights(result):
    return stored(result.last)["training"]["learner"]["model"]


def same(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[name], second[name]) for name in first)
