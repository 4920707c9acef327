"""Scale the bonus and the task's reward. This happens once, before any return is computed."""

import numpy as np
import torch
from torch import Tensor

from curiobench.agents.base import AgentSettings
from curiobench.bonuses.base import Bonus, Statistics, rename_reserved_metrics
from curiobench.bonuses.guard import call_bonus
from curiobench.errors import CuriobenchError
from curiobench.learning.running_stats import RunningMeanStd
from curiobench.learning.serialisation import Stateful
from curiobench.learning.spec import Transitions
from curiobench.learning.tensors import to_numpy

_MOMENTUM = 0.7  # of the standardising statistics, from one rollout to the next
_EPSILON = 1e-8


def compute_bonus(bonus: Bonus | None, batch: Transitions) -> np.ndarray:
    """Return the raw bonus. Reject a wrong shape, which would broadcast, and non-finite values."""
    if bonus is None:
        return np.zeros(batch.done.shape)
    reward = call_bonus(bonus.reward, batch)
    name = f"{type(bonus).__name__}.reward"
    if not isinstance(reward, Tensor) or reward.shape != batch.done.shape:
        actual = tuple(reward.shape) if isinstance(reward, Tensor) else type(reward).__name__
        raise CuriobenchError(
            f"{name} returned {actual}; return a tensor shaped (T, N) = {tuple(batch.done.shape)}."
        )
    values = to_numpy(reward.detach().double())
    if not np.isfinite(values).all():
        raise CuriobenchError(f"{name} returned NaN or infinity.")
    return values


def update_bonus(bonus: Bonus | None, batch: Transitions, raw_bonus: np.ndarray) -> Statistics:
    """Train `bonus` on `batch`, and return its metrics with the mean of `raw_bonus`.

    A metric with the name of one of the agent's gets the prefix "bonus_", so that both are stored.
    """
    if bonus is None:
        return {}
    metrics = rename_reserved_metrics(call_bonus(bonus.update, batch))
    return {"bonus_mean": float(raw_bonus.mean()), **metrics}


class RewardMixer(Stateful):
    """Scales raw (T, N) rewards into the extrinsic and intrinsic rewards that an agent learns from.

    `bonus_scaling` "raw" only weights the bonus. "deviation" divides it by the running standard
    deviation of its discounted sum, as the RND paper does. "standardised" centres and divides it by
    moving statistics of recent rollouts, and clips it to ±5. "mean" divides it by that moving mean.
    """

    def __init__(self, settings: AgentSettings) -> None:
        super().__init__()
        self.settings = settings
        self.discounted = np.zeros(settings.num_envs)
        self.moments = RunningMeanStd()
        self.mean: float | None = None
        self.deviation = 0.0

    def update_statistics(self, bonus: np.ndarray) -> None:
        """Update the scaling statistics with a new rollout's raw bonus."""
        if self.settings.bonus_scaling == "deviation":
            sums = np.empty_like(bonus)
            for t, row in enumerate(bonus):
                sums[t] = self.discounted = self.settings.bonus_gamma * self.discounted + row
            self.moments.add(torch.from_numpy(sums).flatten())
            self.mean, self.deviation = 0.0, float(self.moments.variance) ** 0.5
        elif self.mean is None:
            self.mean, self.deviation = float(bonus.mean()), float(bonus.std())
        else:
            self.mean += (1 - _MOMENTUM) * (float(bonus.mean()) - self.mean)
            self.deviation += (1 - _MOMENTUM) * (float(bonus.std()) - self.deviation)

    def scale_rewards(self, task: np.ndarray, bonus: np.ndarray) -> np.ndarray:
        """Return the scaled task reward and bonus, stacked on a new last axis."""
        settings = self.settings
        task = settings.reward_scale * (np.sign(task) if settings.reward_sign else task)
        if settings.bonus_scaling == "mean":
            bonus = bonus / (abs(self.mean or 0.0) + _EPSILON)
        elif settings.bonus_scaling != "raw":
            bonus = (bonus - (self.mean or 0.0)) / (self.deviation + _EPSILON)
        if settings.bonus_scaling == "standardised":
            bonus = bonus.clip(-5, 5)
        bonus = settings.bonus_weight * bonus
        if limit := settings.bonus_limit:
            bonus = bonus.clip(-limit, limit)
        if limit := settings.reward_limit:
            task = task.clip(-limit, limit)
            bonus = bonus.clip(-limit - task, limit - task)
        return np.stack([task, bonus], -1).astype(np.float32)
