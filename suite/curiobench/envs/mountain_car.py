"""Gymnasium's Mountain Car: −1 a step until the flag, for at most 200 steps."""

from collections.abc import Sequence

import numpy as np
from gymnasium.spaces import Box
from gymnasium.wrappers import RescaleObservation

from curiobench.envs.gym_adapter import GymEnv
from curiobench.envs.sync_vector import SyncVectorEnv


class MountainCar(SyncVectorEnv):
    """With `scaled`, position and velocity each span −1 to 1; raw, velocity spans only ±0.07."""

    def __init__(self, seeds: Sequence[int], scaled: bool) -> None:
        def make_single_env() -> GymEnv:
            env = GymEnv("MountainCar-v0")
            if scaled:
                env.env = RescaleObservation(env.env, np.float32(-1), np.float32(1))
                env.observation_space = Box(-1, 1, (2,))
            return env

        super().__init__(seeds, make_single_env)
