"""The interface between a classic agent and its trainer."""

from abc import ABC, abstractmethod
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np

from curiobench.learning.setting_types import Range

# The tasks are continuing, so values would diverge at a discount of 1.
Discount = Annotated[float, Range(0, 0.999)]


class MetricRow(NamedTuple):
    name: str
    step: int
    key: str
    value: float


class ClassicAgent[Env](ABC):
    """An agent with its environment, which is the task's `simulator` and has a separate RNG.

    A subclass defines the frozen dataclass `Settings`, and annotates `settings` with it.
    """

    Settings: ClassVar[type]

    def __init__(self, env: Env, settings: object, rng: np.random.Generator) -> None:
        self.env = env
        self.settings = settings
        self.rng = rng
        self.steps = 0
        self.metric_rows: list[MetricRow] = []

    @classmethod
    def check_settings(cls, settings: Any) -> None:
        """Raise `CuriobenchError` if the agent cannot run with `settings`."""

    @abstractmethod
    def run(self, steps: int) -> float:
        """Train for `steps` more steps, add them to `self.steps`, and return their score."""

    def log_metric(self, name: str, value: float, key: str = "") -> None:
        """Add a row at the current step to the `metrics` table."""
        self.metric_rows.append(MetricRow(name, self.steps, key, float(value)))
