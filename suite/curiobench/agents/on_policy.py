"""The base of the on-policy agents: collect a rollout, add the bonus, and estimate advantages."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from curiobench.agents.base import Agent, AgentSettings
from curiobench.agents.common.policy import VALUE_HEADS, ActorCritic, Recurrence
from curiobench.agents.common.policy_actor import RolloutActor, make_policy
from curiobench.agents.common.returns import compute_gae
from curiobench.agents.common.rewards import RewardMixer, compute_bonus, update_bonus
from curiobench.agents.common.rollout import Stepper, collect_rollout
from curiobench.bonuses.base import Bonus, Statistics
from curiobench.learning.dense.network import supports_dense_backend
from curiobench.learning.functional import compute_squared_error
from curiobench.learning.optimiser import Adam
from curiobench.learning.setting_types import NonNegativeFloat, PositiveInt, UnitInterval
from curiobench.learning.spec import Spec, Transitions
from curiobench.learning.tensors import Array, stack_to_tensor, to_numpy


@dataclass(frozen=True)
class ActorCriticSettings(AgentSettings):
    gae_lambda: UnitInterval = 0.95  #: λ of generalised advantage estimation.
    task_lambda: UnitInterval = 0.0  #: λ of the extrinsic return. 0 means `gae_lambda`.
    entropy_weight: NonNegativeFloat = 0.01  #: The weight of the policy's entropy in the loss.
    value_weight: NonNegativeFloat = 0.25  #: The weight of each value head's squared error.
    max_gradient_norm: NonNegativeFloat = 0.5  #: Clips the gradient's norm. 0 disables clipping.
    layer_norm: bool = False  #: Layer normalisation before the trunk's last ReLU.
    recurrence: Recurrence = "none"  #: The recurrent layer after the trunk.
    recurrent_size: PositiveInt = 256  #: The size of the recurrent layer.
    two_streams: bool = True  #: Give the bonus its own return and value head.
    episodic_bonus: bool = False  #: End the intrinsic return at a termination.
    normalise_advantages: bool = True  #: Standardise each rollout's advantages.
    #: The minimum divisor of advantages, so that noise is not amplified before any reward.
    advantage_floor: NonNegativeFloat = 0.05
    #: A second minimum, as a fraction of the mean extrinsic return. On a solved task the advantages
    #: are mostly value noise, which would collapse the policy if it were scaled to unit variance.
    relative_advantage_floor: NonNegativeFloat = 0.0


class Samples(NamedTuple):
    """Training data. Each row is a step or, for a recurrent policy, one environment's steps."""

    obs: Array
    action: Array
    log_probability: Array  # under the policy that collected the rollout
    advantage: Array
    returns: Array  # the target of each value head
    hidden_state: Array  # before the row's first step
    done: Array


