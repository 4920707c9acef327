"""Deep Q-learning (Mnih et al. 2015), with double Q and mixed Monte Carlo returns as settings.

    target = (1 − η)·(r + γ·Q'(s', a*)) + η·G

Q' is a delayed copy of Q. a* is the best action under Q' or, with `double_q`, under Q. G is the
discounted return to the episode's end; a step whose episode is unfinished has η = 0.

Departure: the updates that are due in a short rollout are made together at its end.
"""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, Literal, cast

import numpy as np
import torch
from torch import Tensor, nn

from curiobench.agents.base import Agent, AgentSettings
from curiobench.agents.common.inference_network import InferenceNetwork
from curiobench.agents.common.policy import make_trunk
from curiobench.agents.common.replay_buffer import ReplayBuffer
from curiobench.agents.common.rewards import RewardMixer, compute_bonus, update_bonus
from curiobench.agents.common.rollout import Actor, Stepper, collect_rollout
from curiobench.bonuses.base import Bonus, Statistics
from curiobench.errors import CuriobenchError
from curiobench.learning.cuda_graphs import wrap_in_cuda_graph
from curiobench.learning.dense.network import DenseNetwork, supports_dense_backend
from curiobench.learning.functional import apply_network, compute_huber_loss
from curiobench.learning.optimiser import Adam
from curiobench.learning.setting_types import (
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    UnitInterval,
)
from curiobench.learning.spec import Spec, Transitions
from curiobench.learning.tensors import Array, to_numpy


