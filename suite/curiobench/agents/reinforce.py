"""REINFORCE (Williams 1992): the policy gradient from whole episodes, with no critic.

    gradient = mean of ∇log π(a|s) · (G − b)

G is the discounted return from that step to the episode's end, and b is its mean in the batch,
or 0 without `baseline`.

Departures: an action is credited only with the rewards after it, where the survey uses the whole
episode's sum; and an episode that spans several updates is learned from when it ends.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from curiobench.agents.common.policy import VALUE_HEADS
from curiobench.agents.common.policy_actor import RolloutActor
from curiobench.agents.common.returns import compute_discounted_returns
from curiobench.agents.on_policy import ActorCriticSettings, OnPolicyAgent
from curiobench.bonuses.base import Bonus, Statistics
from curiobench.errors import CuriobenchError
from curiobench.learning.spec import Spec, Transitions
from curiobench.learning.tensors import Array, to_numpy


class Reinforce(OnPolicyAgent):
    @dataclass(frozen=True)
    class Settings(ActorCriticSettings):
        #: Subtract the batch's mean return. If a batch is one success, that penalises the episode's
        #: early actions.
        baseline: bool = True

    settings: Settings

    @classmethod
    def check(cls, settings: Any, bonus: type[Bonus] | None) -> None:
        if settings.recurrence != "none":
            raise CuriobenchError(
                f"reinforce needs recurrence=none, got {settings.recurrence}. Use a2c or ppo."
            )

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        # The observations, actions and rewards of each environment's unfinished episode.
        self.unfinished: list[list[torch.Tensor]] = []

    def learn_rollout(
        self, batch: Transitions, rewards: np.ndarray, actor: RolloutActor, last_obs: np.ndarray
    ) -> Statistics:
        new_columns = [batch.obs, batch.action, torch.from_numpy(rewards.sum(-1)), batch.done.cpu()]
        finished, unfinished = [], []
        for env in range(self.spec.num_envs):
            rows = [column[:, env] for column in new_columns]
            if self.unfinished:
                pairs = zip(self.unfinished[env], rows, strict=True)
                rows = [torch.cat([old.to(row.device), row]) for old, row in pairs]
            end = int(np.flatnonzero(to_numpy(rows[-1])).max(initial=-1)) + 1
            finished.append([column[:end] for column in rows])
            unfinished.append([column[end:].clone() for column in rows])
        self.unfinished = unfinished
        obs, action, reward, done = map(torch.cat, zip(*finished, strict=True))
        if not len(obs):
            return {}
        advantage = self.normalise_advantages(
            compute_discounted_returns(reward.numpy(), done.numpy(), self.settings.gamma)
        )
        columns = [obs, action, torch.from_numpy(advantage).to(self.device)]
        return self._learn_episodes(*self.optimiser.convert_columns(columns))

    def _learn_episodes(self, obs: Array, action: Array, advantage: Array) -> Statistics:
        parameters = self.network.unroll(obs, hidden_state=None, done=None)[:, :-VALUE_HEADS]
        log_probability, entropy = self.network.distribution(parameters, action)
        objective = (log_probability * advantage).mean() + self.settings.entropy_weight * entropy
        return {"loss": self.optimiser.minimise(-objective), "entropy": entropy.detach()}

    def normalise_advantages(self, advantage: np.ndarray, min_std: float = 0.0) -> np.ndarray:
        if self.settings.baseline or not self.settings.normalise_advantages:
            return super().normalise_advantages(advantage, min_std)
        rms = float(np.sqrt(np.square(advantage).mean()))
        return advantage / max(rms, self.settings.advantage_floor, min_std, 1e-8)
