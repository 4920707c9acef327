"""The interface between a run and the process that executes it."""

from abc import ABC, abstractmethod
from typing import Any

import torch

from curiobench.config.cell import CellConfig
from curiobench.store.write import Columns


class Trainer(ABC):
    """One run, which the runner advances, checkpoints and finally stores."""

    @abstractmethod
    def __init__(self, cell: CellConfig, seed: int, device: torch.device) -> None: ...

    @classmethod
    def check(cls, cell: CellConfig) -> None:
        """Raise `CuriobenchError` if the settings of `cell` are inconsistent."""

    @classmethod
    def get_stride(cls, cell: CellConfig) -> int:
        """Return the number of which every budget is a multiple."""
        return 1

    @property
    @abstractmethod
    def progress(self) -> int:
        """The budget spent so far, in the task's unit."""

    @abstractmethod
    def advance(self) -> dict[str, float]:
        """Train for one rollout or bin, and return its metrics for live logging."""

    @abstractmethod
    def build_tables(self) -> dict[str, Columns]: ...

    def snapshot(self) -> dict[str, Any] | None:
        """Return the state for a checkpoint, or None if an interrupted run restarts from 0."""
        return None

    def restore(self, snapshot: dict[str, Any]) -> None:
        raise NotImplementedError

    def close(self) -> None:
        """Close the environments."""
