"""The interface between the simulators and everything else."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from curiobench.registry.records import Task


class Step(NamedTuple):
    """One step of N environments. The caller may keep the arrays."""

    obs: np.ndarray  # the policy's next input: after `done`, the new episode's first observation
    next_obs: np.ndarray  # the step's result, also on an episode's last step
    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    position_id: np.ndarray | None  # of `next_obs`, on tasks that have tiles or rooms


class VectorEnv(ABC):
    """N environments that reset automatically, each with an RNG from its own seed."""

    observation_space: spaces.Box
    action_space: spaces.Discrete | spaces.Box
    frames = 1  # images stacked on an observation's last axis, oldest first
    pixel_mean = 0.0
    pixel_std = 255.0
    tv_action: int | None = None  # the action that redraws the TV, on tasks that have one
    obs: np.ndarray  # the current observations

    def __init__(self, seeds: Sequence[int]) -> None:
        self.num_envs = len(seeds)

    @abstractmethod
    def step(self, actions: np.ndarray) -> Step: ...

    @abstractmethod
    def snapshot(self) -> dict[str, Any]:
        """Return the data that `restore` needs on a new instance with the same seeds."""

    def can_restore(self, snapshot: dict[str, Any]) -> bool:
        """If False, `restore` starts new episodes, and the next step truncates them."""
        return True

    @abstractmethod
    def restore(self, snapshot: dict[str, Any]) -> None: ...

    @abstractmethod
    def render(self) -> np.ndarray:
        """Return an RGB image of the first environment."""

    @abstractmethod
    def close(self) -> None: ...

    def get_walls(self) -> list[tuple[float, float, float, float]]:
        """Return the floor plan's lines as (x1, y1, x2, y2), on tasks that have a fixed one."""
        return []

    def get_landmarks(self) -> dict[str, list[tuple[float, float]]]:
        """The (x, y) of each "spawn" and "goal" on the floor plan, in the units of `get_walls`."""
        return {}


def make_env(task: Task, num_envs: int, seed_sequence: np.random.SeedSequence) -> VectorEnv:
    # Simulators take signed 32-bit seeds.
    seeds = [int(child.generate_state(1)[0]) >> 1 for child in seed_sequence.spawn(num_envs)]
    return resolve_name(task.simulator)(seeds, **task.options, **task.adapter)
