"""DQN's replay buffer."""

import numpy as np
import torch

from curiobench.agents.common.returns import compute_discounted_returns
from curiobench.learning.serialisation import Stateful
from curiobench.learning.spec import Spec, Transitions
from curiobench.learning.tensors import to_numpy


class ReplayBuffer(Stateful):
    """A ring buffer of steps in time order. It stores single frames, and `sample` stacks them."""

    def __init__(self, spec: Spec, capacity: int, gamma: float | None) -> None:
        """With `gamma`, each step's return to its episode's end is filled in once that is known."""
        super().__init__()
        self.spec, self.gamma, self.generator = spec, gamma, spec.generator
        self.rows = capacity // spec.num_envs
        shape = (self.rows, spec.num_envs)
        dtype = np.uint8 if spec.pixels else np.float32
        self.frames = np.zeros((2, *shape, *spec.frame_shape), dtype)  # obs and next_obs
        self.action = np.zeros(shape, np.int64)
        self.ends = np.zeros((2, *shape), bool)  # terminated and truncated
        self.rewards = np.zeros((3, *shape), np.float32)  # raw, mixed, and the return
        self.age = np.zeros(shape, np.int32)  # steps since the episode began
        self.next_age = np.zeros(spec.num_envs, np.int32)
        self.added = 0

    def add(self, batch: Transitions, task_reward: np.ndarray, mixed_reward: np.ndarray) -> None:
        rows = (self.added + np.arange(len(task_reward))) % self.rows
        self.frames[:, rows] = [
            to_numpy(self.spec.newest_frame(obs)) for obs in (batch.obs, batch.next_obs)
        ]
        self.action[rows] = to_numpy(batch.action)
        self.ends[:, rows] = to_numpy(batch.terminated), to_numpy(batch.truncated)
        self.rewards[:, rows] = task_reward, mixed_reward, np.full_like(mixed_reward, np.nan)
        for row, done in zip(rows.tolist(), to_numpy(batch.done), strict=True):
            self.age[row] = self.next_age
            self.next_age = (self.next_age + 1) * ~done
            self.added += 1
            if self.gamma is not None:
                for env in np.flatnonzero(done).tolist():
                    self._fill_returns(row, env, self.gamma, self.rows - len(rows))

    def _fill_returns(self, last_row: int, env: int, gamma: float, max_age: int) -> None:
        first_row = last_row - min(self.age[last_row, env], max_age)
        episode = np.arange(first_row, last_row + 1) % self.rows
        reward = self.rewards[1, episode, env]
        self.rewards[2, episode, env] = compute_discounted_returns(
            reward, np.zeros(len(reward), bool), gamma
        )

    def sample(self, count: int) -> tuple[Transitions, np.ndarray]:
        """Return a (1, count) batch, and its `rewards`, in which an unknown return is NaN."""
        depth, num_envs = self.spec.frames, self.spec.num_envs
        # The earlier frames of the oldest rows have been overwritten.
        oldest = 0 if self.added <= self.rows else self.added - self.rows + depth - 1
        indices = torch.randint(
            oldest * num_envs, self.added * num_envs, (count,), generator=self.generator
        )
        time, env = np.divmod(indices.numpy(), num_envs)
        row = time % self.rows
        age = self.age[row, env]
        frames = [
            self.frames[0, (row - np.minimum(lag, age)) % self.rows, env]
            for lag in reversed(range(depth))
        ]
        frames.append(self.frames[1, row, env])
        stacks = _stack_frames(frames[:-1]), _stack_frames(frames[1:])
        columns = (*stacks, self.action[row, env], *self.ends[:, row, env])
        obs, next_obs, action, terminated, truncated = [
            torch.from_numpy(np.ascontiguousarray(column)[None]).to(self.spec.device)
            for column in columns
        ]
        rewards = self.rewards[:, row, env]
        task_reward = torch.tensor(rewards[:1], device=self.spec.device)
        return Transitions(
            obs, action, next_obs, terminated, truncated, reward=task_reward
        ), rewards


def _stack_frames(frames: list[np.ndarray]) -> np.ndarray:
    return np.concatenate(frames, -1) if len(frames) > 1 else frames[0]