class OnPolicyAgent(Agent):
    """Subclasses implement `learn` or, if they use no critic, `learn_rollout`."""

    Settings = ActorCriticSettings
    settings: ActorCriticSettings

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        s = self.settings
        self.network = ActorCritic(
            spec, s.architecture, s.hidden, s.layer_norm, s.recurrence, s.recurrent_size
        )
        self.optimiser = Adam(
            self.network.parameters(),
            s.learning_rate,
            max_norm=s.max_gradient_norm or None,
            eps=1e-5,
            dense=supports_dense_backend(spec) and spec.discrete and s.recurrence != "gru",
        )
        self.mixer = RewardMixer(s)
        # The recurrent network's hidden state.
        self.memory = torch.zeros(spec.num_envs, self.network.hidden_state_size, device=self.device)
        self._policy = make_policy(self.network, spec)

    def learn(self, samples: Samples) -> Statistics:
        raise NotImplementedError

    def make_actor(
        self, hidden_state: Tensor | None = None, *, greedy: bool = False
    ) -> RolloutActor:
        if hidden_state is None:
            hidden_state = torch.zeros_like(self.memory)
        step_count = self.settings.rollout_steps
        return RolloutActor(self._policy, self.spec, step_count, hidden_state, greedy)

    @property
    def feature_count(self) -> int:
        return self.network.head.in_features

    def evaluate_policy(self, obs: Tensor, hidden_state: Tensor | None) -> tuple[Tensor, Tensor]:
        if hidden_state is None:
            hidden_state = self.memory.new_zeros(len(obs), self.memory.shape[1])
        features, _ = self.network.compute_features(obs, hidden_state)
        return self.network.head(features)[:, -VALUE_HEADS], features

    def train_rollout(self, env: Stepper, bonus: Bonus | None) -> tuple[Statistics, np.ndarray]:
        actor = self.make_actor(self.memory)
        batch, task_reward = collect_rollout(env, actor, self.settings.rollout_steps, self.device)
        batch = self.add_policy_outputs(bonus, batch, actor.stacked_hidden_states)
        raw_bonus = compute_bonus(bonus, batch)
        self.mixer.update_statistics(raw_bonus)
        rewards = self.mixer.scale_rewards(to_numpy(task_reward), raw_bonus)
        statistics = self.learn_rollout(batch, rewards, actor, env.obs)
        return {**statistics, **update_bonus(bonus, batch, raw_bonus)}, rewards[..., 1]

    def learn_rollout(
        self, batch: Transitions, rewards: np.ndarray, actor: RolloutActor, last_obs: np.ndarray
    ) -> Statistics:
        return self.learn(self._make_samples(batch, rewards, actor, last_obs))

    @torch.no_grad()
    def _make_samples(
        self, batch: Transitions, rewards: np.ndarray, actor: RolloutActor, last_obs: np.ndarray
    ) -> Samples:
        outputs = stack_to_tensor(actor.outputs).to(self.device)
        hidden_states = actor.stacked_hidden_states
        self.memory = hidden_states[-1] * ~batch.done[-1, :, None]
        value = to_numpy(outputs[..., -VALUE_HEADS:])
        last_value = self._compute_values(torch.from_numpy(last_obs).to(self.device), self.memory)
        next_value = np.concatenate([value[1:], last_value[None]])
        # A truncated return bootstraps from the episode's last observation, not from the reset.
        terminated = to_numpy(batch.terminated)
        truncated = to_numpy(batch.truncated) & ~terminated
        if truncated.any():
            index = tuple(torch.from_numpy(np.argwhere(truncated)).to(self.device).T)
            next_value[truncated] = self._compute_values(
                batch.next_obs[index], hidden_states[1:][index]
            )
        estimates = self.compute_advantages(rewards, value, next_value, terminated, truncated)
        advantage, returns = (torch.from_numpy(array).to(self.device) for array in estimates)
        log_probability, _ = self.network.distribution(outputs[..., :-VALUE_HEADS], batch.action)
        samples = Samples(
            batch.obs,
            batch.action,
            log_probability,
            advantage,
            returns,
            hidden_states[:-1],
            batch.done,
        )
        if self.network.cell is None:
            return Samples._make(column.flatten(0, 1) for column in samples)
        sequences = Samples._make(column.transpose(0, 1) for column in samples)
        return sequences._replace(hidden_state=hidden_states[0])

    def _compute_values(self, obs: Tensor, hidden_state: Tensor) -> np.ndarray:
        outputs, _ = self.network(obs, hidden_state)
        return to_numpy(outputs[:, -VALUE_HEADS:])

    def compute_advantages(
        self,
        rewards: np.ndarray,
        value: np.ndarray,
        next_value: np.ndarray,
        terminated: np.ndarray,
        truncated: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the (T, N) advantage summed over both rewards, and each value head's target."""
        s = self.settings
        if not s.two_streams:
            rewards = np.stack([rewards.sum(-1), np.zeros_like(rewards[..., 0])], -1)
        return_ends = terminated[..., None] & np.array([True, s.episodic_bonus])
        discount = np.array([s.gamma, s.bonus_gamma], np.float32) * ~return_ends
        lambdas = np.array([s.task_lambda or s.gae_lambda, s.gae_lambda], np.float32)
        estimates = compute_gae(
            rewards, value, next_value, discount, lambdas * ~truncated[..., None]
        )
        returns = estimates + value
        min_std = s.relative_advantage_floor * abs(returns[..., 0].mean())
        return self.normalise_advantages(estimates.sum(-1), min_std), returns

    def normalise_advantages(self, advantage: np.ndarray, min_std: float = 0.0) -> np.ndarray:
        if not self.settings.normalise_advantages:
            return advantage
        std = max(advantage.std(), self.settings.advantage_floor, min_std, 1e-8)
        return (advantage - advantage.mean()) / std

    def evaluate_samples(self, samples: Samples) -> tuple[Array, Array, Array]:
        """Return the actions' log-probabilities, the value and entropy losses, and the entropy."""
        s = self.settings
        outputs = self.network.unroll(samples.obs, samples.hidden_state, samples.done)
        parameters, value = outputs[..., :-VALUE_HEADS], outputs[..., -VALUE_HEADS:]
        log_probability, entropy = self.network.distribution(parameters, samples.action)
        value_error = compute_squared_error(value, samples.returns).mean()
        loss = VALUE_HEADS * s.value_weight * value_error - s.entropy_weight * entropy
        return log_probability, loss, entropy.detach()
