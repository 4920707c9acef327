"""A registered task behind Gymnasium's interface, on the simulator that the runner uses."""

from copy import deepcopy
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from curiobench.envs.base import VectorEnv, make_env
from curiobench.envs.sync_vector import SyncVectorEnv
from curiobench.errors import make_unknown_name_error
from curiobench.registry import TASKS


class StepResult(NamedTuple):
    reward: float
    terminated: bool
    truncated: bool


class TaskEnv(gymnasium.Env):
    """`RecordRun` reads `steps`, `outcome` and `position_id`, which `info` would show an agent."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 15}  # noqa: RUF012

    def __init__(self, task: str, render_mode: str | None = None) -> None:
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise make_unknown_name_error(
                "render mode", str(render_mode), self.metadata["render_modes"]
            )
        self.task = TASKS[task]
        self.render_mode = render_mode
        self.steps = 0
        self.outcome: StepResult | None = None  # of the current episode's latest step
        self.position_id: int | None = None
        self._vector_env = self._make_vector_env(0)
        self._closed = False
        # Each space has an RNG, so each environment needs its own copy.
        self.observation_space = deepcopy(self._vector_env.observation_space)
        self.action_space = deepcopy(self._vector_env.action_space)

    def _make_vector_env(self, seed: int) -> VectorEnv:
        return make_env(self.task, 1, np.random.SeedSequence(seed))

    @property
    def _is_done(self) -> bool:
        return self.outcome is not None and (self.outcome.terminated or self.outcome.truncated)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        episode_seed = int(self.np_random.integers(2**31))
        if isinstance(self._vector_env, SyncVectorEnv):
            obs = self._vector_env.envs[0].reset(episode_seed)
        else:
            # A VectorEnv is seeded only by its constructor, and resets itself after an episode.
            if seed is not None or not self._is_done:
                self._vector_env.close()
                self._vector_env = self._make_vector_env(episode_seed)
            obs = self._vector_env.obs[0]
        self.outcome = None
        return obs.copy(), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if self._is_done:
            raise gymnasium.error.ResetNeeded("The episode has ended: call reset().")
        space = self.action_space
        if isinstance(space, gymnasium.spaces.Discrete) and not 0 <= action < space.n:
            raise gymnasium.error.InvalidAction(f"{action} is not an action of {space}.")
        actions = np.asarray(action, space.dtype).reshape(1, *(space.shape or ()))
        if isinstance(self._vector_env, SyncVectorEnv):
            single_env = self._vector_env.envs[0]
            obs, reward, terminated, truncated = single_env.step(actions.tolist()[0])
            self.position_id = single_env.position_id
        else:
            step = self._vector_env.step(actions)
            obs, reward = step.next_obs[0], step.reward[0]
            terminated, truncated = step.terminated[0], step.truncated[0]
            self.position_id = None if step.position_id is None else int(step.position_id[0])
        self.steps += 1
        self.outcome = StepResult(float(reward), bool(terminated), bool(truncated))
        return obs.copy(), *self.outcome, {}

    def render(self) -> Any:
        return None if self.render_mode is None else self._vector_env.render()

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._vector_env.close()
