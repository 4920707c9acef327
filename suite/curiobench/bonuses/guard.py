"""Detect a user's bonus that modifies the batch from which the agent learns."""

from collections.abc import Callable

import torch
from torch import Tensor

from curiobench.errors import CuriobenchError
from curiobench.learning.spec import Transitions

BATCH_FIELDS = ("obs", "action", "next_obs", "terminated", "truncated")


def call_bonus[T](method: Callable[[Transitions], T], batch: Transitions) -> T:
    """Return `method(batch)`, where `method` is a bonus's `reward` or `update`.

    `check` compares entire batches. This finds a modification that starts later in a run.
    """
    bonus_class = type(getattr(method, "__self__", None))
    if bonus_class.__module__.startswith(("curiobench.", "builtins")):
        return method(batch)
    samples = {name: _sample_rows(getattr(batch, name)).clone() for name in BATCH_FIELDS}
    result = method(batch)
    for name, sample in samples.items():
        if not torch.equal(_sample_rows(getattr(batch, name)), sample):
            caller = f"{bonus_class.__name__}.{method.__name__}"
            raise CuriobenchError(describe_modification(caller, name))
    return result


def describe_modification(caller: str, field: str) -> str:
    return (
        f"{caller} modified batch.{field} in place, and the agent learns from the same tensor. "
        "Write x = x / 255, not x /= 255, or .clone() it first."
    )


def _sample_rows(column: Tensor) -> Tensor:
    """Return the first and last time step of observations, and all of a (T, N) column."""
    return column if column.ndim == 2 else column[:: max(1, len(column) - 1)]
