"""The description of a task that agents and bonuses receive, and their batches."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from curiobench.learning.tensors import Array


@dataclass(frozen=True, kw_only=True)
class Spec:
    """What the constructor of an agent or a bonus receives.

    Attributes:
        observation_space: float32 vectors, or uint8 images of shape (height, width, channels).
        action_space: Discrete or continuous actions.
        num_envs: The number of parallel environments, N.
        device: The device of networks and batches.
        generator: The receiver's own RNG, always on the CPU.
        settings: An instance of the receiver's `Settings`, or None for its defaults.
        frames: The number of images stacked on the channel axis, oldest first.
        pixel_mean: The mean that `Encoder` subtracts from uint8 images.
        pixel_std: The standard deviation that it then divides by.
        precision: The precision of image encoders, "float32" or "bfloat16".
        policy_feature_count: The length of each step's `Transitions.features`.
    """

    observation_space: spaces.Box
    action_space: spaces.Discrete | spaces.Box
    num_envs: int
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    generator: torch.Generator = field(default_factory=torch.Generator)
    settings: Any = None
    frames: int = 1
    pixel_mean: float = 0.0
    pixel_std: float = 255.0
    precision: str = "float32"
    policy_feature_count: int = 64

    @property
    def obs_shape(self) -> tuple[int, ...]:
        return self.observation_space.shape

    @property
    def pixels(self) -> bool:
        return len(self.obs_shape) == 3

    @property
    def discrete(self) -> bool:
        return isinstance(self.action_space, spaces.Discrete)

    @property
    def action_size(self) -> int:
        """The number of discrete actions, or the length of a continuous one."""
        return spaces.flatdim(self.action_space)

    @property
    def frame_shape(self) -> tuple[int, ...]:
        return (*self.obs_shape[:-1], self.obs_shape[-1] // self.frames)

    def newest_frame(self, obs: Tensor) -> Tensor:
        """Return the last image of each stack in `obs`. A vector is its own newest frame."""
        return obs[..., -self.frame_shape[-1] :]

    def encode_action(self, action: Array) -> Array:
        """Return `action` as floats with a last axis of `action_size`: one-hot when discrete."""
        if not self.discrete:
            return action
        if isinstance(action, np.ndarray):
            one_hot = np.zeros((action.size, self.action_size), np.float32)
            one_hot[np.arange(action.size), action.ravel()] = 1
            return one_hot.reshape(*action.shape, -1)
        return (action[..., None] == torch.arange(self.action_size, device=action.device)).float()


@dataclass(frozen=True, eq=False)
class Transitions:
    """T steps of N environments in time order. Each tensor has shape (T, N, ...).

    Attributes:
        obs: The observation before each step.
        action: The action taken.
        next_obs: The observation after the step, also on an episode's last step. It equals the
            next row of `obs` except where an episode ended: a reset is never a transition.
        terminated: Whether the step reached a terminal state.
        truncated: Whether the step reached the episode's time limit.
        position_id: The grid cell or room after the step. None unless the bonus is privileged.
        reward: The task's reward, unscaled.
        step: The number of steps that the run took before this batch.
        value: The agent's estimate of the scaled extrinsic return from `obs`: the critic's, DQN's
            largest Q-value, or 0 for REINFORCE. None unless the bonus sets `needs_policy`.
        next_value: The same from `next_obs`, also where the episode terminated.
        features: The input of the agent's output layer at `obs`, with a last axis of
            `Spec.policy_feature_count`. None unless the bonus sets `needs_policy`.
        next_features: The same at `next_obs`.
    """

    obs: Tensor
    action: Tensor
    next_obs: Tensor
    terminated: Tensor
    truncated: Tensor
    position_id: Tensor | None = None
    reward: Tensor | None = None
    step: int = 0
    value: Tensor | None = None
    next_value: Tensor | None = None
    features: Tensor | None = None
    next_features: Tensor | None = None
    _cache: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def done(self) -> Tensor:
        return self.terminated | self.truncated

    def once[T](self, compute: Callable[["Transitions"], T]) -> T:
        """Return `compute(self)`, cached so that `reward` and `update` can reuse one result."""
        if compute not in self._cache:
            self._cache[compute] = compute(self)
        return self._cache[compute]
