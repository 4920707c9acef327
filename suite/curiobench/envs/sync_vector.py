"""A vector environment made of simulators that each run one environment."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
from gymnasium import spaces

from curiobench.envs.base import Step, VectorEnv


class SingleEnv(ABC):
    """One environment, whose episode is a pure function of its seed and actions."""

    observation_space: spaces.Box
    action_space: spaces.Discrete | spaces.Box
    position_id: int | None = None

    @abstractmethod
    def reset(self, seed: int) -> np.ndarray: ...

    @abstractmethod
    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool]:
        """Return the observation, the reward, `terminated` and `truncated`."""

    @abstractmethod
    def render(self) -> np.ndarray: ...

    @abstractmethod
    def close(self) -> None: ...


class SyncVectorEnv(VectorEnv):
    """Steps its environments in turn, and restores them by replaying their current episodes."""

    def __init__(self, seeds: Sequence[int], make_single_env: Callable[[], SingleEnv]) -> None:
        super().__init__(seeds)
        self._seeds = list(seeds)
        self._episodes = [0] * len(seeds)
        self._actions: list[list[Any]] = [[] for _ in seeds]
        with ExitStack() as resources:
            self.envs = []
            for _ in seeds:
                self.envs.append(make_single_env())
                resources.callback(self.envs[-1].close)
            self.obs = np.stack([self._start_episode(index) for index in range(len(seeds))])
            self._resources = resources.pop_all()
        self.observation_space = self.envs[0].observation_space
        self.action_space = self.envs[0].action_space

    def _start_episode(self, index: int) -> np.ndarray:
        seed_sequence = np.random.SeedSequence([self._seeds[index], self._episodes[index]])
        return self.envs[index].reset(int(seed_sequence.generate_state(1)[0]) >> 1)

    def step(self, actions: np.ndarray) -> Step:
        self.obs = next_obs = np.empty_like(self.obs)
        reward = np.empty(self.num_envs, np.float32)
        terminated, truncated = np.empty((2, self.num_envs), bool)
        for index, action in enumerate(actions.tolist()):
            self._actions[index].append(action)
            result = self.envs[index].step(action)
            next_obs[index], reward[index], terminated[index], truncated[index] = result
        has_positions = self.envs[0].position_id is not None
        position_id = np.array([env.position_id for env in self.envs]) if has_positions else None
        done_indices = np.flatnonzero(terminated | truncated)
        if len(done_indices):
            self.obs = next_obs.copy()
        for index in done_indices.tolist():
            self._episodes[index] += 1
            self._actions[index] = []
            self.obs[index] = self._start_episode(index)
        return Step(self.obs, next_obs, reward, terminated, truncated, position_id)

    def snapshot(self) -> dict[str, Any]:
        return {"episodes": self._episodes, "actions": [np.array(log) for log in self._actions]}

    def restore(self, snapshot: dict[str, Any]) -> None:
        self._episodes = snapshot["episodes"]
        self._actions = [log.tolist() for log in snapshot["actions"]]
        for index, env in enumerate(self.envs):
            self.obs[index] = self._start_episode(index)
            for action in self._actions[index]:
                self.obs[index] = env.step(action)[0]

    def render(self) -> np.ndarray:
        return self.envs[0].render()

    def close(self) -> None:
        self._resources.close()
