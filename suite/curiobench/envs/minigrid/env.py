"""The vector environment of the MiniGrid tasks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from curiobench.envs.base import Step, VectorEnv
from curiobench.envs.minigrid import kernel
from curiobench.envs.minigrid.bank import HELD_OUT_SEEDS, TRAINING_SEEDS, LevelBank
from curiobench.envs.minigrid.encodings import ENCODINGS
from curiobench.envs.minigrid.loading import load_bank

TV_SIZE = 49  # a quarter of the observation, like the quadrant of an image
_STATE_FIELDS = ("grids", "agents", "screens")


class LevelBankEnv(VectorEnv):
    """Starts each episode on a uniformly sampled level of `bank`.

    An observation is the encoded 7×7 view, followed by the TV's values if `tv` is set.
    """

    def __init__(
        self,
        seeds: Sequence[int],
        bank: LevelBank,
        encoding: str = "codes",
        rewarded: bool = True,
        tv: bool = False,
    ) -> None:
        super().__init__(seeds)
        features, low, high = ENCODINGS[encoding]
        tv_size = TV_SIZE if tv else 0
        obs_size = kernel.VIEW_SIZE**2 * features.shape[1] + tv_size
        high = max(high, kernel.TV_MAX_VALUE) if tv else high
        self.observation_space = spaces.Box(low, high, (obs_size,), np.float32)
        self.action_space = spaces.Discrete(kernel.ACTION_COUNT)
        self.tv_action = kernel.TV_ACTION if tv else None

        grid_shape = [size + 2 * kernel.MARGIN for size in bank.tiles.shape[1:]]
        agents = np.zeros((self.num_envs, kernel.AGENT_COLUMN_COUNT), np.int64)
        agents[:, [kernel.LEVEL_RNG, kernel.TV_RNG]] = [
            np.random.SeedSequence(seed).generate_state(2, np.uint64).view(np.int64)
            for seed in seeds
        ]
        self.simulation = kernel.Simulation(
            grids=np.full((self.num_envs, *grid_shape), kernel.GREY_WALL, np.int16),
            agents=agents,
            screens=np.zeros((self.num_envs, tv_size), np.float32),
            level_tiles=bank.tiles,
            level_starts=bank.starts,
            features=features,
            max_steps=bank.max_steps,
            see_through_walls=bank.see_through_walls,
            rewarded=rewarded,
        )
        self.obs = np.empty((self.num_envs, obs_size), np.float32)
        kernel.reset_envs(self.simulation, self.obs)

    def step(self, actions: np.ndarray) -> Step:
        shape, count = self.obs.shape, self.num_envs
        step = Step(
            np.empty(shape, np.float32),
            np.empty(shape, np.float32),
            np.empty(count, np.float32),
            np.empty(count, bool),
            np.empty(count, bool),
            np.empty(count, np.int64),
        )
        kernel.step_envs(self.simulation, actions, *step)
        self.obs = step.obs
        return step

    def snapshot(self) -> dict[str, Any]:
        state = {name: getattr(self.simulation, name).copy() for name in _STATE_FIELDS}
        return state | {"obs": self.obs}

    def can_restore(self, snapshot: dict[str, Any]) -> bool:
        return "grids" in snapshot  # curiobench 0.5 saved the state of another simulator

    def restore(self, snapshot: dict[str, Any]) -> None:
        if not self.can_restore(snapshot):
            # A truncation at the next step makes the agent and bonus clear their episodic state.
            self.simulation.agents[:, kernel.STEP_COUNT] = self.simulation.max_steps - 1
            return
        for name in _STATE_FIELDS:
            np.copyto(getattr(self.simulation, name), snapshot[name])
        self.obs = snapshot["obs"]

    def render(self) -> np.ndarray:
        # Imported here so that training does not import the `minigrid` package.
        from curiobench.envs.minigrid.rendering import render_first_env

        return render_first_env(self.simulation)

    def close(self) -> None:
        pass


class MiniGrid(LevelBankEnv):
    """A level id of the `minigrid` package, with a new layout in each episode."""

    def __init__(
        self, seeds: Sequence[int], level: str, held_out: bool = False, **options: Any
    ) -> None:
        level_seeds = HELD_OUT_SEEDS if held_out else TRAINING_SEEDS
        super().__init__(seeds, load_bank(level).select_seeds(level_seeds), **options)
