"""Synthetic tasks and batches on which a bonus is checked."""

import io
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from curiobench.bonuses.base import Bonus
from curiobench.config.user_code import UserCode
from curiobench.learning.rng import seed_global_rngs
from curiobench.learning.spec import Spec, Transitions
from curiobench.places import encode_position

STEP_COUNT, ENV_COUNT = 16, 3  # unequal, so that swapped axes are detected
STATE_COUNT = 6  # few, so that states recur within an episode
_MAX_MAGNITUDE = 255  # of a sample from an unbounded space

SPECS = {
    "vectors": Spec(
        observation_space=spaces.Box(-0.3, 3.0, (147,), np.float32),
        action_space=spaces.Discrete(7),
        num_envs=ENV_COUNT,
    ),
    "pixels": Spec(
        observation_space=spaces.Box(0, 255, (42, 42, 4), np.uint8),
        action_space=spaces.Discrete(4),
        num_envs=ENV_COUNT,
        frames=4,
        pixel_mean=128.0,
        pixel_std=74.0,
    ),
}


@dataclass(frozen=True)
class SyntheticTask:
    bonus_class: type[Bonus]
    settings: Any
    spec: Spec
    code: UserCode | None = None  # of a plug-in
    states: np.ndarray | None = None  # the observations; by default, uniform samples of the space

    def make_bonus(self, env_count: int = ENV_COUNT, warm: bool = True) -> Bonus:
        """Construct the bonus, seeded as in a run, and warm it up if `warm`."""
        generator = seed_global_rngs(np.random.SeedSequence(0))
        bonus = self.bonus_class(
            replace(self.spec, num_envs=env_count, generator=generator, settings=self.settings)
        )
        if warm:
            self.warm_up_bonus(bonus)
        return bonus

    def warm_up_bonus(self, bonus: Bonus) -> None:
        if any(each.warmup_steps for each in (bonus, *bonus.get_parts().values())):
            bonus.warm_up(self.make_batch(0, env_count=bonus.spec.num_envs))

    def make_batch(
        self, index: int, step_count: int = STEP_COUNT, env_count: int = ENV_COUNT
    ) -> Transitions:
        """Sample transitions with seed `index`. From 2 on, one terminates and one is truncated."""
        states = self._sample_states() if self.states is None else self.states
        rng = np.random.default_rng(index)
        state_indices = torch.from_numpy(
            rng.integers(len(states), size=(step_count + 1, env_count))
        )
        obs = torch.from_numpy(states)[state_indices]
        terminated, truncated = torch.zeros(2, step_count, env_count, dtype=torch.bool)
        if index > 1 and step_count > 1:
            terminated[step_count // 3, 0] = truncated[-1, -1] = True
        action_space, shape = self.spec.action_space, (step_count, env_count)
        if isinstance(action_space, spaces.Box):
            action = torch.from_numpy(_sample_box(action_space, shape, rng))
        else:
            action = torch.from_numpy(rng.integers(self.spec.action_size, size=shape))
        position_id = encode_position(state_indices[1:], 0) if self.bonus_class.privileged else None
        batch = Transitions(
            obs[:-1].clone(), action, obs[1:].clone(), terminated, truncated, position_id
        )
        batch = replace(batch, reward=terminated.float(), step=index * step_count * env_count)
        if not self.bonus_class.needs_policy:
            return batch
        shape = (len(states), self.spec.policy_feature_count)
        features = torch.from_numpy(np.random.default_rng(0).random(shape, np.float32))
        features = features[state_indices]
        return replace(
            batch,
            value=features[:-1].mean(-1),
            next_value=features[1:].mean(-1),
            features=features[:-1].clone(),
            next_features=features[1:].clone(),
        )

    def _sample_states(self) -> np.ndarray:
        return _sample_box(self.spec.observation_space, (STATE_COUNT,), np.random.default_rng(0))

    def train_bonus(self, bonus: Bonus, *indices: int) -> Tensor:
        """Call `reward` and `update` on the batches `indices`, and return all the rewards."""
        rewards = []
        for batch in map(self.make_batch, indices):
            rewards.append(bonus.reward(batch).detach().clone())
            bonus.update(batch)
        return torch.cat(rewards)


def _sample_box(space: spaces.Box, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    low, high = (
        bound.clip(-_MAX_MAGNITUDE, _MAX_MAGNITUDE)
        for bound in np.array([space.low, space.high], float)
    )
    return rng.uniform(low, high, (*shape, *space.shape)).astype(space.dtype)


def round_trip_checkpoint(state: Any) -> Any:
    file = io.BytesIO()
    torch.save(state, file)
    file.seek(0)
    return torch.load(file, map_location="cpu", weights_only=True)
