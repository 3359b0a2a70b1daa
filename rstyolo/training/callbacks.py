"""Hooks into training, under Ultralytics' event names. Each function is called with the ``Trainer``."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from rstyolo.utils.errors import UserError

Callbacks = Mapping[str, Sequence[Callable[[Any], object]]]

EVENTS = (
    "on_pretrain_routine_start",
    "on_pretrain_routine_end",
    "on_train_start",
    "on_train_epoch_start",
    "on_train_batch_start",
    "on_train_batch_end",
    "on_train_epoch_end",
    "on_model_save",
    "on_fit_epoch_end",
    "on_train_end",
)
"""In the order in which they first happen. The last three happen only in the main process."""


def check_events(callbacks: Callbacks) -> None:
    """Refuse an event that would never happen."""
    if unknown := sorted(callbacks.keys() - EVENTS):
        raise UserError(f"{unknown[0]} is not an event of training; choose from {', '.join(EVENTS)}")
