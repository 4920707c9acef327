"""`IntrinsicReward`: a bonus, with its warm-up and scaling, for another on-policy trainer."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import ArrayLike

from curiobench import registry
from curiobench.agents.common.rewards import RewardMixer, compute_bonus, update_bonus
from curiobench.config.cell import resolve_cell
from curiobench.config.method import MethodReference, resolve_bonus_method
from curiobench.config.parts import attach_cell
from curiobench.envs.base import make_env
from curiobench.envs.gym_observations import ObservationConverter
from curiobench.errors import CuriobenchError
from curiobench.learning.rng import get_global_rng_state, seed_global_rngs, set_global_rng_state
from curiobench.learning.spec import Spec, Transitions
from curiobench.registry.tasks import make_gymnasium_task
from curiobench.training.deep import make_spec


class IntrinsicReward:
    """Compute the scaled bonus of each rollout, and train the bonus on it.

    The bonus has its own copy of the global RNGs, so it does not change the trainer's draws.

    Args:
        bonus: A bonus's id, FILE.py:CLASS or a `Bonus` subclass.
        observation_space: A `Box`, of one environment. It is converted as on a `gym:` task.
        action_space: A `Discrete` or a `Box`, of one environment.
        num_envs: The number of parallel environments, N.
        task: The id of a registered task, whose tuned settings and image statistics then apply.
        settings: Values as for `--set`, such as {"bonus_weight": 0.05}.
        seed: Seeds the bonus.
        device: The bonus's device.

    Attributes:
        bonus: The `Bonus`.
        metrics: The bonus's metrics on the latest rollout.

    Raises:
        CuriobenchError: A name or a space is invalid, or the bonus needs more than transitions.
    """

    def __init__(
        self,
        bonus: MethodReference,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        num_envs: int,
        *,
        task: str | None = None,
        settings: Mapping[str, Any] | None = None,
        seed: int = 0,
        device: str | torch.device = "cpu",
    ) -> None:
        if not isinstance(observation_space, spaces.Box) or not isinstance(
            action_space, spaces.Discrete | spaces.Box
        ):
            raise CuriobenchError(
                "A bonus needs Box observations and Discrete or Box actions, got "
                f"{observation_space} and {action_space}."
            )
        method = resolve_bonus_method(bonus).override_settings(dict(settings or {}))
        if method.bonus_class is None:
            raise CuriobenchError(f"{bonus} is an agent. Name a bonus, such as 'noveld'.")
        record = registry.TASKS[task] if task else replace(make_gymnasium_task("gym:"), requires="")
        self._cell = resolve_cell(record, method)

        self._converter = ObservationConverter(observation_space, "IntrinsicReward's environment")
        bonus_space = self._converter.space
        if isinstance(action_space, spaces.Box):
            action_space = spaces.Box(action_space.low.ravel(), action_space.high.ravel())
        spec = Spec(observation_space=bonus_space, action_space=action_space, num_envs=num_envs)
        if task and spec.pixels:
            with closing(make_env(record, 1, np.random.SeedSequence(0))) as env:
                if env.observation_space.shape == bonus_space.shape:
                    spec = replace(make_spec(env), action_space=action_space, num_envs=num_envs)

        self._rng_state = get_global_rng_state()
        cuda_devices = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else ()
        with self._activate_bonus(), torch.random.fork_rng(list(cuda_devices)):
            spec = replace(
                spec,
                device=torch.device(device),
                generator=seed_global_rngs(np.random.SeedSequence(seed)),
                settings=self._cell.settings.get("bonus"),
            )
            self.bonus = method.bonus_class(attach_cell(spec, self._cell)).to(device)
            seeded_state = get_global_rng_state()
        self._rng_state = seeded_state
        parts = [self.bonus, *self.bonus.get_parts().values()]
        if any(part.privileged or part.needs_policy or part.warmup_task for part in parts):
            raise CuriobenchError(
                f"{bonus} needs positions, the policy or another task, so it runs only with "
                "`curiobench run`."
            )
        self._remaining_warmup_steps = max(part.warmup_steps for part in parts)
        self._mixer = RewardMixer(replace(self._cell.settings["agent"], num_envs=num_envs))
        self._step_count = 0
        self.metrics: dict[str, float] = {}

    def process_rollout(
        self,
        obs: ArrayLike,
        action: ArrayLike,
        reward: ArrayLike,
        next_obs: ArrayLike,
        terminated: ArrayLike,
        truncated: ArrayLike,
    ) -> np.ndarray:
        """Return the (T, N) bonus to add to `reward`, and train the bonus.

        Each argument has shape (T, N, ...) and is on the CPU. At an episode's end, `next_obs` is
        its final observation, not the next episode's first. During warm-up the bonus is 0.
        """
        reward = np.asarray(reward)
        spec = self.bonus.spec

        def to_tensor(values: ArrayLike, space: spaces.Space) -> torch.Tensor:
            array = np.array(values, space.dtype, order="C")
            return torch.from_numpy(array.reshape(*reward.shape, *space.shape or ())).to(
                spec.device
            )

        if spec.pixels:
            obs, next_obs = (
                [self._converter(image) for row in np.asarray(images) for image in row]
                for images in (obs, next_obs)
            )
        batch = Transitions(
            obs=to_tensor(obs, spec.observation_space),
            action=to_tensor(action, spec.action_space),
            next_obs=to_tensor(next_obs, spec.observation_space),
            terminated=torch.tensor(np.asarray(terminated, bool), device=spec.device),
            truncated=torch.tensor(np.asarray(truncated, bool), device=spec.device),
            reward=torch.tensor(reward, dtype=torch.float32, device=spec.device),
            step=self._step_count,
        )
        self._step_count += reward.size
        with self._activate_bonus():
            if self._remaining_warmup_steps > 0:
                self._remaining_warmup_steps -= reward.size
                metrics = self.bonus.warm_up(batch)
                scaled_bonus = np.zeros(reward.shape, np.float32)
            else:
                raw_bonus = compute_bonus(self.bonus, batch)
                self._mixer.update_statistics(raw_bonus)
                scaled_bonus = self._mixer.scale_rewards(reward, raw_bonus)[..., 1]
                metrics = update_bonus(self.bonus, batch, raw_bonus)
        with torch.no_grad():
            self.metrics = {name: float(value) for name, value in (metrics or {}).items()}
        return scaled_bonus

    @contextmanager
    def _activate_bonus(self) -> Iterator[None]:
        trainer_state = get_global_rng_state()
        set_global_rng_state(self._rng_state)
        try:
            with self._cell.activate_user_code():
                yield
        finally:
            self._rng_state = get_global_rng_state()
            set_global_rng_state(trainer_state)
