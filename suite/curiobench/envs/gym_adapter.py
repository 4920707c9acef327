"""Any Gymnasium environment as a task."""

import sys
from collections.abc import Sequence
from contextlib import closing
from math import isfinite
from pathlib import Path
from typing import Any

import ale_py
import gymnasium
import numpy as np

from curiobench.envs.gym_actions import ActionConverter
from curiobench.envs.gym_observations import ObservationConverter
from curiobench.envs.registration import register_tasks
from curiobench.envs.signal_handlers import preserve_signal_handlers
from curiobench.envs.sync_vector import SingleEnv, SyncVectorEnv
from curiobench.errors import CuriobenchError
from curiobench.registry.tasks import VIZDOOM

MAX_UNLIMITED_EPISODE_STEPS = 10_000
_PROBE_STEPS = 64  # of an environment that has a time limit
# By the prefix of their ids, the modules that register these dependencies' environments.
_REGISTERING_MODULES = {
    "MiniGrid-": "minigrid",
    "BabyAI-": "minigrid",
    "Vizdoom": "vizdoom.gymnasium_wrapper",
}

gymnasium.register_envs(ale_py)
register_tasks()


def _make_gymnasium_env(env_id: str) -> gymnasium.Env:
    if ":" in env_id and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # for MODULE:ID, with MODULE.py in the working directory
    qualified_id = env_id
    for prefix, module in _REGISTERING_MODULES.items():
        if env_id.startswith(prefix) and ":" not in env_id:
            qualified_id = f"{module}:{env_id}"
    try:
        return gymnasium.make(qualified_id, disable_env_checker=True)
    except gymnasium.error.UnregisteredEnv as error:
        raise CuriobenchError(
            f"Unknown task 'gym:{env_id}'. {error} If a module registers it, write gym:MODULE:ID."
        ) from error
    except (ImportError, gymnasium.error.DependencyNotInstalled) as error:
        raise CuriobenchError(f"gym:{env_id} needs a package that is missing: {error}") from error
    except (gymnasium.error.Error, TypeError, ValueError) as error:
        raise CuriobenchError(f"Gymnasium cannot make '{env_id}': {error}") from error


class GymEnv(SingleEnv):
    """One Gymnasium environment, with its spaces converted and its outputs checked.

    A checkpoint whose protocol lacks `rescale_actions` or `flatten_tables` needs it False.
    """

    def __init__(
        self, env_id: str, rescale_actions: bool = True, flatten_tables: bool = True
    ) -> None:
        self._task_id = f"gym:{env_id}"
        self.env = _make_gymnasium_env(env_id)
        try:
            self.observations = ObservationConverter(
                self.env.observation_space, self._task_id, flatten_tables
            )
            self.actions = ActionConverter(self.env.action_space, self._task_id, rescale_actions)
        except CuriobenchError:
            self.close()
            raise
        self.observation_space = self.observations.space
        self.action_space = self.actions.space
        spec, unwrapped = self.env.spec, self.env.unwrapped
        self.has_time_limit = bool(
            (spec and spec.max_episode_steps)
            or isinstance(unwrapped, ale_py.AtariEnv)
            or type(unwrapped).__module__.startswith(("vizdoom.", "minigrid."))
        )
        self._episode_steps = 0

    def reset(self, seed: int) -> np.ndarray:
        self._episode_steps = 0
        return self.observations(self.env.reset(seed=seed)[0])

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool]:
        obs, reward, terminated, truncated, _ = self.env.step(self.actions(action))
        self._episode_steps += 1
        is_overlong = self._episode_steps >= MAX_UNLIMITED_EPISODE_STEPS
        if is_overlong and not (terminated or truncated or self.has_time_limit):
            raise CuriobenchError(
                f"{self._task_id} has no time limit, and an episode did not end within "
                f"{MAX_UNLIMITED_EPISODE_STEPS:,} steps. Only finished episodes are scored: "
                "register the environment with max_episode_steps."
            )
        return self.observations(obs), self._read_reward(reward), bool(terminated), bool(truncated)

    def _read_reward(self, reward: Any) -> float:
        array = np.asarray(reward)
        if array.size != 1 or array.dtype.kind not in "biuf" or not isfinite(array.item()):
            raise CuriobenchError(
                f"{self._task_id} returned the reward {reward!r} at step {self._episode_steps} of "
                "an episode. A reward must be one finite number, not NaN or infinity."
            )
        return array.item()

    def render(self) -> np.ndarray:
        if "rgb_array" not in self.env.metadata.get("render_modes", ()):
            raise CuriobenchError(f"{self._task_id} has no render mode 'rgb_array'.")
        # Set this late so that training never needs a display or a drawing library.
        self.env.unwrapped.render_mode = "rgb_array"
        try:
            return np.asarray(self.env.render())
        except gymnasium.error.DependencyNotInstalled as error:
            raise CuriobenchError(f"Cannot render {self._task_id}: {error}") from error

    def close(self) -> None:
        with preserve_signal_handlers():
            self.env.close()


class GymVectorEnv(SyncVectorEnv):
    def __init__(self, seeds: Sequence[int], env_id: str, **adapter: bool) -> None:
        with preserve_signal_handlers():
            super().__init__(seeds, lambda: GymEnv(env_id, **adapter))
        if self.obs.dtype == np.uint8:
            self.pixel_mean = float(self.obs.mean())
            # The lower bound suits both a nearly blank first screen and a grid of small codes.
            self.pixel_std = max(float(self.obs.std()), (int(self.obs.max()) or 255) / 8)


def check_gym_task(env_id: str) -> dict[str, Any]:
    """Run a random episode, and return the `Task` fields that depend on the environment.

    Raises:
        CuriobenchError: The environment cannot be made, has spaces that agents do not take,
            returns invalid values, or has no time limit and does not end.
    """
    with preserve_signal_handlers(), closing(GymEnv(env_id)) as env:
        env.reset(0)
        env.action_space.seed(0)
        for _ in range(_PROBE_STEPS if env.has_time_limit else MAX_UNLIMITED_EPISODE_STEPS):
            _, _, terminated, truncated = env.step(env.action_space.sample())
            if terminated or truncated:
                break
    conversions = {
        "rescale_actions": env.actions.is_rescaled,
        "flatten_tables": env.observations.has_feature_table,
    }
    fields: dict[str, Any] = {
        "adapter": {name: True for name, is_applied in conversions.items() if is_applied},
        "interface": f"observations {env.observations.description}; "
        f"actions {env.actions.description}",
    }
    if len(env.observation_space.shape) == 3:
        similar_task = VIZDOOM[0]
        fields |= {"pixels": True, "speed": similar_task.speed, "memory_gb": similar_task.memory_gb}
    return fields
