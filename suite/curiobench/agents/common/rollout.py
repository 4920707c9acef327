"""Collect a rollout from a batch of environments."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from curiobench.envs.base import Step
from curiobench.learning.spec import Spec, Transitions
from curiobench.learning.tensors import stack_columns

# From observations, and which environments' episodes have just ended, to actions.
Actor = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Stepper(Protocol):
    """The part of a vector environment that an agent may use."""

    @property
    def obs(self) -> np.ndarray: ...

    def step(self, actions: np.ndarray) -> Step: ...


class Rollout(NamedTuple):
    batch: Transitions
    reward: Tensor  # the task's unscaled reward


def collect_rollout(env: Stepper, act: Actor, length: int, device: torch.device) -> Rollout:
    """Take `length` steps. The arrays are new each time, so a bonus may keep them."""
    dtype = torch.from_numpy(env.obs).dtype
    shape = (2, length, *env.obs.shape)
    observations = torch.empty(shape, dtype=dtype, pin_memory=device.type == "cuda")
    obs, next_obs = observations.numpy()
    done = np.zeros(len(env.obs), bool)
    rows = []
    for t in range(length):
        obs[t] = env.obs
        action = act(obs[t], done)
        step = env.step(action)
        next_obs[t] = step.next_obs
        done = step.terminated | step.truncated
        rows.append((action, step.reward, step.terminated, step.truncated, step.position_id))
    columns: list[Any] = [
        None if column is None else torch.from_numpy(column).to(device)
        for column in stack_columns(rows)
    ]
    actions, rewards, terminated, truncated, position_id = columns
    device_obs, device_next_obs = observations.to(device, non_blocking=True)
    batch = Transitions(
        device_obs,
        actions,
        device_next_obs,
        terminated,
        truncated,
        position_id,
        reward=rewards.to(torch.float32, copy=True),  # so that a bonus cannot change the agent's
        step=getattr(env, "first_step", 0),  # only a training run's `env` counts steps
    )
    return Rollout(batch, rewards)


def make_random_actor(spec: Spec) -> Actor:
    """Return an actor with uniform actions, or standard normal ones if the space is unbounded."""
    space, generator = spec.action_space, spec.generator

    def act(obs: np.ndarray, done: np.ndarray) -> np.ndarray:
        if isinstance(space, spaces.Discrete):
            return torch.randint(int(space.n), (len(obs),), generator=generator).numpy()
        if not space.is_bounded():
            return torch.randn(len(obs), *space.shape, generator=generator).numpy()
        uniform = torch.rand(len(obs), *space.shape, generator=generator).numpy()
        return (space.low + uniform * (space.high - space.low)).astype(np.float32)

    return act