class DQN(Agent):
    @dataclass(frozen=True)
    class Settings(AgentSettings):
        rollout_steps: PositiveInt = 16
        batch_size: PositiveInt = 128  #: Transitions in each gradient step.
        steps_per_update: PositiveInt = 16  #: Environment steps for each gradient step.
        replay_steps: PositiveInt = 100_000  #: The capacity of the replay buffer.
        learning_starts: NonNegativeInt = 2048  #: Environment steps before the first update.
        target_every: PositiveInt = 25  #: Gradient steps between copies to the target network.
        epsilon_start: UnitInterval = 1.0  #: The initial rate of random actions.
        epsilon_end: UnitInterval = 0.05  #: The final rate of random actions.
        #: The time constant of ε's exponential decay, in steps.
        epsilon_decay: PositiveInt = 20_000
        double_q: bool = True  #: Select the target's action with the online network.
        monte_carlo_weight: UnitInterval = 0.0  #: η, the weight of the Monte Carlo return.
        #: Bootstrap from the last observation of a truncated episode.
        bootstrap_timeouts: bool = True
        #: Clips the gradient's norm. 0 disables clipping.
        max_gradient_norm: NonNegativeFloat = 10.0
        #: Whether the bonus learns from replayed batches (`learn`), and is also recomputed on them
        #: (`rescore`).
        bonus_replay: Literal["never", "learn", "rescore"] = "never"

    settings: Settings

    @classmethod
    def check(cls, settings: Any, bonus: type[Bonus] | None) -> None:
        min_replay_steps = (settings.rollout_steps + 4) * settings.num_envs
        if settings.replay_steps < min_replay_steps:
            raise CuriobenchError(
                f"replay_steps must hold more than one rollout: at least {min_replay_steps}, got "
                f"{settings.replay_steps}."
            )
        if bonus is not None and settings.bonus_replay != "never" and not bonus.replayable:
            raise CuriobenchError(
                f"{bonus.__name__} depends on the order of steps, which a replayed batch has "
                "lost. Use bonus_replay=never."
            )
        if settings.bonus_replay == "rescore" and settings.bonus_scaling == "deviation":
            raise CuriobenchError(
                "bonus_scaling=deviation needs steps in order, not a rescored replay."
            )

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        if not spec.discrete:
            raise CuriobenchError("dqn needs discrete actions. Use ppo or a2c on this task.")
        s = self.settings
        trunk = make_trunk(spec, s.architecture, s.hidden)
        head = nn.Linear(trunk.features, spec.action_size)
        activation = nn.ReLU() if s.hidden else nn.Identity()
        self.network = nn.Sequential(trunk, activation, head).to(self.device)
        self.target = deepcopy(self.network).requires_grad_(False)
        self.optimiser = Adam(
            self.network.parameters(),
            s.learning_rate,
            max_norm=s.max_gradient_norm or None,
            dense=supports_dense_backend(spec),
        )
        self.replay = ReplayBuffer(spec, s.replay_steps, s.gamma if s.monte_carlo_weight else None)
        self.mixer = RewardMixer(s)
        self.steps = self.updates = 0
        self._step = wrap_in_cuda_graph(self._learn_minibatch, self.device)
        self._inference = inference = InferenceNetwork(self.network, spec)
        self._dense = DenseNetwork(inference.network) if inference.is_dense else None
        self._graphed_forward = wrap_in_cuda_graph(inference.network.forward, inference.device)

    def _compute_q_values(self, obs: np.ndarray) -> np.ndarray:
        if self._dense is not None:
            return self._dense(obs)
        with torch.no_grad():
            return to_numpy(self._graphed_forward(torch.from_numpy(obs)))

    @property
    def feature_count(self) -> int:
        return cast(nn.Linear, self.network[-1]).in_features

    def evaluate_policy(self, obs: Tensor, hidden_state: Tensor | None) -> tuple[Tensor, Tensor]:
        trunk, activation, head = self.network
        features = activation(trunk(obs))
        return head(features).amax(1), features

    def make_actor(self, *, greedy: bool = False) -> Actor:
        self._inference.refresh()
        s = self.settings
        decay = np.exp(-self.steps / s.epsilon_decay)
        epsilon = 0.0 if greedy else s.epsilon_end + (s.epsilon_start - s.epsilon_end) * decay

        def generate_random_actions() -> Iterator[np.ndarray]:
            """Yield each step's random actions, with −1 where the greedy action is taken."""
            while True:
                shape = (2, s.rollout_steps, self.spec.num_envs)
                explore, choice = torch.rand(shape, generator=self.generator).numpy()
                actions = (choice * self.spec.action_size).astype(int)
                yield from np.where(explore < epsilon, actions, -1)

        random_actions = generate_random_actions()

        def act(obs: np.ndarray, done: np.ndarray) -> np.ndarray:
            action = next(random_actions)
            return np.where(action < 0, self._compute_q_values(obs).argmax(1), action)

        return act

    def train_rollout(self, env: Stepper, bonus: Bonus | None) -> tuple[Statistics, np.ndarray]:
        s = self.settings
        rollout = collect_rollout(env, self.make_actor(), s.rollout_steps, self.device)
        batch = self.add_policy_outputs(bonus, rollout.batch)
        task_reward = to_numpy(rollout.reward)
        raw_bonus = compute_bonus(bonus, batch)
        if s.bonus_replay != "rescore" or self.mixer.mean is None:
            self.mixer.update_statistics(raw_bonus)
        rewards = self.mixer.scale_rewards(task_reward, raw_bonus)
        self.replay.add(batch, task_reward, rewards.sum(-1))
        previous_steps = self.steps
        self.steps += task_reward.size
        update_count = self.steps // s.steps_per_update - previous_steps // s.steps_per_update
        statistics = {}
        if update_count and self.steps >= s.learning_starts:
            replayed, statistics["loss"] = self._learn_from_replay(update_count, bonus, batch.step)
            if s.bonus_replay != "never":
                batch = replayed
        return {**statistics, **update_bonus(bonus, batch, raw_bonus)}, rewards[..., 1]

    def _learn_from_replay(
        self, update_count: int, bonus: Bonus | None, step: int
    ) -> tuple[Transitions, Array]:
        """Take `update_count` gradient steps. Return the replayed transitions and the last loss."""
        s = self.settings
        batch, (task_reward, reward, returns) = self.replay.sample(update_count * s.batch_size)
        if s.bonus_replay != "never":
            batch = self.add_policy_outputs(bonus, replace(batch, step=step))
        if bonus is not None and s.bonus_replay == "rescore":
            raw_bonus = compute_bonus(bonus, batch)
            self.mixer.update_statistics(raw_bonus)
            reward = self.mixer.scale_rewards(task_reward, raw_bonus[0]).sum(-1)
        targets = self.compute_targets(batch, reward, returns)
        columns = self.optimiser.convert_columns(
            [batch.obs[0], batch.action[0, :, None], targets[:, None]]
        )
        for start in range(0, len(targets), s.batch_size):
            loss = self._step(*(column[start : start + s.batch_size] for column in columns))
            self.updates += 1
            if self.updates % s.target_every == 0:
                self.target.load_state_dict(self.network.state_dict())
        return batch, loss

    @torch.no_grad()
    def compute_targets(
        self, batch: Transitions, reward: np.ndarray, returns: np.ndarray
    ) -> Tensor:
        s, next_obs = self.settings, batch.next_obs[0]
        (inputs,) = self.optimiser.convert_columns([next_obs])
        values = selection_values = torch.as_tensor(apply_network(self.target, inputs).detach())
        if s.double_q:
            selection_values = torch.as_tensor(apply_network(self.network, inputs).detach())
        best_action = selection_values.argmax(1, keepdim=True)
        is_terminal = (batch.terminated if s.bootstrap_timeouts else batch.done)[0]
        next_value = s.gamma * ~is_terminal * values.gather(1, best_action)[:, 0]
        target = torch.from_numpy(reward).to(self.device) + next_value
        if not s.monte_carlo_weight:
            return target
        monte_carlo = torch.from_numpy(returns).to(self.device)
        mixed_target = target.lerp(monte_carlo, s.monte_carlo_weight)
        return torch.where(monte_carlo.isnan(), target, mixed_target)

    def _learn_minibatch(self, obs: Array, action: Array, target: Array) -> Array:
        value = apply_network(self.network, obs).gather(1, action)
        return self.optimiser.minimise(compute_huber_loss(value, target).mean())
