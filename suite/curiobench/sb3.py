"""Add a bonus to Stable-Baselines3's on-policy algorithms."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm

from curiobench.config.method import MethodReference
from curiobench.errors import CuriobenchError
from curiobench.gym.intrinsic_reward import IntrinsicReward


class BonusCallback(BaseCallback):
    """Add a scaled bonus to each rollout's rewards, and compute the advantages from their sum.

    Monitors and `RecordRun` still see the task's reward. The bonus's metrics are logged under
    "bonus/". The bonus persists over calls of `learn`, and `model.save` does not include it.

    Args:
        bonus: A bonus's id, FILE.py:CLASS or a `Bonus` subclass.
        task: The id of a registered task, whose tuned settings then apply.
        settings: Values as for `--set`, such as {"bonus_weight": 0.05}.

    Raises:
        CuriobenchError: In `learn`, if the algorithm is off-policy or an argument is invalid.
    """

    def __init__(
        self,
        bonus: MethodReference,
        *,
        task: str | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__()
        self._bonus = bonus
        self._task = task
        self._settings = settings
        self._intrinsic_reward: IntrinsicReward | None = None
        self._steps: list[tuple[np.ndarray, ...]] = []

    def _init_callback(self) -> None:
        model = self.model
        if not isinstance(model, OnPolicyAlgorithm):
            raise CuriobenchError(
                f"BonusCallback needs an on-policy algorithm, got {type(model).__name__}."
            )
        self._intrinsic_reward = self._intrinsic_reward or IntrinsicReward(
            self._bonus,
            model.observation_space,
            model.action_space,
            model.n_envs,
            task=self._task,
            settings=self._settings,
            seed=np.random.default_rng().integers(2**32).item()
            if model.seed is None
            else model.seed,
            device=model.device,
        )

    def _on_rollout_start(self) -> None:
        self._steps = []

    def _on_step(self) -> bool:
        dones, infos = self.locals["dones"], self.locals["infos"]
        next_obs = self.locals["new_obs"].copy()
        for index in np.flatnonzero(dones):
            next_obs[index] = infos[index]["terminal_observation"]
        truncated = dones & np.array([info.get("TimeLimit.truncated", False) for info in infos])
        # `rewards` is copied before the algorithm adds the value of a truncated episode to it.
        action, reward = self.locals["clipped_actions"].copy(), self.locals["rewards"].copy()
        self._steps.append((action, reward, next_obs, dones & ~truncated, truncated))
        return True

    def _on_rollout_end(self) -> None:
        assert self._intrinsic_reward is not None, "`_init_callback` runs first"
        buffer = self.locals["rollout_buffer"]
        columns = map(np.array, zip(*self._steps, strict=True))
        buffer.rewards += self._intrinsic_reward.process_rollout(buffer.observations, *columns)
        buffer.compute_returns_and_advantage(self.locals["values"], self.locals["dones"])
        for name, value in self._intrinsic_reward.metrics.items():
            self.logger.record(f"bonus/{name}", value)
