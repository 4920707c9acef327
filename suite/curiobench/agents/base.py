"""The interface of the deep agents, and the settings that they all have."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor

from curiobench.agents.common.rollout import Actor, Stepper
from curiobench.bonuses.base import Bonus, Statistics
from curiobench.learning.networks import Architecture
from curiobench.learning.serialisation import Stateful
from curiobench.learning.setting_types import (
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    UnitInterval,
)
from curiobench.learning.spec import Spec, Transitions

Scaling = Literal["raw", "deviation", "mean", "standardised"]


@dataclass(frozen=True)
class AgentSettings:
    num_envs: PositiveInt = 16  #: The number of parallel environments.
    rollout_steps: PositiveInt = 128  #: Steps of each environment in a rollout.
    gamma: UnitInterval = 0.99  #: The discount of the extrinsic return.
    learning_rate: NonNegativeFloat = 1e-3  #: Adam's learning rate.
    architecture: Architecture = "small"  #: The convolutions, on image tasks.
    #: The sizes of the dense layers. On images, they follow the convolutions.
    hidden: tuple[PositiveInt, ...] = (64, 64)
    precision: Literal["float32", "bfloat16"] = "float32"  #: The precision of the image encoders.
    reward_sign: bool = False  #: Learn from the sign of the task's reward. Scores stay raw.
    reward_scale: NonNegativeFloat = 1.0  #: Multiplies the task's reward. Scores stay raw.
    bonus_scaling: Scaling = "standardised"  #: How the raw bonus is normalised.
    bonus_weight: NonNegativeFloat = 0.02  #: Multiplies the normalised bonus.
    bonus_limit: NonNegativeFloat = 0.0  #: Clips the weighted bonus. 0 disables clipping.
    bonus_gamma: UnitInterval = 0.99  #: The discount of the intrinsic return.
    reward_limit: NonNegativeFloat = 0.0  #: Clips the sum of both rewards. 0 disables clipping.
    pretrain_task: str = ""  #: A task of the same family to train on first, unscored.
    pretrain_steps: NonNegativeInt = 0  #: Steps of the budget spent on `pretrain_task`.


class Agent(Stateful):
    Settings: ClassVar[type[AgentSettings]] = AgentSettings
    settings: AgentSettings

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.spec = spec
        self.device = spec.device
        self.generator = spec.generator
        self.settings = self.Settings() if spec.settings is None else spec.settings

    @classmethod
    def check(cls, settings: Any, bonus: type[Bonus] | None) -> None:
        """Raise `CuriobenchError` if this agent does not support `settings` or `bonus`."""

    def train_rollout(self, env: Stepper, bonus: Bonus | None) -> tuple[Statistics, np.ndarray]:
        """Take `rollout_steps` steps in each environment, and learn from them.

        Return the statistics to log, and the scaled bonus, of shape (T, N).
        """
        raise NotImplementedError

    def make_actor(self, *, greedy: bool = False) -> Actor:
        """Return an actor for the current policy, which starts at an episode's first step.

        With `greedy`, a trained agent takes its most likely or highest-valued action.
        """
        raise NotImplementedError

    @property
    def feature_count(self) -> int:
        """The number of features that `evaluate_policy` returns."""
        raise NotImplementedError

    def evaluate_policy(self, obs: Tensor, hidden_state: Tensor | None) -> tuple[Tensor, Tensor]:
        """Return the extrinsic value and the last hidden layer for each row of `obs`."""
        raise NotImplementedError

    @torch.no_grad()
    def add_policy_outputs(
        self, bonus: Bonus | None, batch: Transitions, hidden_states: Tensor | None = None
    ) -> Transitions:
        """Return `batch`, with the policy's values and features if `bonus` needs them.

        `hidden_states` has a recurrent policy's state before the first step and after each,
        without resets. With None, each observation is evaluated as an episode's first.
        """
        if bonus is None or not bonus.needs_policy:
            return batch
        states = next_states = None
        if hidden_states is not None:
            states = hidden_states[:-1].clone()
            states[1:] *= ~batch.done[:-1, :, None]
            states, next_states = states.flatten(0, 1), hidden_states[1:].flatten(0, 1)
        value, features, next_value, next_features = (
            rows.unflatten(0, batch.done.shape)
            for obs, state in ((batch.obs, states), (batch.next_obs, next_states))
            for rows in self.evaluate_policy(obs.flatten(0, 1), state)
        )
        return replace(
            batch,
            value=value,
            next_value=next_value,
            features=features,
            next_features=next_features,
        )
